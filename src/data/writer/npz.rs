//! Rows as FlyNet's `flynet-dataset.npz`.
//!
//! Each array's header needs the row count, so the rows are spooled to a temporary file first.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, IntoInnerError, Read, Seek, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use ndarray_npy::npy::header::{Header, Layout};
use shakmaty::CastlingMode;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::row_writer::RowWriter;
use crate::data::Row;
use crate::formats::{Castling, parse_fen};
use crate::network::flynet::{FEATURE_COUNT, compute_features, encode_action};

/// The features are almost all zero, so the fastest level compresses them well.
const COMPRESSION_LEVEL: i64 = 1;

pub struct NpzRowWriter {
    file: File,
    /// For each row its action as an `i64`, its value as an `f32`, and a line with its FEN.
    spool: BufWriter<File>,
    row_count: usize,
    max_fen_length: usize,
}

/// Writes one array's element for a row's action, value and FEN.
type ElementWriter<'a> = &'a dyn Fn(&[u8], &[u8], &str, &mut dyn Write) -> Result<()>;

impl NpzRowWriter {
    /// The spool is created beside `path`, since the temporary directory may be in memory.
    pub fn new(file: File, path: &Path) -> Result<Self> {
        let spool = tempfile::tempfile_in(std::path::absolute(path)?.parent().unwrap_or(path))?;
        Ok(Self { file, spool: BufWriter::new(spool), row_count: 0, max_fen_length: 0 })
    }
}

impl RowWriter for NpzRowWriter {
    fn write_row(&mut self, row: &Row) -> Result<()> {
        let (mv, score) = row.best_move.zip(row.score).context(
            "an npz needs a move and a score in every row; `bearfly data relabel` adds them",
        )?;
        ensure!(
            row.position.get_castling_mode().is_standard(),
            "an npz cannot hold Chess960 castling rights"
        );
        let fen = row.position.to_fen();
        self.spool.write_all(&(encode_action(mv, CastlingMode::Standard) as i64).to_le_bytes())?;
        self.spool.write_all(&score.to_value().to_le_bytes())?;
        writeln!(self.spool, "{fen}")?;
        self.row_count += 1;
        self.max_fen_length = self.max_fen_length.max(fen.len());
        Ok(())
    }

    fn finish_file(self: Box<Self>) -> Result<()> {
        let Self { file, spool, row_count, max_fen_length } = *self;
        let mut spool = BufReader::new(spool.into_inner().map_err(IntoInnerError::into_error)?);
        let write_fen: ElementWriter = &|_, _, fen, output| {
            let mut characters = Vec::from_iter(fen.bytes().map(u32::from));
            characters.resize(max_fen_length, 0);
            Ok(output.write_all(bytemuck::cast_slice(&characters))?)
        };
        let arrays: [(_, _, _, ElementWriter); 4] = [
            ("features", "<f4".into(), vec![row_count, FEATURE_COUNT], &|_, _, fen, output| {
                write_features(fen, output)
            }),
            ("action_indices", "<i8".into(), vec![row_count], &|action, _, _, output| {
                Ok(output.write_all(action)?)
            }),
            ("values", "<f4".into(), vec![row_count], &|_, value, _, output| {
                Ok(output.write_all(value)?)
            }),
            ("fens", format!("<U{max_fen_length}"), vec![row_count], write_fen),
        ];
        let mut archive = ZipWriter::new(BufWriter::new(file));
        let options = SimpleFileOptions::default()
            .large_file(true)
            .compression_level(Some(COMPRESSION_LEVEL));
        for (name, element_type, shape, write_element) in arrays {
            archive.start_file(format!("{name}.npy"), options)?;
            let mut output = BufWriter::with_capacity(1 << 16, &mut archive);
            let type_descriptor = py_literal::Value::String(element_type);
            Header { type_descriptor, layout: Layout::Standard, shape }.write(&mut output)?;
            spool.rewind()?;
            let (mut numbers, mut line) = ([0; 12], String::new());
            for _ in 0..row_count {
                line.clear();
                spool.read_exact(&mut numbers)?;
                spool.read_line(&mut line)?;
                write_element(&numbers[..8], &numbers[8..], line.trim_end(), &mut output)?;
            }
            output.flush()?;
        }
        Ok(archive.finish()?.flush()?)
    }
}

fn write_features(fen: &str, output: &mut dyn Write) -> Result<()> {
    let mut inputs = [0.0f32; FEATURE_COUNT];
    for feature in compute_features(&parse_fen(fen, Castling::Standard)?) {
        inputs[feature.row as usize] = feature.scale;
    }
    Ok(output.write_all(bytemuck::cast_slice(&inputs))?)
}
