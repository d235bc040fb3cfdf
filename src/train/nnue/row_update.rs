//! The optimiser step of the feature transformer, fused with the summation of its gradient.

use std::iter::zip;

use super::table::{GROUP_SIZE, quantize_row};
use super::worker::Worker;
use crate::backend::{Aligned, Backend, BytePair, allocate_zeros};
use crate::train::learner::add_rows;
use crate::train::optimizer::Update;

/// The number of 8-bit gradients whose sum fits in 16 bits.
const MAX_SUMMED_VIEWS: usize = 256;

/// The weights, first moments and second moments of one group of rows.
pub struct RowGroup<'a> {
    pub index: usize,
    pub rows: [&'a mut [f32]; 3],
    pub shared_row: Option<[&'a mut [f32]; 3]>,
    pub quantized: &'a mut [BytePair],
}

/// One thread's scratch space. `Update::apply` leaves the gradients zero.
pub struct RowBuffers {
    gradients: Aligned<f32>,
    shared_gradients: Aligned<f32>,
    views: Vec<u16>,
    zero_sums: Aligned<i16>,
    sums: Aligned<i16>,
}

impl RowBuffers {
    pub fn new(width: usize) -> Self {
        let (gradients, shared_gradients) =
            (allocate_zeros(GROUP_SIZE * width), allocate_zeros(width));
        Self {
            gradients,
            shared_gradients,
            views: Vec::new(),
            zero_sums: allocate_zeros(width),
            sums: allocate_zeros(width),
        }
    }
}

/// The inputs of one step.
pub struct RowUpdater<'a> {
    pub update: Update,
    pub shared_update: Update,
    /// The gradient that 1 in `view_gradients` represents.
    pub gradient_unit: f32,
    pub view_gradients: &'a [BytePair],
    pub workers: &'a [Worker],
}

impl RowUpdater<'_> {
    /// Sums the gradients of `group`, applies AdamW, and quantises the new weights.
    #[inline(always)]
    pub fn update_group<B: Backend>(&self, backend: B, group: RowGroup, buffers: &mut RowBuffers) {
        let RowGroup {
            index,
            rows: [weights, first_moments, second_moments],
            shared_row,
            quantized,
        } = group;
        let RowBuffers { gradients, shared_gradients, views, zero_sums, sums } = buffers;
        let (width, gradients) = (sums.len(), &mut gradients[..weights.len()]);
        for (row, gradients) in zip(index * GROUP_SIZE.., gradients.chunks_mut(width)) {
            views.clear();
            self.workers.iter().for_each(|worker| views.extend_from_slice(worker.get_views(row)));
            for views in views.chunks(MAX_SUMMED_VIEWS) {
                backend.sum_byte_rows(zero_sums, self.view_gradients, [views, &[]], sums);
                for (gradient, &sum) in zip(&mut *gradients, &**sums) {
                    *gradient += self.gradient_unit * f32::from(sum);
                }
            }
        }
        let shared_weights = match shared_row {
            Some([weights, first_moments, second_moments]) => {
                add_rows(shared_gradients, gradients);
                self.shared_update.apply_update([
                    weights,
                    shared_gradients,
                    first_moments,
                    second_moments,
                ]);
                weights
            }
            None => &shared_gradients[..],
        };
        self.update.apply_update([weights, gradients, first_moments, second_moments]);
        for (row, quantized) in zip(weights.chunks(width), quantized.chunks_mut(width / 2)) {
            quantize_row(row, shared_weights, quantized);
        }
    }
}
