//! `bearfly export`

use std::io::{Write, stderr};
use std::path::PathBuf;

use anyhow::Result;
use bearfly::train::export_model;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// A network's name, or a model's directory, weights file or checkpoint. Its files may have
    /// been edited
    model: PathBuf,
    /// The release directory
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Replace the model in the directory, which may be the model's own
    #[arg(long)]
    overwrite: bool,
}

pub fn run_command(Arguments { model, out, overwrite }: &Arguments) -> Result<()> {
    export_model(model, out, *overwrite)?;
    Ok(writeln!(stderr(), "wrote {}", out.display())?)
}
