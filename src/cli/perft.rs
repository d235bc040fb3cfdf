//! `bearfly perft`

use std::io::{Write, stdout};
use std::time::Instant;

use anyhow::Result;
use bearfly::game::{MAX_PERFT_DEPTH, count_leaf_nodes_by_move};

use super::arguments::PositionArgument;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// The length of the sequences, in plies
    #[arg(default_value_t = 5)]
    #[arg(value_parser = clap::value_parser!(u8).range(1..=i64::from(MAX_PERFT_DEPTH)))]
    depth: u8,
    #[command(flatten)]
    position: PositionArgument,
}

pub fn run_command(Arguments { depth, position }: &Arguments) -> Result<()> {
    let position = position.parse_position()?;
    let (started, mut output) = (Instant::now(), stdout().lock());
    let counts = count_leaf_nodes_by_move(&position, *depth, &|| false).unwrap_or_default();
    let total: u64 = counts.iter().map(|(_, count)| count).sum();
    let speed = total as f64 / started.elapsed().as_secs_f64();
    for (mv, count) in counts {
        writeln!(output, "{}: {count}", mv.to_uci(position.get_castling_mode()))?;
    }
    Ok(writeln!(output, "\nNodes searched: {total}\nNodes/second: {speed:.0}")?)
}
