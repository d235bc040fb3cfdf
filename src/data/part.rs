//! A part of a data file that can be read on its own: a binpack's chunk, or a whole file.

use std::mem::replace;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::binpack::Placeholders;
use super::directory::DataFormat;
use super::inputs::open_text_file;
use super::receipt::describe_teacher;
use super::split::SplitKeyAssigner;
use super::{Row, RowScore, Sample, binpack, npz};
use crate::formats::binpack::list_chunk_offsets;
use crate::formats::{Record, TextFormat};

#[derive(Clone, Debug)]
pub struct Part {
    path: PathBuf,
    format: DataFormat,
    /// Where a binpack's chunk starts.
    offset: u64,
    placeholders: Placeholders,
    score_scale: f32,
}

impl Part {
    /// Lists the parts of the file at `path`, whose scores are to be multiplied by `score_scale`.
    pub fn list_parts(path: &Path, receipt: &Value, score_scale: f32) -> Result<Vec<Self>> {
        let format = DataFormat::from_path(path).unwrap_or(DataFormat::Text(None));
        let is_binpack = format == DataFormat::Binpack;
        let offsets = if is_binpack { list_chunk_offsets(path)? } else { vec![0] };
        let sampler = receipt["sampler"]["kind"].as_str();
        let placeholders = Placeholders {
            zero_scores: is_binpack
                && describe_teacher(receipt).is_none()
                && binpack::has_zero_score_markers(path)?,
            moves: sampler == Some("leaves"),
            results: matches!(sampler, Some("leaves" | "playout")),
        };
        if placeholders.zero_scores {
            tracing::warn!("{path:?} marks skipped entries with a score of 0; they are not read");
        }
        let create_part =
            |offset| Self { path: path.into(), format, offset, placeholders, score_scale };
        Ok(offsets.into_iter().map(create_part).collect())
    }

    pub fn get_path(&self) -> &Path {
        &self.path
    }

    /// Returns whether the part is a whole file, which may be sorted, and not one chunk.
    pub fn is_whole_file(&self) -> bool {
        self.format != DataFormat::Binpack
    }

    /// Visits the samples, each with the `split_key` of its game or group. In a PGN game without
    /// any score, the result is each position's value.
    pub fn read_samples(
        &self,
        result_weight: f32,
        visit: &mut dyn FnMut(Sample) -> Result<()>,
    ) -> Result<()> {
        let is_pgn = self.format == DataFormat::Text(Some(TextFormat::Pgn));
        let has_games = is_pgn || self.format == DataFormat::Binpack;
        // The first and last games of a binpack's chunk may continue in the adjacent chunks.
        let (mut assigner, mut is_complete) = (SplitKeyAssigner::new(visit), is_pgn);
        let (mut game, mut has_scores) = (Vec::new(), false);
        self.read_rows(!has_games, &mut Err, &mut |mut row| {
            if row.starts_game {
                assigner.add_chain(&game, replace(&mut is_complete, true))?;
                game.clear();
                has_scores = false;
            }
            if row.score.is_some() && !replace(&mut has_scores, true) {
                game.clear();
            } else if is_pgn && !has_scores {
                row.score = row.get_result_value().map(RowScore::Value);
            }
            match row.to_sample(result_weight) {
                Some(sample) if !has_games => assigner.add_sample(sample)?,
                sample => game.extend(sample),
            }
            Ok(())
        })?;
        assigner.add_chain(&game, is_pgn)?;
        assigner.flush_group()
    }

    /// Visits the rows, and passes each invalid record of a text file to `handle_error`. With
    /// `requires_score`, a record without a score is invalid.
    pub fn read_rows(
        &self,
        requires_score: bool,
        handle_error: &mut dyn FnMut(anyhow::Error) -> Result<()>,
        visit: &mut dyn FnMut(Row) -> Result<()>,
    ) -> Result<()> {
        let &Self { ref path, format, offset, placeholders, score_scale } = self;
        // An error from `visit` is returned without the file's name.
        let mut visited = Ok(());
        let forward_row = &mut |row| {
            visited = visit(row);
            if visited.is_err() { bail!("stopped") } else { Ok(()) }
        };
        let parse_record = |(position, annotation)| {
            let row = Row::from_record(position, annotation, score_scale)?;
            ensure!(
                !requires_score || row.as_ref().is_none_or(|row| row.score.is_some()),
                "the position has no score; a table needs the columns `fen,score` or `fen,cp`"
            );
            Ok(row)
        };
        let read = match format {
            DataFormat::Binpack => {
                binpack::read_rows(path, offset, score_scale, placeholders, forward_row)
            }
            DataFormat::Npz => npz::read_rows(path, score_scale, forward_row),
            DataFormat::Text(_) => open_text_file(path).and_then(|mut records| {
                records.try_for_each(|Record { line, content }| {
                    match content.and_then(parse_record) {
                        Ok(row) => row.map_or(Ok(()), &mut *forward_row),
                        Err(error) => handle_error(error.context(format!("line {line}"))),
                    }
                })
            }),
        };
        visited.and(read.with_context(|| path.display().to_string()))
    }
}
