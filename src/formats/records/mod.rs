//! Positions from FEN, EPD, PGN, CSV and JSON lines, in constant memory.

mod columns;
mod epd;
mod games;
mod json_lines;
mod operations;
mod record;
mod table;

use std::io::BufRead;
use std::path::Path;

pub use operations::Operations;
pub use record::{Annotation, GamePly, Record, ScoreLabel};

use super::pgn::PgnReader;
use super::{NumberedLine, read_numbered_lines};

/// The format of a text file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextFormat {
    /// A FEN or an EPD record on each line.
    Epd,
    /// Games.
    Pgn,
    /// A table of labelled positions or of puzzles.
    Csv,
    /// One object on each line, whose keys are the columns of a table.
    JsonLines,
}

impl TextFormat {
    /// Returns the format that the extension of `path` names, before any `.gz` or `.zst`.
    pub fn from_path(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "gz" | "zst" => Self::from_path(&path.with_extension("")),
            "epd" | "fen" => Some(Self::Epd),
            "pgn" => Some(Self::Pgn),
            "csv" | "tsv" => Some(Self::Csv),
            "jsonl" | "ndjson" => Some(Self::JsonLines),
            _ => None,
        }
    }

    fn from_first_line(line: &str) -> Self {
        match line {
            _ if line.starts_with("{\"") => Self::JsonLines,
            _ if line.starts_with(['[', '{', '%', ';'])
                || line.starts_with("1.") && !table::is_first_line(line) =>
            {
                Self::Pgn
            }
            _ if table::is_first_line(line) => Self::Csv,
            _ => Self::Epd,
        }
    }
}

/// Reads a file. If `format` is `None`, as on a pipe, the first line determines it.
pub fn read_records<'a>(
    file: impl BufRead + 'a,
    format: Option<TextFormat>,
) -> Box<dyn Iterator<Item = Record> + 'a> {
    let is_ignored = |(_, line): &NumberedLine| {
        line.as_ref().is_ok_and(|line| {
            line.is_empty() || line.starts_with('#') && !table::is_first_line(line)
        })
    };
    let mut lines = read_numbered_lines(file).skip_while(is_ignored).peekable();
    let first_line = lines.peek().and_then(|(_, line)| line.as_deref().ok()).unwrap_or_default();
    match format.unwrap_or_else(|| TextFormat::from_first_line(first_line)) {
        TextFormat::Epd => Box::new(lines.filter_map(epd::parse_line)),
        TextFormat::Pgn => Box::new((1..).zip(PgnReader::new(lines)).flat_map(games::list_records)),
        TextFormat::JsonLines => Box::new(lines.filter_map(json_lines::parse_line)),
        TextFormat::Csv => table::read_table(lines),
    }
}

#[cfg(test)]
mod tests;
