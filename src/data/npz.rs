//! FlyNet's datasets and shards, streamed row by row.
//!
//! Positions come from the features, as the stored FENs omit some en-passant targets. The FENs
//! supply the move counters, which the features cap.

use std::fs::File;
use std::io::{BufReader, Read};
use std::num::NonZeroU32;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use half::f16;
use shakmaty::CastlingMode;

use super::{Row, RowScore};
use crate::formats::npz::{Member, Npz};
use crate::game::Position;
use crate::network::flynet::{FEATURE_COUNT, decode_action, decode_features};

pub fn read_rows(
    path: &Path,
    score_scale: f32,
    visit: &mut dyn FnMut(Row) -> Result<()>,
) -> Result<()> {
    let open = || Npz::new(BufReader::new(File::open(path)?));
    let mut archives = [open()?, open()?, open()?, open()?];
    let [features, actions, values, fens] = &mut archives;
    let mut values = ArrayReader::new("values", values.open_member("values")?)?;
    let mut actions = ArrayReader::new("action_indices", actions.open_member("action_indices")?)?;
    let mut features = ArrayReader::new("features", features.open_member("features")?)?;
    let rows = values.shape.first().copied().unwrap_or(0);
    ensure!(
        values.shape == [rows]
            && actions.shape == [rows]
            && features.shape == [rows, FEATURE_COUNT],
        "the arrays should have shapes [{rows}], [{rows}] and [{rows}, {FEATURE_COUNT}]"
    );
    let mut fens = fens
        .has_array("fens")
        .then(|| fens.open_member("fens"))
        .transpose()?
        .and_then(|member| FenReader::new(member, rows));
    for row in 0..rows {
        let mut read_row = || {
            let ([value], [action]) = (values.read_values()?, actions.read_values()?);
            ensure!(value.abs() <= 1.0, "the value {value} is not between -1 and 1");
            let mut setup = decode_features(&features.read_values()?);
            if let Some(counters) =
                fens.as_mut().map(FenReader::read_counters).transpose()?.flatten()
            {
                (setup.halfmoves, setup.fullmoves) =
                    (counters.0.max(setup.halfmoves), counters.1.max(setup.fullmoves));
            }
            let position = Position::from_setup(setup, CastlingMode::Standard)?;
            let best = decode_action(action as usize)
                .with_context(|| format!("there is no action {action}"))?;
            let best = position.parse_uci_move(&best.to_string())?;
            let score = Some(RowScore::Value(value).apply_scale(score_scale));
            Ok(Row { position, best_move: Some(best), score, ..Row::default() })
        };
        visit(read_row().with_context(|| format!("row {row}"))?)?;
    }
    values.check_end()?;
    actions.check_end()?;
    features.check_end()
}

/// An array of FENs in NumPy's fixed-width UTF-32.
struct FenReader<R> {
    data: BufReader<R>,
    characters: Vec<u32>,
}

impl<R: Read> FenReader<R> {
    /// Returns `None` unless the array has `row_count` strings of a plausible width.
    fn new(Member { header, data, .. }: Member<R>, row_count: usize) -> Option<Self> {
        let width: u8 = header.type_descriptor.as_string()?.strip_prefix("<U")?.parse().ok()?;
        (header.shape == [row_count])
            .then(|| Self { data: BufReader::new(data), characters: vec![0; width.into()] })
    }

    /// Reads the next FEN, and returns its halfmove clock and its fullmove number if it has both.
    fn read_counters(&mut self) -> Result<Option<(u32, NonZeroU32)>> {
        self.data
            .read_exact(bytemuck::cast_slice_mut(&mut self.characters))
            .context("array `fens` is truncated or corrupt")?;
        let fen = String::from_iter(
            self.characters.iter().map_while(|&code| char::from_u32(code).filter(|_| code != 0)),
        );
        let mut counters = fen.split(' ').skip(4);
        Ok(counters
            .next()
            .and_then(|text| text.parse().ok())
            .zip(counters.next().and_then(|text| text.parse().ok())))
    }
}

type Convert = fn(&[u8], &mut [f32]);

/// An array of any of the types that datasets use, read as floats.
struct ArrayReader<R> {
    name: &'static str,
    shape: Vec<usize>,
    data: BufReader<R>,
    size: usize,
    convert: Convert,
    bytes: Vec<u8>,
}

fn convert_each<const N: usize>(
    bytes: &[u8],
    numbers: &mut [f32],
    convert: impl Fn([u8; N]) -> f32,
) {
    numbers
        .iter_mut()
        .zip(bytes.as_chunks().0)
        .for_each(|(number, &bytes)| *number = convert(bytes));
}

impl<R: Read> ArrayReader<R> {
    fn new(name: &'static str, Member { header, data, .. }: Member<R>) -> Result<Self> {
        let (size, convert): (_, Convert) =
            match header.type_descriptor.as_string().map(String::as_str) {
                Some("<f4") => (4, |from, to| convert_each(from, to, f32::from_le_bytes)),
                Some("<f2") => {
                    (2, |from, to| convert_each(from, to, |bytes| f16::from_le_bytes(bytes).into()))
                }
                Some("<f8") => {
                    (8, |from, to| convert_each(from, to, |bytes| f64::from_le_bytes(bytes) as f32))
                }
                Some("<i4" | "<u4") => {
                    (4, |from, to| convert_each(from, to, |bytes| u32::from_le_bytes(bytes) as f32))
                }
                Some("<i8" | "<u8") => {
                    (8, |from, to| convert_each(from, to, |bytes| u64::from_le_bytes(bytes) as f32))
                }
                Some("<u2" | "<i2") => {
                    (2, |from, to| convert_each(from, to, |bytes| u16::from_le_bytes(bytes).into()))
                }
                _ => bail!("array `{name}` has the unexpected type {}", header.type_descriptor),
            };
        Ok(Self {
            name,
            shape: header.shape,
            data: BufReader::new(data),
            size,
            convert,
            bytes: Vec::new(),
        })
    }

    fn read_values<const N: usize>(&mut self) -> Result<[f32; N]> {
        self.bytes.resize(N * self.size, 0);
        self.data
            .read_exact(&mut self.bytes)
            .with_context(|| format!("array `{}` is truncated or corrupt", self.name))?;
        let mut numbers = [0.0; N];
        (self.convert)(&self.bytes, &mut numbers);
        Ok(numbers)
    }

    /// Reads to the end, where the archive checks its CRC.
    fn check_end(mut self) -> Result<()> {
        let extra = self
            .data
            .read(&mut [0])
            .with_context(|| format!("array `{}` is corrupt", self.name))?;
        ensure!(extra == 0, "array `{}` is longer than its shape", self.name);
        Ok(())
    }
}
