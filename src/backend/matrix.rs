//! Weight matrices, stored in the order in which the kernels read them.

use ndarray::{ArrayView2, ArrayViewMut2};

use super::{Aligned, LANES, Lanes, collect_aligned};

const WHOLE_ROWS: &str = "a table holds whole rows";

/// A slice as a matrix with rows of `width`.
pub fn as_table(values: &[f32], width: usize) -> ArrayView2<'_, f32> {
    ArrayView2::from_shape((values.len() / width, width), values).expect(WHOLE_ROWS)
}

/// See [`as_table`].
pub fn as_table_mut(values: &mut [f32], width: usize) -> ArrayViewMut2<'_, f32> {
    ArrayViewMut2::from_shape((values.len() / width, width), values).expect(WHOLE_ROWS)
}

/// A linear layer, cut into panels of [`LANES`] outputs.
#[derive(Clone, Debug)]
pub struct LinearLayer {
    pub(super) inputs: usize,
    pub(super) outputs: usize,
    /// For each panel, its biases and then its weights for each input.
    panels: Aligned<Lanes>,
}

impl LinearLayer {
    /// A layer with one output for each bias, and `weight(output, input)` between them.
    pub fn new(inputs: usize, bias: &[f32], weight: impl Fn(usize, usize) -> f32) -> Self {
        let outputs = bias.len();
        let row = |first: usize, row: usize| -> Lanes {
            std::array::from_fn(|lane| match (first + lane, row) {
                (output, _) if output >= outputs => 0.0,
                (output, 0) => bias[output],
                (output, row) => weight(output, row - 1),
            })
        };
        let panel = |first| (0..=inputs).map(move |index| row(first, index));
        Self {
            inputs,
            outputs,
            panels: collect_aligned((0..outputs).step_by(LANES).flat_map(panel)),
        }
    }

    /// Each panel's first output, biases and weights.
    #[inline(always)]
    pub(super) fn iter_panels(&self) -> impl Iterator<Item = (usize, &Lanes, &[Lanes])> {
        let panels = self.panels.chunks_exact(self.inputs + 1).enumerate();
        panels.map(|(index, panel)| (index * LANES, &panel[0], &panel[1..]))
    }
}

/// One non-zero element in a row of a [`SparseMatrix`].
#[derive(Clone, Copy, Debug)]
pub struct SparseEntry {
    /// The column.
    pub column: u32,
    /// The index of its weight: see [`SparseMatrix::set_weights`].
    pub weight_index: u32,
}

/// Four entries of one row. Rows are padded with zero weights to whole quads.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(32))]
pub(super) struct Quad {
    pub columns: [u32; 4],
    pub weights: [f32; 4],
}

/// A matrix in compressed sparse rows. Every stored column is below `columns`, so the SIMD kernels
/// check the input's length once, not at every entry.
#[derive(Clone, Debug)]
pub struct SparseMatrix {
    columns: usize,
    quads: Vec<Quad>,
    quads_per_row: Vec<u32>,
    weight_indices: Vec<u32>,
}

pub(super) fn iter_entries(row: &[Quad]) -> impl Iterator<Item = (usize, f32)> {
    row.iter()
        .flat_map(|quad| quad.columns.map(|column| column as usize).into_iter().zip(quad.weights))
}

const PADDING: u32 = u32::MAX;

impl SparseMatrix {
    /// A matrix with the given entries in each row, and all weights zero.
    pub fn new(columns: usize, rows: &[Vec<SparseEntry>]) -> Self {
        let (mut quads, mut weight_indices) = (Vec::new(), Vec::new());
        for entries in rows.iter().flat_map(|row| row.chunks(4)) {
            assert!(entries.iter().all(|entry| (entry.column as usize) < columns));
            let padding = SparseEntry { column: entries[0].column, weight_index: PADDING };
            let entries: [SparseEntry; 4] =
                std::array::from_fn(|i| *entries.get(i).unwrap_or(&padding));
            quads.push(Quad { columns: entries.map(|entry| entry.column), weights: [0.0; 4] });
            weight_indices.extend(entries.map(|entry| entry.weight_index));
        }
        let quads_per_row = rows.iter().map(|row| row.len().div_ceil(4) as u32).collect();
        Self { columns, quads, quads_per_row, weight_indices }
    }

    /// Gives each entry the weight at its id.
    pub fn set_weights(&mut self, weights: &[f32]) {
        for (quad, weight_indices) in
            self.quads.iter_mut().zip(self.weight_indices.as_chunks::<4>().0)
        {
            quad.weights = weight_indices
                .map(|weight_index| weights.get(weight_index as usize).copied().unwrap_or(0.0));
        }
    }

    /// The same entries with rows and columns exchanged, and all weights zero.
    pub fn to_transposed(&self) -> Self {
        let mut rows = vec![Vec::new(); self.columns];
        let mut weight_indices = self.iter_weight_indices();
        for (row, quads) in self.iter_rows(self.columns).enumerate() {
            for column in quads.iter().flat_map(|quad| quad.columns) {
                if let Some(weight_index) = weight_indices.next().flatten() {
                    rows[column as usize].push(SparseEntry {
                        column: row as u32,
                        weight_index: weight_index as u32,
                    });
                }
            }
        }
        Self::new(self.quads_per_row.len(), &rows)
    }

    /// Iterates over the rows, each with its columns and weights. Padding has the weight 0.
    pub fn iter_row_entries(&self) -> impl Iterator<Item = impl Iterator<Item = (usize, f32)>> {
        self.iter_rows(self.columns).map(iter_entries)
    }

    /// Iterates over the weight index of each stored element, with `None` for padding.
    pub fn iter_weight_indices(&self) -> impl ExactSizeIterator<Item = Option<usize>> {
        self.weight_indices
            .iter()
            .map(|&weight_index| (weight_index != PADDING).then_some(weight_index as usize))
    }

    /// The quads of each row, after checking that all their columns are below `input_length`.
    #[inline(always)]
    pub(super) fn iter_rows(&self, input_length: usize) -> impl Iterator<Item = &[Quad]> {
        assert!(self.columns <= input_length);
        let mut rest = &self.quads[..];
        self.quads_per_row.iter().map(move |&count| {
            let row;
            (row, rest) = rest.split_at(count as usize);
            row
        })
    }
}
