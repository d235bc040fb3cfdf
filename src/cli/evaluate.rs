//! `bearfly evaluate`

use std::fs;
use std::io::{Write, stdout};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use bearfly::analysis::evaluate::{EvaluationSettings, evaluate_models, render_page};
use bearfly::data::inputs::InputReader;
use bearfly::formats::to_json;
use bearfly::platform::output::write_file_atomically;
use clap::value_parser;

use super::arguments::{LimitArguments, get_default_model};

const JSON_FILE: &str = "evaluation.json";
const PAGE_FILE: &str = "evaluation.html";

#[derive(Debug, clap::Args)]
#[command(after_help = "Without a limit, there is no search.")]
pub struct Arguments {
    /// A network's name, a model's path, or `random` for a random mover. Repeat it to compare
    #[arg(long = "model", value_name = "MODEL", default_value = get_default_model())]
    models: Vec<PathBuf>,
    /// Feed StockBear's turn input 0, as the original game did
    #[arg(long)]
    legacy_turn: bool,
    #[command(flatten)]
    limits: LimitArguments,
    /// A UCI engine that judges each move's centipawn loss, and labels positions without a score
    #[arg(long, value_name = "PROGRAM")]
    teacher: Option<PathBuf>,
    /// The teacher's depth
    #[arg(long, default_value_t = 10, requires = "teacher")]
    #[arg(value_parser = value_parser!(u8).range(1..))]
    teacher_depth: u8,
    /// Use only the first positions of each file or directory
    #[arg(long, value_name = "COUNT", value_parser = value_parser!(u64).range(1..))]
    positions: Option<u64>,
    /// Positions examined at once [default: all cores, or 1 with --movetime]
    #[arg(long, value_parser = value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
    /// Multiplies the data's scores, to bring other units to centipawns (pawns in a CSV)
    #[arg(long, default_value_t = 1.0, value_name = "FACTOR")]
    score_scale: f32,
    /// Print JSON instead of the table
    #[arg(long)]
    json: bool,
    /// Also write evaluation.json and evaluation.html, a page with plots, into this directory
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Replace an earlier evaluation in that directory
    #[arg(long, requires = "out")]
    overwrite: bool,
    /// FEN, EPD, PGN, CSV, binpack or npz files, directories of training data, or - for standard
    /// input
    #[arg(required = true, value_name = "FILE")]
    data: Vec<PathBuf>,
}

pub fn run_command(arguments: Arguments) -> Result<()> {
    let settings = EvaluationSettings {
        models: arguments.models,
        legacy_turn: arguments.legacy_turn,
        limits: arguments.limits.get_limits().unwrap_or_default(),
        teacher: arguments.teacher,
        teacher_depth: arguments.teacher_depth,
        max_positions: arguments.positions,
        thread_count: arguments.jobs,
        score_scale: arguments.score_scale,
        data: arguments.data,
    };
    if let Some(directory) = &arguments.out {
        prepare_output_directory(directory, arguments.overwrite)?;
    }
    let mut inputs = InputReader::default();
    let report = evaluate_models(&settings, &mut inputs)?;
    if !report.is_empty() {
        let text =
            if arguments.json { serde_json::to_string(&report)? } else { report.to_string() };
        // A failure of one output must not lose the other.
        let print_result = writeln!(stdout(), "{text}");

        if let Some(directory) = &arguments.out {
            write_file_atomically(&directory.join(JSON_FILE), &to_json(&report)?)?;
            write_file_atomically(&directory.join(PAGE_FILE), render_page(&report)?.as_bytes())?;
        }
        print_result?;
    }
    inputs.check_error_count()
}

/// Checks before the evaluation starts that its results can be written.
fn prepare_output_directory(directory: &Path, overwrite: bool) -> Result<()> {
    for file in [JSON_FILE, PAGE_FILE].map(|name| directory.join(name)) {
        ensure!(
            overwrite || !file.exists(),
            "{} exists; pass --overwrite to replace it",
            file.display()
        );
    }
    fs::create_dir_all(directory).with_context(|| format!("cannot create {}", directory.display()))
}
