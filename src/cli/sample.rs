//! `bearfly sample`

use std::io::{IsTerminal, Write, stdout};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use bearfly::data::{PositionMix, SelfPlay};
use bearfly::platform::threads::build_search_pool;
use bytemuck::Pod;
use rayon::prelude::*;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// Fixes the games
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Chunks of 65,536 positions
    #[arg(long, default_value_t = 1)]
    chunks: u64,
    /// Start most games from these positions
    #[arg(long, value_name = "FILE")]
    book: Option<PathBuf>,
    /// Threads [default: all cores]. With more than one, chunks are written in any order
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

pub fn run_command(&Arguments { seed, chunks, ref book, threads }: &Arguments) -> Result<()> {
    check_binary_output()?;
    let self_play = SelfPlay::new(book.as_deref())?;
    write_chunks(chunks, threads, |index| {
        let samples = self_play.generate_chunk(PositionMix::Nodes, seed, index)?;
        Ok(samples.iter().map(|sample| sample.get_oriented_planes()).collect())
    })
}

pub fn check_binary_output() -> Result<()> {
    ensure!(!stdout().is_terminal(), "the output is binary; redirect it to a file or a pipe");
    Ok(())
}

/// Generates chunks in parallel, and writes each one whole to standard output.
pub fn write_chunks<T: Pod>(
    chunk_count: u64,
    thread_count: Option<u16>,
    generate_chunk: impl Fn(u64) -> Result<Vec<T>> + Sync,
) -> Result<()> {
    let write_chunk = |index| {
        let records = generate_chunk(index)?;
        let mut output = stdout().lock();
        output.write_all(bytemuck::cast_slice(&records))?;
        Ok(output.flush()?)
    };
    build_search_pool(thread_count.unwrap_or(0))?
        .install(|| (0..chunk_count).par_bridge().try_for_each(write_chunk))
}
