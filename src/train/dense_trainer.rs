//! The trainer for networks with a dense gradient.

use anyhow::Result;
use rayon::prelude::*;

use super::learner::{Learner, Tensors, borrow_tensors};
use super::optimizer::{self, AdamW, OptimizerStep};
use super::trainer::{BatchStatistics, Trainer};
use crate::backend::Kernels;
use crate::data::Sample;
use crate::network::Network;

/// Trains a [`Learner`] with a full gradient for each thread.
pub struct DenseTrainer {
    learner: Box<dyn Learner>,
    optimizer: AdamW,
    /// One for each thread. A fixed split and order of sums makes a run repeatable.
    gradients: Vec<Tensors>,
    flip_colors: bool,
    kernels: Kernels,
}

impl DenseTrainer {
    pub fn new(learner: Box<dyn Learner>, weight_decay: f32, flip_colors: bool) -> Self {
        Self {
            optimizer: AdamW::new(learner.as_ref(), weight_decay),
            gradients: vec![learner.allocate_gradients(); rayon::current_num_threads()],
            learner,
            flip_colors,
            kernels: Kernels::select_fastest(),
        }
    }
}

impl Trainer for DenseTrainer {
    fn get_state(&self) -> [Vec<&[f32]>; 3] {
        let AdamW { first_moments, second_moments, .. } = &self.optimizer;
        [
            self.learner.get_parameters(),
            borrow_tensors(first_moments),
            borrow_tensors(second_moments),
        ]
    }

    fn set_state(&mut self, [weights, first_moments, second_moments]: [Tensors; 3]) -> Result<()> {
        (self.optimizer.first_moments, self.optimizer.second_moments) =
            (first_moments, second_moments);
        self.learner.update_parameters(&mut |tensors| {
            tensors.into_iter().zip(&weights).for_each(|(to, from)| to.copy_from_slice(from));
        });
        Ok(())
    }

    fn compute_gradients(&mut self, samples: &[Sample], indices: &[u32]) -> BatchStatistics {
        let shares = indices.par_chunks(indices.len().div_ceil(self.gradients.len()));
        let losses = shares.zip(&mut self.gradients).map(|(share, gradient)| {
            let mut batch: Vec<_> = share.iter().map(|&index| samples[index as usize]).collect();
            if self.flip_colors {
                batch.iter_mut().step_by(2).for_each(|sample| *sample = sample.to_flipped());
            }
            self.learner.accumulate_gradients(self.kernels, &batch, gradient)
        });
        let loss_sum = losses.collect::<Vec<_>>().iter().sum();
        BatchStatistics {
            loss_sum,
            gradient_norm: optimizer::reduce_gradients(&mut self.gradients),
        }
    }

    fn apply_gradients(&mut self, step: OptimizerStep) -> Result<()> {
        self.optimizer.apply_step(self.learner.as_mut(), &mut self.gradients[0], step);
        Ok(())
    }

    fn export_network(&self) -> Result<Network> {
        self.learner.export_network()
    }
}
