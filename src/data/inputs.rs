//! Reading a command's position files. Each error is printed immediately, and reading continues.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::ops::ControlFlow;
use std::path::Path;

use anyhow::{Result, ensure};

use crate::formats::pgn::PgnReader;
use crate::formats::{
    Annotation, NumberedLine, Record, TextFormat, read_numbered_lines, read_records,
};
use crate::game::Position;

/// The name of standard input on a command line.
pub const STANDARD_INPUT: &str = "-";

/// Writes an error to standard error.
pub fn print_error(error: &anyhow::Error) {
    // The message may quote a file, so control characters become spaces.
    let text = format!("{error:#}").replace(char::is_control, " ");
    // If standard error is closed, the exit status still reports the failure.
    let _ = writeln!(io::stderr(), "error: {text}");
}

/// Counts the input errors of a command.
#[derive(Debug, Default)]
pub struct InputReader {
    error_count: usize,
}

impl InputReader {
    /// Prints `error` and counts it.
    pub fn record_error(&mut self, error: anyhow::Error) {
        print_error(&error);
        self.error_count += 1;
    }

    /// Visits each record of a file, or of standard input, that `prepare` accepts, until `visit`
    /// breaks or fails.
    pub fn read_positions<T>(
        &mut self,
        path: &Path,
        prepare: impl FnMut(Position, Annotation) -> Result<T>,
        visit: impl FnMut(T) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        if path == STANDARD_INPUT {
            return self.read_stream(
                "standard input",
                read_records(io::stdin().lock(), None),
                prepare,
                visit,
            );
        }
        match open_text_file(path) {
            Ok(records) => self.read_stream(&path.display().to_string(), records, prepare, visit),
            Err(error) => {
                self.record_error(error.context(path.display().to_string()));
                Ok(())
            }
        }
    }

    /// [`Self::read_positions`] for the `records` of a stream called `name`.
    pub fn read_stream<T>(
        &mut self,
        name: &str,
        records: impl Iterator<Item = Record>,
        mut prepare: impl FnMut(Position, Annotation) -> Result<T>,
        mut visit: impl FnMut(T) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        for Record { line, content } in records {
            match content
                .and_then(|(position, annotation)| prepare(position, annotation))
                .map(&mut visit)
            {
                Err(error) => self.record_error(error.context(format!("{name}:{line}"))),
                Ok(Ok(ControlFlow::Continue(()))) => {}
                Ok(result) => return result.map(drop),
            }
        }
        Ok(())
    }

    /// Returns an error if any input failed, so that the exit status is non-zero.
    pub fn check_error_count(self) -> Result<()> {
        ensure!(self.error_count == 0, "{} of the inputs could not be read", self.error_count);
        Ok(())
    }
}

/// Opens a file, and decompresses it if its extension is `.gz` or `.zst`.
fn open_decompressed(path: &Path) -> Result<impl BufRead + use<>> {
    let file = File::open(path)?;
    let bytes: Box<dyn Read> =
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("gz") => Box::new(flate2::read::MultiGzDecoder::new(file)),
            Some("zst") => Box::new(zstd::Decoder::new(file)?),
            _ => Box::new(file),
        };
    Ok(BufReader::with_capacity(1 << 16, bytes))
}

/// Reads the records of a text file, which may be compressed.
pub fn open_text_file(path: &Path) -> Result<Box<dyn Iterator<Item = Record>>> {
    Ok(read_records(open_decompressed(path)?, TextFormat::from_path(path)))
}

/// Reads the games of standard input, or of a PGN file that may be compressed.
pub fn open_pgn_file(path: &Path) -> Result<PgnReader<impl Iterator<Item = NumberedLine> + use<>>> {
    let bytes: Box<dyn BufRead> = if path == STANDARD_INPUT {
        Box::new(io::stdin().lock())
    } else {
        Box::new(open_decompressed(path)?)
    };
    Ok(PgnReader::new(read_numbered_lines(bytes)))
}
