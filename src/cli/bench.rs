//! `bearfly bench`

use std::io::{Write, stdout};

use anyhow::Result;
use bearfly::analysis::bench::{self, DEFAULT_DEPTH};
use bearfly::backend::Kernels;

use super::arguments::ModelArgument;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    model: ModelArgument,
    /// The depth of each search
    #[arg(long, default_value_t = DEFAULT_DEPTH)]
    depth: u8,
    /// Time the network alone instead of a search, and print microseconds as JSON
    #[arg(long)]
    network_only: bool,
    /// Print the positions, one FEN a line, and do nothing else
    #[arg(long)]
    list: bool,
}

pub fn run_command(arguments: &Arguments) -> Result<()> {
    let (mut output, kernels) = (stdout().lock(), Kernels::select_fastest());
    if arguments.list {
        return Ok(bench::load_positions()?
            .iter()
            .try_for_each(|position| writeln!(output, "{}", position.to_fen()))?);
    }
    let network = arguments.model.load_model()?.network;
    if arguments.network_only {
        return Ok(writeln!(
            output,
            "{}",
            serde_json::to_string(&bench::time_network(kernels, &network)?)?
        )?);
    }
    let (nodes, elapsed) = bench::run_searches(kernels, &network, arguments.depth)?;
    writeln!(
        output,
        "{} on {}, {:.2} s",
        network.get_kind(),
        kernels.get_name(),
        elapsed.as_secs_f64()
    )?;
    Ok(writeln!(output, "{nodes} nodes {:.0} nps", nodes as f64 / elapsed.as_secs_f64())?)
}
