//! The feature transformer's rows in training, in the order in which they are updated.
//!
//! Rows form groups of 16. Each of the first 768 groups holds one piece and square in all king
//! buckets, whose weights are the sum of their own and of one shared row (a factoriser).

use itertools::izip;

use super::head::ACTIVATION_SCALE;
use crate::backend::BytePair;
use crate::network::nnue::{FeatureSet, KING_PIECE_SQUARE_COUNT, PIECE_SQUARE_COUNT};

pub const GROUP_SIZE: usize = KING_PIECE_SQUARE_COUNT / PIECE_SQUARE_COUNT;
pub const FEATURE_COUNT: usize = FeatureSet::Threats.get_feature_count();
/// The bias is the row of a feature that is always active.
pub const BIAS_ROW: usize = FEATURE_COUNT;
pub const ROW_COUNT: usize = FEATURE_COUNT + 1;

/// Returns the row that holds the weights of `feature`.
#[inline(always)]
pub fn get_row_index(feature: u16) -> u16 {
    const PIECE_SQUARES: u16 = PIECE_SQUARE_COUNT as u16;
    let piece_row = feature % PIECE_SQUARES * GROUP_SIZE as u16 + feature / PIECE_SQUARES;
    if usize::from(feature) < KING_PIECE_SQUARE_COUNT { piece_row } else { feature }
}

/// Rounds `value` to the nearest integer in `-127..=127`, in a form that vectorises.
#[inline(always)]
pub fn round_to_byte(value: f32) -> i8 {
    /// Adding 1.5 × 2²³ moves the integer part to the low bits of the mantissa.
    const ROUNDING_OFFSET: f32 = 12_582_912.0;
    (value.clamp(-127.0, 127.0) + ROUNDING_OFFSET).to_bits() as i8
}

/// Rounds the sum of `row` and `shared_row` to the engine's bytes.
#[inline(always)]
pub fn quantize_row(row: &[f32], shared_row: &[f32], quantized: &mut [BytePair]) {
    let ((low, high), (shared_low, shared_high)) =
        (row.split_at(quantized.len()), shared_row.split_at(quantized.len()));
    let round = |weight: f32| round_to_byte(weight * ACTIVATION_SCALE);
    for (pair, low, high, shared_low, shared_high) in
        izip!(quantized, low, high, shared_low, shared_high)
    {
        *pair = BytePair::new(round(low + shared_low), round(high + shared_high));
    }
}
