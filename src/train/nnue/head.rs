//! The layer stacks in training: their parameters, the loss and the backward pass.
//!
//! The forward pass is the engine's integer one. Gradients pass straight through its rounding.

use std::iter::zip;
use std::ops::Range;

use anyhow::Result;
use rand::Rng;
use rand_distr::{Distribution, StandardNormal};

use crate::backend::{Aligned, Backend, MAX_ACTIVATION, ScaledRow, collect_aligned};
use crate::network::nnue::{
    FIRST_LAYER_SIZE, LayerOutputs, LayerStack, OUTPUT_PER_CENTIPAWN, OUTPUT_SCALE,
    SECOND_LAYER_SIZE, SQUARE_SHIFT, SUM_SCALE, WEIGHT_SCALE, apply_clipped_relu,
};
use crate::train::learner::add_scaled;

/// The integer for 1.0 in an activation.
pub const ACTIVATION_SCALE: f32 = MAX_ACTIVATION as f32;
/// The centipawns for an output of 1.0.
const CENTIPAWNS_PER_OUTPUT: f32 = (OUTPUT_SCALE / OUTPUT_PER_CENTIPAWN) as f32;
/// The slope of [`squash_output`] at infinity, which keeps decisive scores ordered.
const LINEAR_SLOPE: f32 = 0.02;
/// The integer for 1.0 in each tensor of a stack: three weight matrices, then three bias vectors.
const TENSOR_SCALES: [f32; 6] = {
    let (weight, sum, output) = (WEIGHT_SCALE as f32, SUM_SCALE as f32, OUTPUT_SCALE as f32);
    [weight, weight, output / ACTIVATION_SCALE, sum, sum, output]
};
/// The largest magnitude of a bias, which is far below an overflow.
const BIAS_LIMIT: f32 = 1000.0;

/// The offsets of one stack's six tensors in a flat array of parameters.
#[derive(Clone, Copy)]
pub struct StackLayout([usize; 7]);

impl StackLayout {
    pub fn new(width: usize) -> Self {
        let (first, second) = (FIRST_LAYER_SIZE, SECOND_LAYER_SIZE);
        let mut offsets = [0; 7];
        for (index, length) in
            [first * width, second * second, second, first, second, 1].into_iter().enumerate()
        {
            offsets[index + 1] = offsets[index] + length;
        }
        Self(offsets)
    }

    /// Returns the parameter count of a stack.
    pub fn get_length(self) -> usize {
        self.0[6]
    }

    #[inline(always)]
    fn get_range(self, tensor: usize) -> Range<usize> {
        self.0[tensor]..self.0[tensor + 1]
    }

    /// Returns each tensor's range, with the largest magnitude that its integer type holds.
    pub fn get_limits(self) -> [(Range<usize>, f32); 6] {
        std::array::from_fn(|tensor| {
            let limit = if tensor < 3 { 127.0 / TENSOR_SCALES[tensor] } else { BIAS_LIMIT };
            (self.get_range(tensor), limit)
        })
    }

    /// Draws the initial parameters of a stack. The biases start the clipped ReLUs unsaturated.
    pub fn draw_parameters(self, rng: &mut impl Rng) -> Vec<f32> {
        let width = self.get_range(0).len() / FIRST_LAYER_SIZE;
        let mut parameters = vec![0.0; self.get_length()];
        for (tensor, fan_in) in
            [width, SECOND_LAYER_SIZE, SECOND_LAYER_SIZE].into_iter().enumerate()
        {
            fill_normal(
                &mut parameters[self.get_range(tensor)],
                (fan_in as f32).sqrt().recip(),
                rng,
            );
        }
        // The last unit of the first layer is also a term of the output, so its bias stays 0.
        parameters[self.get_range(3)][..FIRST_LAYER_SIZE - 1].fill(0.2);
        parameters[self.get_range(4)].fill(0.3);
        parameters
    }

    /// Rounds `parameters` to the engine's integers.
    pub fn quantize_stack(self, parameters: &[f32]) -> Result<LayerStack> {
        let round = |tensor: usize| {
            parameters[self.get_range(tensor)]
                .iter()
                .map(move |value| (value * TENSOR_SCALES[tensor]).round_ties_even())
        };
        let weights: [Vec<i8>; 3] =
            [0, 1, 2].map(|tensor| round(tensor).map(|value| value as i8).collect());
        let biases: [Vec<i32>; 3] =
            [3, 4, 5].map(|tensor| round(tensor).map(|value| value as i32).collect());
        LayerStack::new(weights.each_ref().map(Vec::as_slice), biases.each_ref().map(Vec::as_slice))
    }
}

/// The inverse of [`StackLayout::quantize_stack`].
pub fn dequantize_stack(stack: &LayerStack) -> Aligned<f32> {
    let (weights, biases) = stack.get_tensors();
    let weights = weights.map(|tensor| tensor.into_iter().map(i32::from).collect::<Vec<_>>());
    let tensors = weights.iter().map(Vec::as_slice).chain(biases);
    collect_aligned(
        zip(tensors, TENSOR_SCALES)
            .flat_map(|(tensor, scale)| tensor.iter().map(move |&value| value as f32 / scale)),
    )
}

/// Fills `values` from a normal distribution with mean 0.
pub fn fill_normal(values: &mut [f32], standard_deviation: f32, rng: &mut impl Rng) {
    values.fill_with(|| standard_deviation * Distribution::<f32>::sample(&StandardNormal, rng));
}

/// Compresses large outputs, and returns the result with its derivative.
#[inline(always)]
fn squash_output(output: f32) -> (f32, f32) {
    let factor = (1.0 + output * output).sqrt().recip();
    (output * (factor + LINEAR_SLOPE), factor.powi(3) + LINEAR_SLOPE)
}

/// Returns the squared error of the squashed `output`, and its derivative by the float output.
#[inline(always)]
pub fn compute_loss(output: i32, target_centipawns: f32) -> (f32, f32) {
    let (prediction, derivative) = squash_output(output as f32 / OUTPUT_SCALE as f32);
    let error = prediction - squash_output(target_centipawns / CENTIPAWNS_PER_OUTPUT).0;
    (error * error, 2.0 * error * derivative)
}

/// One stack's parameters with their gradients.
pub struct StackBackward<'a> {
    pub layout: StackLayout,
    pub parameters: &'a [f32],
    pub gradients: &'a mut [f32],
}

impl StackBackward<'_> {
    /// Accumulates the parameter gradients of one sample. It sets `input_gradients` to
    /// `penalty_gradients` plus the gradient of the loss by the first layer's `inputs`.
    #[inline(always)]
    pub fn backpropagate_stack<B: Backend>(
        &mut self,
        backend: B,
        (inputs, outputs): (&[f32], &LayerOutputs),
        output_gradient: f32,
        penalty_gradients: &[f32],
        input_gradients: &mut [f32],
    ) {
        const SQUARE_SCALE: f32 =
            (SUM_SCALE * SUM_SCALE) as f32 / (1 << SQUARE_SHIFT) as f32 / ACTIVATION_SCALE;
        let is_unclipped = |sum: i32| f32::from((1..SUM_SCALE).contains(&sum));
        let to_float = |activation: i32| activation as f32 * ACTIVATION_SCALE.recip();

        let activations = outputs.second_sums.map(|sum| to_float(apply_clipped_relu(sum)));
        let (zeros, mut gradients) = ([0.0; SECOND_LAYER_SIZE], [0.0; SECOND_LAYER_SIZE]);
        self.backpropagate_layer(
            backend,
            2,
            &activations,
            [output_gradient],
            &zeros,
            &mut gradients,
        );

        let second_gradients: [f32; SECOND_LAYER_SIZE] =
            std::array::from_fn(|unit| gradients[unit] * is_unclipped(outputs.second_sums[unit]));
        let activations = outputs.first_activations.map(|activation| to_float(activation.into()));
        self.backpropagate_layer(
            backend,
            1,
            &activations,
            second_gradients,
            &zeros,
            &mut gradients,
        );

        let mut first_gradients: [f32; FIRST_LAYER_SIZE] = std::array::from_fn(|unit| {
            let sum = outputs.first_sums[unit];
            let square_derivative = 2.0 * SQUARE_SCALE / SUM_SCALE as f32 * sum as f32;
            gradients[unit] * square_derivative * is_unclipped(sum.abs())
                + gradients[FIRST_LAYER_SIZE + unit] * is_unclipped(sum)
        });
        first_gradients[FIRST_LAYER_SIZE - 1] += output_gradient;
        self.backpropagate_layer(
            backend,
            0,
            inputs,
            first_gradients,
            penalty_gradients,
            input_gradients,
        );
    }

    /// The backward pass of one linear layer, which skips the units with a zero gradient.
    #[inline(always)]
    fn backpropagate_layer<B: Backend, const N: usize>(
        &mut self,
        backend: B,
        layer: usize,
        inputs: &[f32],
        sum_gradients: [f32; N],
        initial_gradients: &[f32],
        input_gradients: &mut [f32],
    ) {
        let (mut rows, mut row_count) = ([ScaledRow { row: 0, scale: 0.0 }; N], 0);
        for (row, scale) in zip(0.., sum_gradients) {
            rows[row_count] = ScaledRow { row, scale };
            row_count += usize::from(scale != 0.0);
        }
        let (weights, rows) = (self.layout.get_range(layer), &rows[..row_count]);
        add_scaled(&mut self.gradients[self.layout.get_range(3 + layer)], 1.0, &sum_gradients);
        backend.scatter_add_rows(inputs, rows, &mut self.gradients[weights.clone()]);
        backend.sum_rows(initial_gradients, &self.parameters[weights], rows, input_gradients);
    }
}
