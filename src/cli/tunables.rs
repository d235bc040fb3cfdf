//! `bearfly tunables`

use std::io::{Write, stdout};

use anyhow::Result;
use bearfly::search::{ALPHA_BETA_TUNABLES, PUCT_TUNABLES, Tunable};

/// OpenBench's usual final learning rate.
const LEARNING_RATE: f64 = 0.002;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// The search algorithm
    #[arg(default_value = "alpha_beta", value_parser = ["alpha_beta", "puct"])]
    search: String,
}

pub fn run_command(arguments: &Arguments) -> Result<()> {
    let tunables =
        if arguments.search == "puct" { &PUCT_TUNABLES[..] } else { &ALPHA_BETA_TUNABLES };
    for Tunable { name, default, range, step, .. } in tunables {
        let (min, max) = (range.start(), range.end());
        writeln!(stdout(), "{name}, int, {default}, {min}, {max}, {step}, {LEARNING_RATE}")?;
    }
    Ok(())
}
