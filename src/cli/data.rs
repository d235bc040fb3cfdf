//! `bearfly data`

use std::io::{BufWriter, Write, stderr, stdout};
use std::ops::ControlFlow::{Break, Continue};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use bearfly::data::DataSource;
use bearfly::data::inputs::InputReader;
use bearfly::data::relabel::{RelabelSettings, Teacher, relabel_rows};
use bearfly::data::summary::DataSummarizer;
use bearfly::data::writer::{RowSink, write_rows};
use bearfly::formats::to_json;
use bearfly::network::Model;
use bearfly::search::Limits;
use clap::value_parser;
use indicatif::HumanCount;
use shakmaty::san::SanPlus;

use super::arguments::{MODEL_HELP, get_default_model};

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Count positions and duplicates, and show the spread of scores, phases and results
    Stats {
        #[command(flatten)]
        input: InputArguments,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Print rows as text
    Show {
        #[command(flatten)]
        input: InputArguments,
        /// Rows to pass over first
        #[arg(long, default_value_t = 0, value_name = "N")]
        skip: u64,
        /// Rows to print
        #[arg(long, default_value_t = 20, value_name = "N", value_parser = value_parser!(u64).range(1..))]
        rows: u64,
    },
    /// Write the rows in another format
    Convert {
        #[command(flatten)]
        input: InputArguments,
        #[command(flatten)]
        output: OutputArguments,
    },
    /// Write the rows with new scores and moves from a model or a UCI engine
    Relabel {
        #[command(flatten)]
        input: InputArguments,
        #[command(flatten)]
        output: OutputArguments,
        #[command(flatten)]
        teacher: TeacherArguments,
    },
}

#[derive(Debug, clap::Args)]
pub struct InputArguments {
    /// Binpack, npz, CSV, JSON lines, PGN or EPD files, or directories of them
    #[arg(required = true, value_name = "FILE_OR_DIRECTORY")]
    files: Vec<PathBuf>,
    /// Multiplies the scores, to bring other units to centipawns (pawns in a `score` column)
    #[arg(long, default_value_t = 1.0, value_name = "FACTOR")]
    score_scale: f32,
}

#[derive(Debug, clap::Args)]
pub struct OutputArguments {
    /// The new file: .binpack, .npz, .csv, .tsv or .jsonl. Text may also end in .gz or .zst
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Replace an existing file
    #[arg(long)]
    overwrite: bool,
}

#[derive(Debug, clap::Args)]
pub struct TeacherArguments {
    #[arg(long, help = MODEL_HELP, default_value = get_default_model())]
    model: PathBuf,
    /// A UCI engine to use instead of a model
    #[arg(long, value_name = "PROGRAM", conflicts_with = "model", requires = "limit")]
    engine: Option<PathBuf>,
    /// An option of that engine. Repeat it for several
    #[arg(long, value_name = "NAME=VALUE", requires = "engine")]
    option: Vec<String>,
    /// Search each position to this depth [default: the model's own output]
    #[arg(long, group = "limit", value_parser = value_parser!(u64).range(1..=200))]
    depth: Option<u64>,
    /// Search each position for this many nodes
    #[arg(long, group = "limit", value_parser = value_parser!(u64).range(1..))]
    nodes: Option<u64>,
    /// Keep each row's own move, and replace only its score
    #[arg(long)]
    keep_moves: bool,
    /// Threads, or engine processes [default: all cores]
    #[arg(long, value_parser = value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Seconds to wait for a response of the engine
    #[arg(long, default_value_t = 60, value_name = "SECONDS", value_parser = value_parser!(u64).range(1..=86_400))]
    timeout: u64,
}

pub fn run_command(command: Command) -> Result<()> {
    let mut inputs = InputReader::default();
    match command {
        Command::Stats { input, json } => print_summary(&input.open_mixed()?, json, &mut inputs)?,
        Command::Show { input, skip, rows } => print_rows(
            &DataSource::open_unverified(&input.files, input.score_scale)?,
            skip,
            rows,
            &mut inputs,
        )?,
        Command::Convert { input, output } => output.write_file(|sink| {
            let source = DataSource::open_paths(&input.files, input.score_scale)?;
            source.for_each_row(&mut inputs, |row| sink(&row).map(Continue))
        })?,
        Command::Relabel { input, output, teacher } => {
            let (source, settings) = (input.open_mixed()?, teacher.into_settings()?);
            output.write_file(|sink| relabel_rows(&source, &settings, &mut inputs, sink))?
        }
    }
    inputs.check_error_count()
}

impl InputArguments {
    fn open_mixed(&self) -> Result<DataSource> {
        DataSource::open_mixed(&self.files, self.score_scale)
    }
}

impl OutputArguments {
    fn write_file(&self, produce: impl FnOnce(&mut RowSink) -> Result<()>) -> Result<()> {
        let row_count = HumanCount(write_rows(&self.out, self.overwrite, produce)?);
        Ok(writeln!(stderr(), "wrote {row_count} positions to {}", self.out.display())?)
    }
}

impl TeacherArguments {
    fn into_settings(self) -> Result<RelabelSettings> {
        let teacher = match self.engine {
            Some(program) => Teacher::Engine {
                program,
                options: self.option,
                timeout: Duration::from_secs(self.timeout),
            },
            None => Teacher::Model(Model::load_by_name(&self.model)?.network),
        };
        Ok(RelabelSettings {
            teacher,
            limits: Limits { depth: self.depth, nodes: self.nodes, ..Limits::default() },
            keeps_moves: self.keep_moves,
            thread_count: self.threads.unwrap_or(0),
        })
    }
}

fn print_summary(source: &DataSource, is_json: bool, inputs: &mut InputReader) -> Result<()> {
    let mut summarizer = DataSummarizer::default();
    source.for_each_row(inputs, |row| {
        summarizer.add_row(&row);
        Ok(Continue(()))
    })?;
    let summary = summarizer.compute_summary();
    Ok(stdout().write_all(&if is_json {
        to_json(&summary)?
    } else {
        summary.to_string().into()
    })?)
}

fn print_rows(
    source: &DataSource,
    skipped_count: u64,
    row_count: u64,
    inputs: &mut InputReader,
) -> Result<()> {
    let (mut output, mut number) = (BufWriter::new(stdout().lock()), 0);
    writeln!(output, "{:>9}  {:>10}  {:8}{:9}fen", "row", "cp (White)", "move", "result")?;
    source.for_each_row(inputs, |row| {
        number += 1;
        if number > skipped_count {
            let score =
                row.get_white_centipawns().map_or("-".into(), |score| format!("{score:.0}"));
            let name_move =
                |mv| SanPlus::from_move(row.position.as_chess().clone(), mv).to_string();
            let (mv, result) = (
                row.best_move.map_or("-".into(), name_move),
                row.result.map_or("-", |result| result.as_str()),
            );
            writeln!(
                output,
                "{number:>9}  {score:>10}  {mv:8}{result:9}{}",
                row.position.to_fen()
            )?;
        }
        Ok(if number == skipped_count.saturating_add(row_count) { Break(()) } else { Continue(()) })
    })?;
    Ok(output.flush()?)
}
