//! `bearfly datagen`

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use bearfly::data::datagen::{DatagenSettings, SamplerKind, SamplingSettings, generate_shards};
use clap::value_parser;

use super::arguments::create_enum_parser;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// The directory for the shards. Running the same command again makes only those that are
    /// missing
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Fixes every shard, together with its index
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// The index of the first shard
    #[arg(long, default_value_t = 0, value_name = "INDEX")]
    first_shard: u32,
    /// How many shards to make
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u32).range(1..))]
    shards: u32,
    /// Positions in each shard
    #[arg(long, default_value_t = 1_000_000)]
    #[arg(value_parser = value_parser!(u64).range(1..=100_000_000))]
    positions: u64,
    /// Shards made at once, each with its own teacher [default: all cores]
    #[arg(long, value_parser = value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
    /// The teacher: any UCI engine
    #[arg(long, default_value = "stockfish", value_name = "PROGRAM")]
    engine: PathBuf,
    /// A UCI option for the teacher. Unless given here, Threads is 1, Hash is 2, and MultiPV is 8
    /// for leaves
    #[arg(long = "option", value_name = "NAME=VALUE")]
    options: Vec<String>,
    /// The teacher's depth [default: 5, or 3 for playout and 1 for leaves, unless --nodes is
    /// given]
    #[arg(long, value_parser = value_parser!(u8).range(1..))]
    depth: Option<u8>,
    /// The teacher's node limit
    #[arg(long, value_parser = value_parser!(u64).range(1..))]
    nodes: Option<u64>,
    /// How long the teacher may take over one answer before it counts as hung
    #[arg(long, default_value_t = 60, value_name = "SECONDS")]
    #[arg(value_parser = value_parser!(u64).range(1..=1 << 24))]
    timeout: u64,

    /// Where positions come from
    #[arg(long, default_value = "games", value_parser = create_enum_parser::<SamplerKind>())]
    sampler: SamplerKind,
    /// Start from these positions: a FEN, EPD or CSV file, training data, or where a PGN's games
    /// end
    #[arg(long, value_name = "FILE")]
    book: Option<PathBuf>,
    /// The fewest and most random opening plies [default: 4 10, or 2 3 after a book; for playout
    /// and leaves 4 60, but 0 1 for leaves after a book]
    #[arg(long, num_args = 2, value_names = ["MIN", "MAX"])]
    random_plies: Option<Vec<u8>>,
    /// The share of a game's moves that are random instead of the teacher's
    #[arg(long, default_value_t = 0.012, value_name = "SHARE")]
    random_moves: f64,
}

pub fn run_command(arguments: Arguments) -> Result<()> {
    generate_shards(&DatagenSettings {
        output_directory: arguments.out,
        seed: arguments.seed,
        first_shard: arguments.first_shard,
        shard_count: arguments.shards,
        positions_per_shard: arguments.positions,
        thread_count: arguments.jobs.unwrap_or(0),
        teacher: arguments.engine,
        options: arguments.options,
        depth: arguments.depth,
        nodes: arguments.nodes,
        timeout: Duration::from_secs(arguments.timeout),
        sampling: SamplingSettings {
            sampler: arguments.sampler,
            book: arguments.book,
            random_plies: arguments
                .random_plies
                .and_then(|plies| plies.last_chunk().map(|&[min, max]| min..=max)),
            random_moves: arguments.random_moves,
        },
    })
}
