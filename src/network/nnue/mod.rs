//! `nnue`: an efficiently updatable neural network, with Bearfly's inputs or with Stockfish's.
//!
//! A sparse feature transformer gives one accumulator for each side, and a [`LayerStack`] maps the
//! two to a score. Both architectures share that code, and differ in their [`FeatureSet`].

mod accumulator;
mod features;
mod layer_stack;
mod release_file;
mod stockfish;
mod stockfish_file;
mod threats;

pub use accumulator::AccumulatorCache;
use anyhow::{Result, ensure};
pub use features::{
    EncodedBoard, FeatureList, FeatureSet, KING_PIECE_SQUARE_COUNT, PIECE_SQUARE_COUNT,
    get_bit_planes,
};
pub use layer_stack::*;
pub(super) use release_file::{SIGNATURE_TENSOR, convert_archive};
use shakmaty::{Board, Color};
use stockfish::StockfishTransformer;
pub(super) use stockfish_file::is_stockfish_file;

use crate::backend::{Aligned, Backend, BytePair, WIDTH_ALIGNMENT, collect_aligned};
use crate::platform::HugePageBuffer;

/// The largest supported accumulator length.
pub const MAX_WIDTH: usize = 4096;
/// Units of [`LayerOutputs::output`] in one centipawn, with [`FeatureSet::Threats`].
pub const OUTPUT_PER_CENTIPAWN: i32 = 32;

/// An upper bound on the active features of one perspective in a position with legal material:
/// 32 pieces, 96 threats by the initial officers, and 128 threats and pairs due to pawns or to the
/// pieces that they promote to.
const MAX_ACTIVE_FEATURES: usize = 256;
/// The largest magnitude of a feature weight or a feature bias.
pub const MAX_FEATURE_WEIGHT: i8 = 127;
const _: () = assert!((MAX_ACTIVE_FEATURES + 1) * MAX_FEATURE_WEIGHT as usize <= i16::MAX as usize);

/// The weights of a feature transformer, `[feature][width]`.
#[derive(Debug)]
enum Transformer {
    Threats(HugePageBuffer<BytePair>),
    HalfKa(StockfishTransformer),
}

/// A network whose accumulators and sums cannot overflow in any legal position.
#[derive(Debug)]
pub struct Nnue {
    transformer: Transformer,
    biases: Aligned<i16>,
    stacks: Vec<LayerStack>,
}

impl Nnue {
    /// Builds a network with [`FeatureSet::Threats`] from `weights[feature][width]`.
    pub fn new(weights: &[i8], biases: &[i16], stacks: Vec<LayerStack>) -> Result<Self> {
        let width = biases.len();
        check_width(width)?;
        let min_weight = weights.iter().copied().fold(0, i8::min);
        let max_bias = biases.iter().map(|bias| bias.unsigned_abs()).fold(0, u16::max);
        ensure!(
            min_weight >= -MAX_FEATURE_WEIGHT && max_bias <= MAX_FEATURE_WEIGHT as u16,
            "a feature weight or bias beyond ±{MAX_FEATURE_WEIGHT} could overflow the accumulator"
        );
        let mut pairs = HugePageBuffer::new(weights.len() / 2)?;
        for (row, pairs) in weights.chunks(width).zip(pairs.chunks_mut(width / 2)) {
            BytePair::pack_row(row, pairs);
        }
        let biases = collect_aligned(biases.iter().copied());
        Ok(Self { transformer: Transformer::Threats(pairs), biases, stacks })
    }

    /// Returns the length of one accumulator.
    #[inline(always)]
    pub fn get_width(&self) -> usize {
        self.biases.len()
    }

    /// Returns the inputs of the feature transformer.
    #[inline(always)]
    pub fn get_feature_set(&self) -> FeatureSet {
        match self.transformer {
            Transformer::Threats(_) => FeatureSet::Threats,
            Transformer::HalfKa(_) => FeatureSet::HalfKa,
        }
    }

    /// Returns the arguments of [`Self::new`]. It fails for a Stockfish network.
    pub fn get_tensors(&self) -> Result<(Vec<i8>, &[i16], &[LayerStack])> {
        let Transformer::Threats(pairs) = &self.transformer else {
            anyhow::bail!("a Stockfish network can be a --teacher, but cannot be trained or saved");
        };
        let weights = pairs.chunks(self.get_width() / 2).flat_map(BytePair::unpack_row).collect();
        Ok((weights, &self.biases, &self.stacks))
    }

    pub(super) fn describe_architecture(&self) -> Vec<(&'static str, String)> {
        let (width, feature_count) = (self.get_width(), self.get_feature_set().get_feature_count());
        let (inputs, psqt_columns, first_activation_count) = match self.transformer {
            Transformer::Threats(_) => {
                ("pieces in 16 king buckets, threats and pawn pairs; 8-bit weights", 0, 32)
            }
            Transformer::HalfKa(_) => (
                "Stockfish's HalfKAv2_hm, with piece-square values; 16-bit weights",
                STACK_COUNT,
                30,
            ),
        };
        let stack_size =
            (width + 1) * FIRST_LAYER_SIZE + (first_activation_count + 2) * SECOND_LAYER_SIZE + 1;
        let parameter_count =
            feature_count * (width + psqt_columns) + width + STACK_COUNT * stack_size;
        let layers =
            format!("{FIRST_LAYER_SIZE}-{SECOND_LAYER_SIZE}-1, {STACK_COUNT} layer stacks");
        vec![
            ("architecture", format!("({feature_count}-{width})x2-{layers}")),
            ("inputs", inputs.into()),
            ("parameters", parameter_count.to_string()),
        ]
    }

    /// Sets `sum` to `start` plus the rows of `added` minus those of `removed`, for one `side`.
    #[inline(always)]
    fn apply_changes<B: Backend>(
        &self,
        backend: B,
        start: &[i16],
        [added, removed]: &[FeatureList; 2],
        side: usize,
        sum: &mut [i16],
    ) {
        let rows = [added.get_indices(side), removed.get_indices(side)];
        match &self.transformer {
            Transformer::Threats(weights) => backend.sum_byte_rows(start, weights, rows, sum),
            Transformer::HalfKa(transformer) => {
                backend.sum_integer_rows(start, &transformer.weights, rows, sum);
            }
        }
    }

    /// Converts the layer stack's `output` for `board` to centipawns. `features` is scratch space.
    #[inline(always)]
    fn convert_output(
        &self,
        output: i32,
        (board, encoded): (&Board, &EncodedBoard),
        side_to_move: Color,
        features: &mut FeatureList,
    ) -> NnueOutput {
        match &self.transformer {
            Transformer::Threats(_) => {
                NnueOutput { centipawns: output / OUTPUT_PER_CENTIPAWN, parts: None }
            }
            Transformer::HalfKa(transformer) => {
                let perspectives = FeatureSet::HalfKa.get_perspectives(board);
                encoded.list_features(
                    &EncodedBoard::EMPTY,
                    FeatureSet::HalfKa,
                    perspectives,
                    features,
                );
                transformer.convert_output(output, board, side_to_move, features)
            }
        }
    }
}

/// Checks that the kernels support accumulators of length `width`.
pub fn check_width(width: usize) -> Result<()> {
    ensure!(
        (1..=MAX_WIDTH).contains(&width) && width.is_multiple_of(WIDTH_ALIGNMENT),
        "width {width} is not a multiple of {WIDTH_ALIGNMENT} between {WIDTH_ALIGNMENT} and {MAX_WIDTH}"
    );
    Ok(())
}

#[cfg(test)]
mod tests;
