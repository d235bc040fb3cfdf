//! One thread's share of a batch: the forward pass, and the backward pass to the accumulators.

use std::iter::zip;

use itertools::izip;

use super::head::{ACTIVATION_SCALE, StackBackward, StackLayout, compute_loss};
use super::table::{BIAS_ROW, ROW_COUNT, get_row_index, round_to_byte};
use crate::backend::{Aligned, Backend, BytePair, MAX_ACTIVATION, allocate_zeros};
use crate::data::Sample;
use crate::network::nnue::{
    EncodedBoard, FeatureList, FeatureSet, LayerStack, STACK_COUNT, get_stack_index,
};
use crate::network::value_to_centipawns;

/// The loss gains this times `sqrt(sum + 0.01)` for each block of four first-layer inputs, because
/// inference skips the blocks that are all zero.
pub const SPARSITY_PENALTY: f32 = 2e-5;
/// Its multiples modulo 1 are evenly spread, which makes them a dither for stochastic rounding.
const GOLDEN_RATIO: f32 = 0.618_034;

/// The network as one step sees it.
#[derive(Clone, Copy)]
pub struct Snapshot<'a> {
    /// The quantised rows, `[ROW_COUNT][width / 2]`.
    pub rows: &'a [BytePair],
    pub stacks: &'a [LayerStack],
    /// The parameters that `stacks` are rounded from.
    pub stack_parameters: &'a [Aligned<f32>],
    /// Multiplies an accumulator's gradient before it is rounded to 8 bits.
    pub gradient_scale: f32,
}

/// The results and buffers of one thread. A view is one perspective of one sample.
pub struct Worker {
    width: usize,
    pub loss_sum: f64,
    /// The sum of the squared gradients of all accumulator units, before scaling.
    pub squared_gradient_sum: f64,
    pub stack_gradients: Vec<Aligned<f32>>,
    /// The active rows of all views, concatenated, and the end of each view's.
    active_rows: Vec<u16>,
    view_ends: Vec<usize>,
    /// The transpose: the views in which each row is active, and the start of each row's.
    views_by_row: Vec<u16>,
    row_starts: Vec<u32>,
}

impl Worker {
    pub fn new(width: usize) -> Self {
        Self {
            width,
            loss_sum: 0.0,
            squared_gradient_sum: 0.0,
            stack_gradients: vec![
                allocate_zeros(StackLayout::new(width).get_length());
                STACK_COUNT
            ],
            active_rows: Vec::new(),
            view_ends: Vec::new(),
            views_by_row: Vec::new(),
            row_starts: vec![0; ROW_COUNT + 2],
        }
    }

    /// Returns the indices in the batch of this worker's views in which `row` is active.
    #[inline(always)]
    pub fn get_views(&self, row: usize) -> &[u16] {
        &self.views_by_row[self.row_starts[row] as usize..self.row_starts[row + 1] as usize]
    }

    /// Processes `samples`, whose views start at `first_view` in the batch. It writes one row of
    /// `view_gradients` for each view, and adds to `self.stack_gradients`.
    #[inline(always)]
    pub fn process_samples<B: Backend>(
        &mut self,
        backend: B,
        snapshot: Snapshot,
        (samples, first_view): (&[Sample], usize),
        view_gradients: &mut [BytePair],
    ) {
        self.list_active_rows(backend, samples);
        self.transpose_active_rows(first_view);
        (self.loss_sum, self.squared_gradient_sum) = (0.0, 0.0);
        let (width, layout) = (self.width, StackLayout::new(self.width));
        let [no_bias, mut own, mut opponent] = [width; 3].map(allocate_zeros::<i16>);
        let [mut inputs, mut penalty_gradients, mut input_gradients] =
            [width; 3].map(allocate_zeros::<f32>);
        let mut byte_inputs = allocate_zeros::<i8>(width);
        for (index, sample, gradients) in izip!(0.., samples, view_gradients.chunks_mut(width)) {
            for (view, accumulator) in [(2 * index, &mut own), (2 * index + 1, &mut opponent)] {
                let rows = &self.active_rows[self.view_ends[view]..self.view_ends[view + 1]];
                backend.sum_byte_rows(&no_bias, snapshot.rows, [rows, &[]], accumulator);
            }
            let stack_index = get_stack_index(&sample.to_board());
            let outputs = snapshot.stacks[stack_index].run_forward(
                backend,
                [&own, &opponent],
                &mut byte_inputs,
            );
            let (loss, output_gradient) =
                compute_loss(outputs.output, value_to_centipawns(sample.value));
            self.loss_sum += f64::from(loss);

            convert_inputs(&byte_inputs, &mut inputs, &mut penalty_gradients);
            let (parameters, stack_gradients) =
                (&snapshot.stack_parameters[stack_index], &mut self.stack_gradients[stack_index]);
            StackBackward { layout, parameters, gradients: stack_gradients }.backpropagate_stack(
                backend,
                (&inputs, &outputs),
                output_gradient,
                &penalty_gradients,
                &mut input_gradients,
            );
            let dither = (index as f32 * GOLDEN_RATIO).fract() - 0.5;
            for (accumulator, product_gradients, gradients) in izip!(
                [&own, &opponent],
                input_gradients.chunks(width / 2),
                gradients.chunks_mut(width / 2)
            ) {
                let rounding = (snapshot.gradient_scale, dither);
                self.squared_gradient_sum += f64::from(backpropagate_products(
                    accumulator,
                    product_gradients,
                    rounding,
                    gradients,
                ));
            }
        }
    }

    #[inline(always)]
    fn list_active_rows<B: Backend>(&mut self, backend: B, samples: &[Sample]) {
        let (feature_set, mut features) = (FeatureSet::Threats, FeatureList::default());
        self.active_rows.clear();
        self.view_ends.clear();
        self.view_ends.push(0);
        for sample in samples {
            let board = sample.to_board();
            let (encoded, perspectives) = (
                EncodedBoard::new(backend, feature_set, &board),
                feature_set.get_perspectives(&board),
            );
            encoded.list_features(&EncodedBoard::EMPTY, feature_set, perspectives, &mut features);
            for side in sample.side_to_move.fold_wb([0, 1], [1, 0]) {
                self.active_rows.push(BIAS_ROW as u16);
                self.active_rows.extend_from_slice(features.get_indices(side));
                self.view_ends.push(self.active_rows.len());
            }
        }
        self.active_rows.iter_mut().for_each(|row| *row = get_row_index(*row));
    }

    /// A counting sort of the (view, row) pairs by row.
    fn transpose_active_rows(&mut self, first_view: usize) {
        // Counting at `row + 2` and advancing at `row + 1` leaves each row's start at `row`.
        let starts = &mut self.row_starts[..];
        starts.fill(0);
        self.active_rows.iter().for_each(|&row| starts[usize::from(row) + 2] += 1);
        for row in 1..starts.len() {
            starts[row] += starts[row - 1];
        }
        self.views_by_row.resize(self.active_rows.len(), 0);
        let views_by_row = &mut self.views_by_row[..];
        for (view, &[start, end]) in zip(first_view.., self.view_ends.array_windows()) {
            for &row in &self.active_rows[start..end] {
                let cursor = &mut starts[usize::from(row) + 1];
                views_by_row[*cursor as usize] = view as u16;
                *cursor += 1;
            }
        }
    }
}

/// Converts the first layer's inputs to floats, and computes the sparsity penalty's gradient.
#[inline(always)]
fn convert_inputs(bytes: &[i8], inputs: &mut [f32], penalty_gradients: &mut [f32]) {
    /// The gradient for each possible sum of a block's four bytes.
    static GRADIENTS: std::sync::LazyLock<[f32; 512]> = std::sync::LazyLock::new(|| {
        std::array::from_fn(|sum| {
            0.5 * SPARSITY_PENALTY / (sum as f32 / ACTIVATION_SCALE + 0.01).sqrt()
        })
    });
    zip(inputs, bytes)
        .for_each(|(input, &byte)| *input = f32::from(byte) * ACTIVATION_SCALE.recip());
    let gradient_by_sum = &*GRADIENTS;
    for (gradients, block) in zip(penalty_gradients.as_chunks_mut().0, bytes.as_chunks::<4>().0) {
        let sum: usize = block.iter().map(|&byte| byte as u8 as usize).sum();
        *gradients = [gradient_by_sum[sum % 512]; 4];
    }
}

/// The backward pass of `multiply_clipped_halves`. It multiplies the accumulator's gradients by
/// `scale`, rounds them with `dither`, and returns the sum of their squares before scaling.
#[inline(always)]
fn backpropagate_products(
    accumulator: &[i16],
    product_gradients: &[f32],
    (scale, dither): (f32, f32),
    gradients: &mut [BytePair],
) -> f32 {
    let (low_half, high_half) = accumulator.split_at(gradients.len());
    let mut squared_sum = 0.0f32;
    for (pair, &product_gradient, &low, &high) in
        izip!(gradients, product_gradients, low_half, high_half)
    {
        let compute_gradient = |unit: i16, partner: i16| {
            let factor =
                partner.clamp(0, MAX_ACTIVATION) * i16::from((1..MAX_ACTIVATION).contains(&unit));
            product_gradient * (1.0 / 128.0) * f32::from(factor)
        };
        let (low, high) = (compute_gradient(low, high), compute_gradient(high, low));
        squared_sum = squared_sum.algebraic_add(low * low + high * high);
        *pair = BytePair::new(
            round_to_byte(low * scale + dither),
            round_to_byte(high * scale + dither),
        );
    }
    squared_sum
}
