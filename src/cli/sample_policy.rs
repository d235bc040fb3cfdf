//! `bearfly sample-policy`

use std::io::{BufWriter, Write, stdout};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use bearfly::data::DataSource;
use bearfly::data::policy::{PolicyGenerator, PolicyRecord};
use bearfly::network::{Model, NetworkKind};

use super::sample::{check_binary_output, write_chunks};

/// The positions from the files that one chunk is derived from.
const SAMPLES_PER_CHUNK: usize = 1024;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// Training data or games
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// Instead of the files' own labels, write this many chunks of tactics and rollouts, each
    /// derived from 1,024 random positions and labelled by the embedded nnue's search
    #[arg(long, value_name = "CHUNKS")]
    search: Option<u64>,
    /// Fixes the chunks
    #[arg(long, default_value_t = 1, requires = "search")]
    seed: u64,
    /// Threads [default: all cores]. With more than one, chunks are written in any order
    #[arg(long, requires = "search", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

pub fn run_command(&Arguments { ref files, search, seed, threads }: &Arguments) -> Result<()> {
    check_binary_output()?;
    let source = DataSource::open_mixed(files, 1.0)?;
    let Some(chunk_count) = search else {
        let mut output = BufWriter::with_capacity(1 << 20, stdout().lock());
        source.for_each_sample(|sample| {
            let record = PolicyRecord::from_sample(&sample);
            Ok(output.write_all(bytemuck::cast_slice(record.as_slice()))?)
        })?;
        return Ok(output.flush()?);
    };
    let mut samples = Vec::new();
    source.for_each_sample(|sample| {
        samples.push(sample);
        Ok(())
    })?;
    ensure!(!samples.is_empty(), "the files hold no positions");
    let network = Model::load_embedded(NetworkKind::Nnue)?.network;
    write_chunks(chunk_count, threads, |index| {
        PolicyGenerator::generate_chunk(&network, &samples, SAMPLES_PER_CHUNK, (seed, index))
    })
}
