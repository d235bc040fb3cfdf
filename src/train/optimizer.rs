//! AdamW with a clipped gradient norm.

use itertools::izip;
use rayon::prelude::*;

use super::learner::{Learner, ParameterGroup, Tensors};
use crate::backend::{Kernels, dispatch, sum_by_lanes, vectorized};

const BETA1: f32 = 0.9;
const BETA2: f32 = 0.999;
const EPSILON: f32 = 1e-8;
const MAX_GRADIENT_NORM: f32 = 1.0;
/// Moments of unused weights are cut to 0 before they turn subnormal, which is slow.
const FLUSH_THRESHOLD: f32 = 1e-30;
/// Parameters in one piece of parallel work.
const CHUNK: usize = 1 << 14;

/// Sums all threads' gradients into the first, and returns the L2 norm of the sum.
pub fn reduce_gradients(gradients: &mut [Tensors]) -> f32 {
    let Some((total, others)) = gradients.split_first_mut() else { return 0.0 };
    let mut others: Vec<_> = others
        .iter_mut()
        .map(|other| other.iter_mut().flat_map(|tensor| tensor.chunks_mut(CHUNK)))
        .collect();
    let chunks = total.iter_mut().flat_map(|tensor| tensor.chunks_mut(CHUNK));
    let work: Vec<_> = chunks
        .map(|sum| (sum, others.iter_mut().filter_map(Iterator::next).collect::<Vec<_>>()))
        .collect();
    let squares = work.into_par_iter().map(|(sum, parts)| {
        for part in parts {
            sum.iter_mut().zip(part).for_each(|(sum, part)| *sum += std::mem::take(part));
        }
        sum_by_lanes(sum, |gradient| gradient * gradient)
    });
    squares.collect::<Vec<_>>().iter().sum::<f32>().sqrt()
}

/// The inputs of one optimiser step.
#[derive(Clone, Copy)]
pub struct OptimizerStep {
    /// Counted from 1.
    pub number: u64,
    pub learning_rate: f32,
    /// The samples that the gradient is summed over.
    pub samples: usize,
    /// The L2 norm of that sum.
    pub norm: f32,
}

pub struct AdamW {
    pub first_moments: Tensors,
    pub second_moments: Tensors,
    groups: Vec<ParameterGroup>,
    weight_decay: f32,
    kernels: Kernels,
}

impl AdamW {
    pub fn new(learner: &dyn Learner, weight_decay: f32) -> Self {
        let (first_moments, second_moments) =
            (learner.allocate_gradients(), learner.allocate_gradients());
        Self {
            first_moments,
            second_moments,
            groups: learner.list_parameter_groups(),
            weight_decay,
            kernels: Kernels::select_fastest(),
        }
    }

    /// Updates the learner, and leaves `gradient` zero for the next batch.
    pub fn apply_step(
        &mut self,
        learner: &mut dyn Learner,
        gradient: &mut Tensors,
        step: OptimizerStep,
    ) {
        let update_for = |&group: &ParameterGroup| Update::new(group, step, self.weight_decay);
        let (updates, kernels): (Vec<_>, _) =
            (self.groups.iter().map(update_for).collect(), self.kernels);
        learner.update_parameters(&mut |tensors| {
            let mut work = Vec::new();
            for (weights, gradients, first_moments, second_moments, &update) in izip!(
                tensors,
                &mut *gradient,
                &mut self.first_moments,
                &mut self.second_moments,
                &updates
            ) {
                let [a, b, c, d] = [weights, gradients, first_moments, second_moments]
                    .map(|tensor| tensor.chunks_mut(CHUNK));
                work.extend(izip!(a, b, c, d).map(|chunks| (update, chunks.into())));
            }
            work.into_par_iter().for_each(|(update, chunks)| {
                dispatch!(kernels, backend => vectorized!(backend, update.apply_update(chunks)));
            });
        });
    }
}

/// The factors of one step for one tensor.
#[derive(Clone, Copy)]
pub struct Update {
    gradient_scale: f32,
    variance_scale: f32,
    step_size: f32,
    decay_factor: f32,
    limit: f32,
}

impl Update {
    pub fn new(group: ParameterGroup, step: OptimizerStep, weight_decay: f32) -> Self {
        let unbiased = |momentum: f32| 1.0 - f64::from(momentum).powf(step.number as f64) as f32;
        Self {
            gradient_scale: (step.samples as f32).max(step.norm / MAX_GRADIENT_NORM).recip(),
            variance_scale: unbiased(BETA2).recip(),
            step_size: group.learning_rate_scale * step.learning_rate / unbiased(BETA1),
            decay_factor: if group.decays { 1.0 - step.learning_rate * weight_decay } else { 1.0 },
            limit: group.limit,
        }
    }

    /// Updates the weights and both moments, and leaves `gradients` zero.
    #[inline(always)]
    pub fn apply_update(
        self,
        [weights, gradients, first_moments, second_moments]: [&mut [f32]; 4],
    ) {
        let flush = |value: f32| if value.abs() < FLUSH_THRESHOLD { 0.0 } else { value };
        for (weight, gradient, first_moment, second_moment) in
            izip!(weights, gradients, first_moments, second_moments)
        {
            let gradient = std::mem::take(gradient) * self.gradient_scale;
            *first_moment = flush(BETA1 * *first_moment + (1.0 - BETA1) * gradient);
            *second_moment = flush(BETA2 * *second_moment + (1.0 - BETA2) * gradient * gradient);
            let change = self.step_size * *first_moment
                / ((*second_moment * self.variance_scale).sqrt() + EPSILON);
            *weight = flush(self.decay_factor * *weight - change).clamp(-self.limit, self.limit);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::random::create_random_stream;
    use crate::train::stockbear::StockBearLearner;

    #[test]
    fn first_step_changes_each_weight_by_the_learning_rate() {
        let mut learner =
            StockBearLearner::from_random_weights(&mut create_random_stream(1, "test", [0, 0]));
        let before: Vec<f32> = learner.get_parameters().concat();
        let mut gradients = vec![learner.allocate_gradients(); 3];
        for (gradient, value) in gradients.iter_mut().zip([1.0, -4.0, 1.0]) {
            gradient.iter_mut().for_each(|tensor| tensor.fill(value));
        }
        let norm = reduce_gradients(&mut gradients);
        assert!((norm - 2.0 * 9865f32.sqrt()).abs() < 1e-2);
        let step = OptimizerStep { number: 1, learning_rate: 0.01, samples: 1, norm };
        AdamW::new(&learner, 0.5).apply_step(&mut learner, &mut gradients[0], step);
        for (after, before) in learner.get_parameters().concat().into_iter().zip(before) {
            assert!((after - (0.995 * before + 0.01)).abs() < 1e-6, "{before} became {after}");
        }
        assert!(
            gradients.iter().flatten().all(|tensor| tensor.iter().all(|&gradient| gradient == 0.0))
        );
    }
}
