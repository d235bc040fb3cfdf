//! `bearfly explain`

use std::io::{Write, stdout};
use std::path::PathBuf;

use anyhow::Result;
use bearfly::analysis::explain::draw_explanation;
use bearfly::platform::output::write_file_atomically;
use bearfly::search::Limits;

use super::arguments::{LimitArguments, ModelArgument, PositionArgument};

const DEFAULT_NODES: u64 = 100_000;

#[derive(Debug, clap::Args)]
#[command(
    after_help = "Without a limit, a --model shows its own choice, and otherwise 100,000 nodes are searched."
)]
pub struct Arguments {
    #[command(flatten)]
    model: ModelArgument,
    /// Write the SVG to this file instead of standard output
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    limits: LimitArguments,
    #[command(flatten)]
    position: PositionArgument,
}

pub fn run_command(arguments: &Arguments) -> Result<()> {
    let default_limits =
        arguments.model.is_default().then(|| Limits::default().with_node_limit(DEFAULT_NODES));
    let limits = arguments.limits.get_limits().or(default_limits);
    let (model, position) = (arguments.model.load_model()?, arguments.position.parse_position()?);
    let picture = draw_explanation(&model, &position, limits.as_ref())?;
    match &arguments.out {
        Some(path) => write_file_atomically(path, picture.as_bytes()),
        None => Ok(stdout().write_all(picture.as_bytes())?),
    }
}
