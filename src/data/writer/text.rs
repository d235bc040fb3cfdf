//! Rows as CSV, TSV or JSON lines, with scores from White's side.

use std::fs::File;
use std::io::{self, BufWriter, IntoInnerError, Write};
use std::path::Path;

use anyhow::Result;
use flate2::write::GzEncoder;

use super::row_writer::RowWriter;
use crate::data::Row;
use crate::formats::TextFormat;

const COLUMNS: [&str; 4] = ["fen", "cp", "move", "result"];

struct TextRowWriter<W: Write> {
    output: BufWriter<W>,
    /// Ends the compressed stream.
    finish: fn(W) -> io::Result<File>,
    /// The delimiter of a table, or `None` for JSON lines.
    delimiter: Option<&'static str>,
    line: String,
}

/// Creates a writer to `file`, with the delimiter and the compression that `path` names.
pub fn create_writer(file: File, path: &Path, format: TextFormat) -> Result<Box<dyn RowWriter>> {
    let name = path.to_string_lossy().to_ascii_lowercase();
    let is_tsv = name.trim_end_matches(".gz").trim_end_matches(".zst").ends_with(".tsv");
    let delimiter = (format == TextFormat::Csv).then_some(if is_tsv { "\t" } else { "," });
    Ok(if name.ends_with(".gz") {
        TextRowWriter::new(
            GzEncoder::new(file, flate2::Compression::fast()),
            GzEncoder::finish,
            delimiter,
        )?
    } else if name.ends_with(".zst") {
        TextRowWriter::new(zstd::Encoder::new(file, 0)?, zstd::Encoder::finish, delimiter)?
    } else {
        TextRowWriter::new(file, Ok, delimiter)?
    })
}

impl<W: Write> TextRowWriter<W> {
    fn new(
        output: W,
        finish: fn(W) -> io::Result<File>,
        delimiter: Option<&'static str>,
    ) -> Result<Box<Self>> {
        let mut output = BufWriter::with_capacity(1 << 16, output);
        if let Some(delimiter) = delimiter {
            writeln!(output, "{}", COLUMNS.join(delimiter))?;
        }
        Ok(Box::new(Self { output, finish, delimiter, line: String::new() }))
    }

    /// Appends the field of `COLUMNS[index]`. No field has a character that needs escaping.
    fn append_field<T>(&mut self, index: usize, value: Option<T>, append: impl Fn(T, &mut String)) {
        let quote = if self.delimiter.is_none() && COLUMNS[index] != "cp" { "\"" } else { "" };
        match self.delimiter {
            Some(delimiter) if index > 0 => self.line.push_str(delimiter),
            None if value.is_some() => {
                self.line.extend([if index == 0 { "{\"" } else { ",\"" }, COLUMNS[index], "\":"])
            }
            _ => {}
        }
        if let Some(value) = value {
            self.line.push_str(quote);
            append(value, &mut self.line);
            self.line.push_str(quote);
        }
    }
}

impl<W: Write> RowWriter for TextRowWriter<W> {
    fn write_row(&mut self, row: &Row) -> Result<()> {
        let mode = row.position.get_castling_mode();
        self.line.clear();
        self.append_field(0, Some(&row.position), |position, line| position.append_fen(line));
        self.append_field(1, row.get_white_centipawns(), |centipawns, line| {
            match centipawns.fract() {
                // Integers are formatted several times faster.
                0.0 => line.push_str(&(centipawns as i64).to_string()),
                _ => line.push_str(&centipawns.to_string()),
            }
        });
        self.append_field(2, row.best_move, |mv, line| mv.to_uci(mode).append_to_string(line));
        self.append_field(3, row.result, |result, line| line.push_str(result.as_str()));
        self.line.push_str(if self.delimiter.is_some() { "\n" } else { "}\n" });
        Ok(self.output.write_all(self.line.as_bytes())?)
    }

    fn finish_file(self: Box<Self>) -> Result<()> {
        (self.finish)(self.output.into_inner().map_err(IntoInnerError::into_error)?)?;
        Ok(())
    }
}
