//! The table reader for CSV and TSV, on the csv crate.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::iter::Peekable;

use anyhow::{Context, anyhow};
use csv::{ReaderBuilder, StringRecord, Terminator};

use super::Record;
use super::columns::{Columns, is_fen, is_move_list, is_score};
use crate::formats::{MAX_LINE_BYTES, NumberedLine};

/// Spreadsheets in much of Europe save with semicolons. A FEN contains none of these.
const DELIMITERS: [char; 3] = [',', ';', '\t'];
/// The number of lines, such as a title, that may precede the header.
const MAX_PREAMBLE_LINES: usize = 20;

fn split_fields(line: &str) -> Vec<&str> {
    line.split(DELIMITERS).map(|field| field.trim_matches([' ', '"'])).collect()
}

fn has_fen(line: &str) -> bool {
    split_fields(line).into_iter().any(is_fen)
}

fn is_header(line: &str) -> bool {
    Columns::from_header(&split_fields(line)).is_some()
}

/// Returns whether `line` is a header or a row. EPD has the same delimiters, but opcodes follow
/// them.
pub fn is_first_line(line: &str) -> bool {
    let is_bare_fen = |field: &str| {
        is_fen(field)
            && field.split_whitespace().count() <= 6
            && ![" bm ", " am ", "\""].iter().any(|text| field.contains(text))
    };
    line.starts_with("sep=")
        || is_header(line)
        || match split_fields(line)[..] {
            [first, second, ..] if is_bare_fen(first) => is_score(second) || is_move_list(second),
            [_, ref others @ ..] => others.iter().copied().any(is_bare_fen),
            [] => false,
        }
}

/// Feeds the csv crate one line at a time, and closes a quote that would swallow other rows.
struct RowFeeder<L: Iterator> {
    lines: Peekable<L>,
    buffer: VecDeque<u8>,
    row: RowState,
}

#[derive(Default)]
struct RowState {
    first_line: usize,
    byte_count: usize,
    first_text: String,
    error: Option<anyhow::Error>,
}

impl<L: Iterator<Item = NumberedLine>> RowFeeder<L> {
    fn refill_buffer(&mut self) {
        let row = &mut self.row;
        if row.first_line == 0 {
            let is_comment =
                |text: &str| text.starts_with('#') && !has_fen(text) && !is_header(text);
            let Some((number, line)) = self.lines.find(|(_, line)| {
                !line.as_ref().is_ok_and(|text| text.is_empty() || is_comment(text))
            }) else {
                return;
            };
            // An unreadable line becomes a row that reports its error.
            row.first_text = line.map_err(|error| row.error = Some(error)).unwrap_or(" ".into());
            row.first_line = number;
            self.buffer.extend(row.first_text.as_bytes());
        } else {
            // The csv crate asks for a second line only inside a quoted field.
            let is_continuation = |(_, line): &NumberedLine| {
                line.as_ref().is_ok_and(|text| {
                    row.byte_count < MAX_LINE_BYTES
                        && !(has_fen(text)
                            && (row.first_text.is_empty() || has_fen(&row.first_text)))
                })
            };
            match self.lines.next_if(is_continuation) {
                Some((_, Ok(text))) => {
                    if has_fen(&text) {
                        row.first_text.clear();
                    }
                    self.buffer.extend(text.as_bytes());
                }
                _ => {
                    row.error = Some(anyhow!("a quote is never closed"));
                    self.buffer.push_back(b'"');
                }
            }
        }
        self.buffer.push_back(b'\n');
        row.byte_count += self.buffer.len();
    }
}

impl<L: Iterator<Item = NumberedLine>> Read for RowFeeder<L> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        if self.buffer.is_empty() {
            self.refill_buffer();
        }
        self.buffer.read(output)
    }
}

pub fn read_table<'a>(
    lines: impl Iterator<Item = NumberedLine> + 'a,
) -> Box<dyn Iterator<Item = Record> + 'a> {
    let (mut lines, mut preamble) = (lines.peekable(), Vec::new());
    let is_preamble = |(_, line): &NumberedLine| {
        line.as_ref().is_ok_and(|text| !has_fen(text) && !is_header(text))
    };
    preamble.extend(std::iter::from_fn(|| lines.next_if(is_preamble)).take(MAX_PREAMBLE_LINES));
    let first_line = lines.peek().and_then(|(_, line)| line.as_deref().ok()).unwrap_or_default();
    // Excel's `sep=` line only repeats the delimiter. Other lines are a title only above a header.
    preamble.retain(|(_, line)| {
        !is_header(first_line) && !line.as_ref().is_ok_and(|text| text.starts_with("sep="))
    });
    let mut is_quoted = false;
    let delimiter = first_line.chars().find(|&c| {
        is_quoted ^= c == '"';
        !is_quoted && DELIMITERS.contains(&c)
    });
    let feeder = RowFeeder {
        lines: preamble.into_iter().chain(lines).peekable(),
        buffer: VecDeque::new(),
        row: RowState::default(),
    };
    let mut reader = ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter.unwrap_or(',') as u8)
        .terminator(Terminator::Any(b'\n'))
        .from_reader(feeder);
    let (mut fields, mut columns) = (StringRecord::new(), None);
    Box::new(std::iter::from_fn(move || {
        loop {
            let has_row = reader.read_record(&mut fields);
            let RowState { first_line: line, error, .. } =
                std::mem::take(&mut reader.get_mut().row);
            let row: Vec<_> = fields.iter().map(str::trim).collect();
            let content = match (has_row, error) {
                (Ok(false), _) => return None,
                (_, Some(error)) => Err(error),
                (Err(error), _) => Err(error.into()),
                _ if row.iter().all(|field| field.is_empty()) => continue,
                _ if let Some(named_columns) = Columns::from_header(&row) => {
                    columns = Some(named_columns);
                    continue;
                }
                _ => columns
                    .or_else(|| Columns::from_row(&row))
                    .context("the line is neither a row with a FEN nor a header with `fen`")
                    .and_then(|inferred: Columns| {
                        inferred.parse_row(&row).inspect(|_| columns = Some(inferred))
                    }),
            };
            return Some(Record { line, content });
        }
    }))
}
