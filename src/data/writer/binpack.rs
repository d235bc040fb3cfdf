//! Rows as a binpack.

use std::fs::File;
use std::io::Write;
use std::mem::replace;

use anyhow::Result;

use super::row_writer::RowWriter;
use crate::data::{Row, RowScore};
use crate::formats::binpack::{BinpackWriter, LabelledPosition, UNLABELLED};

/// The rows that are packed in memory at a time: at most 17 MB.
const BUFFERED_ROWS: u64 = 500_000;
const MAX_CENTIPAWNS: f32 = 32_000.0;

pub struct BinpackRowWriter {
    file: File,
    buffer: BinpackWriter,
    row_count: u64,
    missing_result_count: u64,
}

impl BinpackRowWriter {
    pub fn new(file: File) -> Result<Self> {
        Ok(Self { file, buffer: BinpackWriter::new()?, row_count: 0, missing_result_count: 0 })
    }

    fn flush_buffer(&mut self) -> Result<()> {
        Ok(self.file.write_all(&replace(&mut self.buffer, BinpackWriter::new()?).into_bytes()?)?)
    }
}

impl RowWriter for BinpackRowWriter {
    fn write_row(&mut self, row: &Row) -> Result<()> {
        let round_score = |score: RowScore| {
            score.to_centipawns().round().clamp(-MAX_CENTIPAWNS, MAX_CENTIPAWNS) as i16
        };
        let score = row.score.map_or(UNLABELLED, round_score);
        let entry =
            LabelledPosition { position: row.position.clone(), best_move: row.best_move, score };
        self.buffer.write_entry(&entry, row.result.and_then(|result| result.winner()))?;
        self.missing_result_count += u64::from(row.result.is_none());
        self.row_count += 1;
        if self.row_count.is_multiple_of(BUFFERED_ROWS) { self.flush_buffer() } else { Ok(()) }
    }

    fn finish_file(mut self: Box<Self>) -> Result<()> {
        if self.missing_result_count > 0 {
            tracing::warn!(
                "{} rows have no game result, which a binpack stores as a draw",
                self.missing_result_count
            );
        }
        self.flush_buffer()
    }
}
