//! A sparse recurrent layer whose states and weights are 16-bit fixed-point numbers.

use super::LANES;

/// The rows of a table. It is a power of two, so that a mask replaces the bounds check.
pub const MAX_FIXED_ROWS: usize = 1 << 13;
/// The integer for 1.0.
pub const FIXED_ONE: f32 = i16::MAX as f32;

/// One value from -1 to 1 for each position of a batch.
pub type FixedLanes = [i16; LANES];

/// The states of a layer.
pub type FixedTable = [FixedLanes; MAX_FIXED_ROWS];

/// Four entries of a row. Rows are padded with zero weights.
#[derive(Clone, Copy, Debug)]
pub(super) struct FixedQuad {
    pub columns: [u16; 4],
    /// Each weight twice, since a 32-bit broadcast is a plain load.
    pub weights: [[i16; 2]; 4],
}

/// A row's new state is
/// `constant + retention · inputs[previous] + gain · tanh(offset + scale · (product + drive))`.
#[derive(Clone, Copy, Debug, Default)]
pub struct RowTerms {
    /// The factor on the product and the drive.
    pub scale: f32,
    /// The constant inside the tanh.
    pub offset: f32,
    /// The index of the row's external input, if it has one.
    pub drive: Option<u16>,
    /// The input row that is retained.
    pub previous: u16,
    /// The factor on that row.
    pub retention: f32,
    /// The constant outside the tanh.
    pub constant: f32,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct FixedRow {
    pub terms: RowTerms,
    /// Converts the integer product to its term inside the tanh.
    pub product_scale: f32,
    quad_count: u32,
}

/// The rows of a layer. Each new state must lie between -1 and 1.
#[derive(Clone, Debug)]
pub struct FixedLayer {
    /// The factor on the tanh.
    pub(super) gain: f32,
    rows: Vec<FixedRow>,
    quads: Vec<FixedQuad>,
}

impl FixedLayer {
    /// Quantises `rows`, each with its entries of a column and a weight.
    pub fn new(gain: f32, rows: impl Iterator<Item = (RowTerms, Vec<(u16, f32)>)>) -> Self {
        let mut quads = Vec::new();
        let quantize_row = |(terms, entries): (RowTerms, Vec<(u16, f32)>)| {
            // The magnitudes of the rounded weights sum to at most 1, so that no product overflows.
            let total =
                entries.iter().fold(f32::MIN_POSITIVE, |total, entry| total + entry.1.abs());
            let unit = total / (FIXED_ONE - entries.len() as f32 / 2.0).max(FIXED_ONE / 2.0);
            quads.extend(entries.chunks(4).map(|entries| {
                let entries: [_; 4] =
                    std::array::from_fn(|index| entries.get(index).copied().unwrap_or_default());
                FixedQuad {
                    columns: entries.map(|entry| entry.0),
                    weights: entries.map(|entry| [(entry.1 / unit).round() as i16; 2]),
                }
            }));
            FixedRow {
                terms,
                product_scale: terms.scale * unit * 32768.0 / FIXED_ONE,
                quad_count: entries.len().div_ceil(4) as u32,
            }
        };
        Self { gain, rows: rows.map(quantize_row).collect(), quads }
    }

    #[inline(always)]
    pub(super) fn iter_rows(&self) -> impl Iterator<Item = (&FixedRow, &[FixedQuad])> {
        let mut rest = &self.quads[..];
        self.rows
            .iter()
            .map(move |row| (row, rest.split_off(..row.quad_count as usize).unwrap_or_default()))
    }
}
