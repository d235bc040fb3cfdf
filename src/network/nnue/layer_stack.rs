//! The dense layers after the feature transformer: width → 16 → 32 → 1.

use std::iter::zip;

use anyhow::{Result, ensure};
use shakmaty::Board;

use crate::backend::{Backend, MAX_ACTIVATION, QuantizedLayer};

/// Layer stacks in a network. The piece count selects one.
pub const STACK_COUNT: usize = 8;
/// Outputs of the first layer.
pub const FIRST_LAYER_SIZE: usize = 16;
/// Inputs and outputs of the second layer.
pub const SECOND_LAYER_SIZE: usize = 32;
/// The integer for 1.0 in the weights of the first two layers.
pub const WEIGHT_SCALE: i32 = 64;
/// The integer for 1.0 in the sums of the first two layers.
pub const SUM_SCALE: i32 = WEIGHT_SCALE * MAX_ACTIVATION as i32;
/// The integer for 1.0 in the output.
pub const OUTPUT_SCALE: i32 = 9600;
/// The right shift that turns a squared sum into an activation.
pub const SQUARE_SHIFT: u32 = 19;
/// With biases up to this magnitude, no sum overflows 32 bits at any supported width.
const MAX_BIAS: u32 = 1 << 28;

/// Returns the index of the layer stack that evaluates `board`.
#[inline(always)]
pub fn get_stack_index(board: &Board) -> usize {
    (board.occupied().count().saturating_sub(1) / 4).min(STACK_COUNT - 1)
}

/// The three layers for one range of piece counts.
#[derive(Clone, Debug)]
pub struct LayerStack {
    pub(super) first: QuantizedLayer<FIRST_LAYER_SIZE>,
    pub(super) second: QuantizedLayer<SECOND_LAYER_SIZE>,
    pub(super) output: QuantizedLayer<1>,
    output_weights: [i32; SECOND_LAYER_SIZE],
}

/// The result of a forward pass, from the perspective of the side to move.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NnueOutput {
    /// The score.
    pub centipawns: i32,
    /// `[psqt, positional]` in Stockfish's internal units, for a Stockfish network.
    pub parts: Option<[i32; 2]>,
}

/// The intermediate values of a forward pass, which training differentiates.
#[derive(Clone, Copy, Debug)]
pub struct LayerOutputs {
    /// The sums of the first layer.
    pub first_sums: [i32; FIRST_LAYER_SIZE],
    /// The squared clipped ReLU of `first_sums`, followed by their clipped ReLU.
    pub first_activations: [i8; SECOND_LAYER_SIZE],
    /// The sums of the second layer.
    pub second_sums: [i32; SECOND_LAYER_SIZE],
    /// The output, in units of `1 / OUTPUT_SCALE`.
    pub output: i32,
}

impl LayerStack {
    /// Builds a stack from each layer's `[output][input]` weights and its biases.
    pub fn new(weights: [&[i8]; 3], biases: [&[i32]; 3]) -> Result<Self> {
        let max_bias = biases.concat().into_iter().map(i32::unsigned_abs).max().unwrap_or(0);
        ensure!(max_bias <= MAX_BIAS, "a bias of magnitude {max_bias} could overflow 32 bits");
        Ok(Self {
            first: QuantizedLayer::new(weights[0], biases[0].try_into()?),
            second: QuantizedLayer::new(weights[1], biases[1].try_into()?),
            output: QuantizedLayer::new(weights[2], biases[2].try_into()?),
            output_weights: <[i8; SECOND_LAYER_SIZE]>::try_from(weights[2])?.map(i32::from),
        })
    }

    /// Returns the arguments of [`Self::new`].
    pub fn get_tensors(&self) -> ([Vec<i8>; 3], [&[i32]; 3]) {
        let Self { first, second, output, .. } = self;
        let weights = [
            first.iter_weights().collect(),
            second.iter_weights().collect(),
            output.iter_weights().collect(),
        ];
        (weights, [&first.biases, &second.biases, &output.biases])
    }

    /// Runs the forward pass from the accumulators, the side to move's first. It writes the first
    /// layer's inputs to `inputs`, which is as long as one accumulator.
    #[inline(always)]
    pub fn run_forward<B: Backend>(
        &self,
        backend: B,
        accumulators: [&[i16]; 2],
        inputs: &mut [i8],
    ) -> LayerOutputs {
        let (own_inputs, opponent_inputs) = inputs.split_at_mut(inputs.len() / 2);
        backend.multiply_clipped_halves(accumulators[0], own_inputs);
        backend.multiply_clipped_halves(accumulators[1], opponent_inputs);
        let first_sums = backend.apply_sparse_layer(&self.first, inputs);

        let mut first_activations = [0; SECOND_LAYER_SIZE];
        for (unit, sum) in first_sums.into_iter().enumerate() {
            // The square of this bound is the largest that shifts to `MAX_ACTIVATION`.
            let magnitude = sum.abs().min(8191);
            first_activations[unit] = ((magnitude * magnitude) >> SQUARE_SHIFT) as i8;
            first_activations[FIRST_LAYER_SIZE + unit] = apply_clipped_relu(sum) as i8;
        }
        let second_sums = backend.apply_dense_layer(&self.second, &first_activations);

        // The first layer's last unit also connects directly to the output.
        let last_sum = i64::from(first_sums[FIRST_LAYER_SIZE - 1]);
        let mut output = self.output.biases[0]
            + (last_sum * i64::from(OUTPUT_SCALE) / i64::from(SUM_SCALE)) as i32;
        for (sum, weight) in zip(second_sums, self.output_weights) {
            output += weight * apply_clipped_relu(sum);
        }
        LayerOutputs { first_sums, first_activations, second_sums, output }
    }
}

/// Converts a layer's sum to an activation.
#[inline(always)]
pub fn apply_clipped_relu(sum: i32) -> i32 {
    (sum >> WEIGHT_SCALE.ilog2()).clamp(0, MAX_ACTIVATION.into())
}
