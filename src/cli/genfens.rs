//! `bearfly genfens`, in the words that OpenBench uses.

use std::io::{Write, stdout};
use std::path::PathBuf;

use anyhow::Result;
use bearfly::data::openings;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// How many openings
    count: u64,
    #[arg(value_name = "seed", value_parser = ["seed"], hide_possible_values = true)]
    seed_keyword: String,
    /// Fixes the openings
    seed: u64,
    #[arg(value_name = "book", value_parser = ["book"], hide_possible_values = true)]
    book_keyword: String,
    /// An EPD or PGN book to start from, or None
    book: PathBuf,
    /// OpenBench appends a workload's extra arguments and `quit`, which are ignored
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    extra: Vec<String>,
}

pub fn run_command(Arguments { count, seed, book, .. }: &Arguments) -> Result<()> {
    let book = Some(book.as_path()).filter(|&book| book != "None");
    openings::generate_openings(*count, *seed, book, &mut |position| {
        Ok(writeln!(stdout(), "info string genfens {}", position.to_fen())?)
    })
}
