//! Quantisation-aware training of `nnue`.
//!
//! The feature transformer's gradient is never stored. Each accumulator's gradient is rounded to
//! 8 bits, and the forward pass's kernel sums those of one row just before AdamW updates the row.

mod head;
mod row_update;
mod table;
mod worker;

use std::iter::{repeat_with, zip};

use anyhow::Result;
use head::{ACTIVATION_SCALE, StackLayout, dequantize_stack, fill_normal};
use itertools::izip;
use rand::Rng;
use rayon::prelude::*;
use row_update::{RowBuffers, RowGroup, RowUpdater};
use table::{BIAS_ROW, GROUP_SIZE, ROW_COUNT, get_row_index, quantize_row};
use worker::{Snapshot, Worker};

use super::learner::{ParameterGroup, Tensors, add_scaled, borrow_tensors};
use super::optimizer::{OptimizerStep, Update};
use super::trainer::{BatchStatistics, Trainer};
use crate::backend::{BytePair, Kernels, allocate_zeros, collect_aligned, dispatch, vectorized};
use crate::data::Sample;
use crate::network::Network;
use crate::network::nnue::{LayerStack, Nnue, PIECE_SQUARE_COUNT, STACK_COUNT, get_stack_index};
use crate::platform::HugePageBuffer;

/// The two views of each sample in a batch have 16-bit indices.
pub const MAX_BATCH_SIZE: u32 = 1 << 15;
/// Accumulator gradients are clipped at this multiple of their root mean square.
const GRADIENT_CLIP_RATIO: f32 = 40.0;
/// The shared rows see all the data, so they learn faster than a king bucket's own.
const SHARED_RATE_SCALE: f32 = 10.0;
/// The same holds for the layer stacks.
const STACK_RATE_SCALE: f32 = 2.0;
/// An estimate of the mean squared accumulator gradient, for the first step.
const INITIAL_MEAN_SQUARE: f32 = 1e-6;

/// The indices of the tensors. One for each layer stack starts at `STACKS`.
const ROWS: usize = 0;
const SHARED_ROWS: usize = 1;
const STACKS: usize = 2;

pub struct NnueTrainer {
    width: usize,
    weights: Tensors,
    first_moments: Tensors,
    second_moments: Tensors,
    /// The mean squared accumulator gradient of the previous step, which sets the rounding scale.
    gradient_mean_square: f32,
    weight_decay: f32,
    quantized_rows: HugePageBuffer<BytePair>,
    stacks: Vec<LayerStack>,
    /// The rounded gradient of each view's accumulator, `[view][width / 2]`.
    view_gradients: HugePageBuffer<BytePair>,
    workers: Vec<Worker>,
    kernels: Kernels,
}

impl NnueTrainer {
    pub fn from_random_weights(
        width: usize,
        weight_decay: f32,
        rng: &mut impl Rng,
    ) -> Result<Self> {
        let mut weights =
            vec![allocate_zeros(ROW_COUNT * width), allocate_zeros(PIECE_SQUARE_COUNT * width)];
        weights[ROWS][BIAS_ROW * width..].fill(0.25);
        fill_normal(&mut weights[SHARED_ROWS], 0.04, rng);
        weights.extend(vec![
            collect_aligned(StackLayout::new(width).draw_parameters(rng));
            STACK_COUNT
        ]);
        Self::new(width, weights, weight_decay)
    }

    pub fn from_network(network: &Nnue, weight_decay: f32) -> Result<Self> {
        let ((mut rows, biases, stacks), width) = (network.get_tensors()?, network.get_width());
        rows.extend(biases.iter().map(|&bias| bias as i8));
        let mut weights =
            vec![allocate_zeros(ROW_COUNT * width), allocate_zeros(PIECE_SQUARE_COUNT * width)];
        for (feature, row) in zip(0.., rows.chunks(width)) {
            let target = &mut weights[ROWS][usize::from(get_row_index(feature)) * width..];
            zip(target, row)
                .for_each(|(weight, &byte)| *weight = f32::from(byte) / ACTIVATION_SCALE);
        }
        weights.extend(stacks.iter().map(dequantize_stack));
        Self::new(width, weights, weight_decay)
    }

    fn new(width: usize, weights: Tensors, weight_decay: f32) -> Result<Self> {
        let moments: Tensors = weights.iter().map(|tensor| allocate_zeros(tensor.len())).collect();
        let mut trainer = Self {
            width,
            weights,
            first_moments: moments.clone(),
            second_moments: moments,
            gradient_mean_square: INITIAL_MEAN_SQUARE,
            weight_decay,
            quantized_rows: HugePageBuffer::new(ROW_COUNT * width / 2)?,
            stacks: Vec::new(),
            view_gradients: HugePageBuffer::new(MAX_BATCH_SIZE as usize * width)?,
            workers: repeat_with(|| Worker::new(width))
                .take(rayon::current_num_threads())
                .collect(),
            kernels: Kernels::select_fastest(),
        };
        trainer.quantize_all_rows();
        trainer.quantize_stacks()?;
        Ok(trainer)
    }

    fn quantize_all_rows(&mut self) {
        let (width, no_shared_row) = (self.width, allocate_zeros(self.width));
        let rows = zip(self.weights[ROWS].chunks(width), self.quantized_rows.chunks_mut(width / 2));
        for (index, (row, quantized)) in rows.enumerate() {
            let shared_row = self.weights[SHARED_ROWS].chunks(width).nth(index / GROUP_SIZE);
            quantize_row(row, shared_row.unwrap_or(&no_shared_row), quantized);
        }
    }

    fn quantize_stacks(&mut self) -> Result<()> {
        let layout = StackLayout::new(self.width);
        let stacks =
            self.weights[STACKS..].par_iter().map(|parameters| layout.quantize_stack(parameters));
        self.stacks = stacks.collect::<Result<_>>()?;
        Ok(())
    }

    fn get_gradient_scale(&self) -> f32 {
        127.0 / (GRADIENT_CLIP_RATIO * self.gradient_mean_square.sqrt())
    }

    fn update_rows(&mut self, step: OptimizerStep) {
        let (width, kernels) = (self.width, self.kernels);
        let updater = RowUpdater {
            update: Update::new(
                ParameterGroup { limit: 1.0, ..ParameterGroup::DECAYED },
                step,
                self.weight_decay,
            ),
            shared_update: Update::new(
                ParameterGroup {
                    limit: 1.0,
                    learning_rate_scale: SHARED_RATE_SCALE,
                    ..ParameterGroup::DECAYED
                },
                step,
                self.weight_decay,
            ),
            gradient_unit: self.get_gradient_scale().recip(),
            view_gradients: &self.view_gradients,
            workers: &self.workers,
        };
        let [
            (weights, shared_weights),
            (first_moments, shared_first_moments),
            (second_moments, shared_second_moments),
        ] = [&mut self.weights, &mut self.first_moments, &mut self.second_moments].map(|tensors| {
            let [rows, shared_rows, ..] = &mut tensors[..] else { unreachable!("see `STACKS`") };
            (rows.chunks_mut(GROUP_SIZE * width), shared_rows.chunks_mut(width))
        });
        let mut shared_rows = izip!(shared_weights, shared_first_moments, shared_second_moments);
        let quantized = self.quantized_rows.chunks_mut(GROUP_SIZE * width / 2);
        let groups: Vec<_> = izip!(0.., izip!(weights, first_moments, second_moments), quantized)
            .map(|(index, rows, quantized)| RowGroup {
                index,
                rows: rows.into(),
                shared_row: shared_rows.next().map(Into::into),
                quantized,
            })
            .collect();
        groups.into_par_iter().with_max_len(32).for_each_init(
            || RowBuffers::new(width),
            |buffers, group| dispatch!(kernels, backend => vectorized!(backend, updater.update_group(backend, group, buffers))),
        );
    }

    fn update_stacks(&mut self, step: OptimizerStep) {
        let (total, others) = self.workers.split_first_mut().expect("there is at least one thread");
        for (stack, gradients) in total.stack_gradients.iter_mut().enumerate() {
            for worker in &mut *others {
                add_scaled(gradients, 1.0, &worker.stack_gradients[stack]);
                worker.stack_gradients[stack].fill(0.0);
            }
            for (range, limit) in StackLayout::new(self.width).get_limits() {
                let [weights, first_moments, second_moments] =
                    [&mut self.weights, &mut self.first_moments, &mut self.second_moments]
                        .map(|tensors| &mut tensors[STACKS + stack][range.clone()]);
                Update::new(
                    ParameterGroup {
                        limit,
                        learning_rate_scale: STACK_RATE_SCALE,
                        ..ParameterGroup::DECAYED
                    },
                    step,
                    self.weight_decay,
                )
                .apply_update([
                    weights,
                    &mut gradients[range],
                    first_moments,
                    second_moments,
                ]);
            }
        }
    }
}

impl Trainer for NnueTrainer {
    fn get_state(&self) -> [Vec<&[f32]>; 3] {
        let mut state =
            [&self.weights, &self.first_moments, &self.second_moments].map(borrow_tensors);
        state[2].push(std::slice::from_ref(&self.gradient_mean_square));
        state
    }

    fn set_state(&mut self, state: [Tensors; 3]) -> Result<()> {
        [self.weights, self.first_moments, self.second_moments] = state;
        self.gradient_mean_square = self.second_moments.remove(self.weights.len())[0];
        self.quantize_all_rows();
        self.quantize_stacks()
    }

    fn compute_gradients(&mut self, samples: &[Sample], indices: &[u32]) -> BatchStatistics {
        let (share_length, kernels) = (indices.len().div_ceil(self.workers.len()), self.kernels);
        let snapshot = Snapshot {
            rows: &self.quantized_rows,
            stacks: &self.stacks,
            stack_parameters: &self.weights[STACKS..],
            gradient_scale: self.get_gradient_scale(),
        };
        let mut shares = zip(
            indices.chunks(share_length),
            self.view_gradients.chunks_mut(share_length * self.width),
        );
        // A worker beyond the last share gets an empty one, which clears its previous results.
        let jobs: Vec<_> = self
            .workers
            .iter_mut()
            .map(|worker| (worker, shares.next().unwrap_or_default()))
            .collect();
        jobs.into_par_iter().enumerate().for_each(|(index, (worker, (indices, gradients)))| {
            let mut batch: Vec<_> = indices.iter().map(|&index| samples[index as usize]).collect();
            // Consecutive samples with one stack keep its weights and gradients in the L1 cache.
            batch.sort_by_cached_key(|sample| get_stack_index(&sample.to_board()));
            let share = (&batch[..], 2 * index * share_length);
            dispatch!(kernels, backend => vectorized!(backend, worker.process_samples(backend, snapshot, share, gradients)));
        });
        BatchStatistics {
            loss_sum: self.workers.iter().map(|worker| worker.loss_sum).sum(),
            gradient_norm: 0.0,
        }
    }

    fn apply_gradients(&mut self, step: OptimizerStep) -> Result<()> {
        self.update_rows(step);
        self.update_stacks(step);
        let squared_sum: f64 = self.workers.iter().map(|worker| worker.squared_gradient_sum).sum();
        self.gradient_mean_square =
            ((squared_sum / (2 * step.samples * self.width) as f64) as f32).max(1e-20);
        self.quantize_stacks()
    }

    fn export_network(&self) -> Result<Network> {
        let (mut weights, pair_count) =
            (Vec::with_capacity(ROW_COUNT * self.width), self.width / 2);
        for feature in 0..ROW_COUNT as u16 {
            let row = &self.quantized_rows[usize::from(get_row_index(feature)) * pair_count..];
            weights.extend(BytePair::unpack_row(&row[..pair_count]));
        }
        let biases: Vec<_> = weights.drain(BIAS_ROW * self.width..).map(i16::from).collect();
        Ok(Network::Nnue(Box::new(Nnue::new(&weights, &biases, self.stacks.clone())?)))
    }
}

#[cfg(test)]
mod tests;
