//! The command line.

mod analyse;
mod arguments;
mod bench;
mod board;
mod data;
mod datagen;
mod describe;
mod evaluate;
mod explain;
mod export;
mod genfens;
mod logging;
mod perft;
mod play;
mod predict;
mod review;
mod sample;
mod sample_policy;
mod train;
mod tunables;

use std::env;
use std::ffi::OsString;
use std::io::{self, ErrorKind, IsTerminal};
use std::process::ExitCode;

use bearfly::data::inputs::print_error;
use bearfly::formats::binpack;
use bearfly::uci;
use clap::{Parser, Subcommand};

const TERMINAL_HINT: &str =
    "Bearfly is waiting for UCI commands. For a person: bearfly play, or bearfly analyse.";
const EXAMPLES: &str = "\
Examples:
  bearfly                                            speak UCI, for a GUI or a match runner
  bearfly --Threads=2 --Hash=256                     the same, with UCI options preset
  bearfly play --elo 1200                            a game against a 1200 Lichess player
  bearfly analyse 1.e4 e5 2.Nf3                      the best lines after these moves
  bearfly review games.pgn --html review.html        your mistakes, and why they are mistakes
  bearfly predict --model flynet --json games.epd    FlyNet's logits for each position
  bearfly describe ./downloaded-model                what a model is, with checksums verified
  bearfly explain --model flynet --out start.svg     a picture of the starting position
  bearfly evaluate --movetime 1000 wac.epd           how many of a suite's positions are solved
  bearfly datagen --out data --shards 4              four million positions from Stockfish
  bearfly data convert data --out data.csv           the same positions as a table
  bearfly train --network stockbear-planes --data data --epochs 10 --out my-model
  bearfly train --network nnue --teacher nn-1c0000000000.nnue --out my-nnue";

/// A chess engine that plays with the StockBear and FlyNet networks. With no command it speaks UCI.
#[derive(Debug, Parser)]
#[command(name = "bearfly", version, after_help = EXAMPLES)]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Play a game at the terminal, against an opponent of your rating
    Play(play::Arguments),
    /// Show the best lines in a position, as the search deepens
    #[command(alias = "analyze")]
    Analyse(analyse::Arguments),
    /// Annotate games with evaluations, and with the reason for each mistake
    Review(review::Arguments),
    /// Show a network's view of each position in FEN, EPD, PGN or CSV files
    Predict(predict::Arguments),
    /// Show a model's architecture, sizes and provenance, and verify its checksums
    Describe(describe::Arguments),
    /// Write a model as a complete release, with fresh checksums
    Export(export::Arguments),
    /// Count the move sequences from a position
    Perft(perft::Arguments),
    /// Search fixed positions, and print the node count and the speed
    Bench(bench::Arguments),
    /// Label games with a UCI engine, as binpack shards
    Datagen(Box<datagen::Arguments>),
    /// Inspect, convert or relabel training data
    #[command(subcommand)]
    Data(Box<data::Command>),
    /// Train a network, and write its release directory
    Train(Box<train::Arguments>),
    /// Write search nodes from self-play to standard output, as binary records for the GPU trainer
    Sample(sample::Arguments),
    /// Write positions with policy targets to standard output, as binary records for the GPU
    /// trainer
    SamplePolicy(sample_policy::Arguments),
    /// Measure models on labelled positions, test suites, puzzles or games
    Evaluate(Box<evaluate::Arguments>),
    /// Draw a position with a network's best moves, as SVG
    Explain(explain::Arguments),
    /// Print random openings, for OpenBench: genfens 100 seed 1 book None
    Genfens(genfens::Arguments),
    /// Print the search's tunable parameters, in OpenBench's SPSA format
    Tunables(tunables::Arguments),
}

/// OpenBench passes all of `genfens` as one argument.
fn split_arguments() -> impl Iterator<Item = OsString> {
    env::args_os().enumerate().flat_map(|(index, argument)| match argument.to_str() {
        Some(command) if index == 1 && command.starts_with("genfens ") => {
            command.split_whitespace().map(OsString::from).collect()
        }
        _ => vec![argument],
    })
}

pub fn run_command() -> ExitCode {
    let arguments = Vec::from_iter(split_arguments());
    let presets: Option<Vec<_>> = arguments
        .iter()
        .skip(1)
        .map(|argument| argument.to_str()?.strip_prefix("--")?.split_once('='))
        .collect();
    let command = if presets.is_some() { None } else { Arguments::parse_from(&arguments).command };
    let log = logging::initialize_logging();
    let default_hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |info| {
        if !binpack::is_decoding() {
            default_hook(info)
        }
    }));
    let is_uci_mode = command.is_none();
    let outcome = match command {
        None => {
            if io::stdin().is_terminal() {
                eprintln!("{TERMINAL_HINT}");
            }
            uci::run_protocol(io::stdin(), io::stdout(), log, &presets.unwrap_or_default())
        }
        Some(Command::Play(arguments)) => play::run_command(&arguments),
        Some(Command::Analyse(arguments)) => analyse::run_command(&arguments),
        Some(Command::Review(arguments)) => review::run_command(arguments),
        Some(Command::Predict(arguments)) => predict::run_command(&arguments),
        Some(Command::Describe(arguments)) => describe::run_command(&arguments),
        Some(Command::Perft(arguments)) => perft::run_command(&arguments),
        Some(Command::Bench(arguments)) => bench::run_command(&arguments),
        Some(Command::Datagen(arguments)) => datagen::run_command(*arguments),
        Some(Command::Data(command)) => data::run_command(*command),
        Some(Command::Export(arguments)) => export::run_command(&arguments),
        Some(Command::Train(arguments)) => train::run_command(*arguments),
        Some(Command::Sample(arguments)) => sample::run_command(&arguments),
        Some(Command::SamplePolicy(arguments)) => sample_policy::run_command(&arguments),
        Some(Command::Evaluate(arguments)) => evaluate::run_command(*arguments),
        Some(Command::Explain(arguments)) => explain::run_command(&arguments),
        Some(Command::Genfens(arguments)) => genfens::run_command(&arguments),
        Some(Command::Tunables(arguments)) => tunables::run_command(&arguments),
    };
    let is_broken_pipe = |error: &anyhow::Error| {
        error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
    };
    match outcome {
        // `bearfly predict | head` is not a failure.
        Err(error) if is_uci_mode || !is_broken_pipe(&error) => {
            print_error(&error);
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}
