//! 8-bit weights, in the layouts that the NNUE kernels read.

use std::iter::zip;

use super::{Aligned, collect_aligned};

/// The upper bound of the clipped ReLU, which represents 1.0.
pub const MAX_ACTIVATION: i16 = 127;

/// The length of an accumulator or of a row of [`BytePair`]s, in bytes, is a multiple of this.
pub const WIDTH_ALIGNMENT: usize = 128;

/// Columns `j` and `j + width / 2` of a row of `i8` values, stored as `low + 128 + 256 * high`.
///
/// The offset prevents a borrow from the high byte. A kernel can therefore sum whole words and
/// their high bytes, and recover the sum of the low bytes at the end, with no widening per row.
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub struct BytePair(i16);

impl BytePair {
    /// Packs two columns.
    #[inline(always)]
    pub fn new(low: i8, high: i8) -> Self {
        Self(i16::from(low) + 128 + 256 * i16::from(high))
    }

    /// Returns `[low, high]`.
    #[inline(always)]
    pub fn unpack_pair(self) -> [i8; 2] {
        [((self.0 & 255) - 128) as i8, (self.0 >> 8) as i8]
    }

    /// Iterates over the columns of a packed row.
    pub fn unpack_row(pairs: &[Self]) -> impl Iterator<Item = i8> {
        [0, 1]
            .into_iter()
            .flat_map(move |half| pairs.iter().map(move |pair| pair.unpack_pair()[half]))
    }

    /// Packs a row of `2 * pairs.len()` columns into `pairs`.
    #[inline(always)]
    pub fn pack_row(row: &[i8], pairs: &mut [Self]) {
        let (low_half, high_half) = row.split_at(pairs.len());
        for (pair, (&low, &high)) in zip(pairs, zip(low_half, high_half)) {
            *pair = Self::new(low, high);
        }
    }
}

/// A linear layer with `N` outputs, `i8` weights and `i32` biases.
#[derive(Clone, Debug)]
pub struct QuantizedLayer<const N: usize> {
    /// One bias for each output.
    pub biases: [i32; N],
    /// `[input / 4][output][input % 4]`, the operand order of 4-byte dot product instructions.
    pub(super) blocks: Aligned<[[i8; 4]; N]>,
}

impl<const N: usize> QuantizedLayer<N> {
    /// Builds a layer from `weights[output][input]`. The input count is a multiple of 4.
    pub fn new(weights: &[i8], biases: [i32; N]) -> Self {
        let (groups, block_count) = (weights.as_chunks().0, weights.len() / N / 4);
        let get_block = |block| std::array::from_fn(|output| groups[output * block_count + block]);
        Self { biases, blocks: collect_aligned((0..block_count).map(get_block)) }
    }

    /// Iterates over the weights in `[output][input]` order.
    pub fn iter_weights(&self) -> impl Iterator<Item = i8> {
        (0..N).flat_map(|output| self.blocks.iter().flat_map(move |block| block[output]))
    }
}
