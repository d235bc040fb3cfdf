//! A network that trains with a dense floating-point gradient.

use anyhow::Result;
use ndarray::linalg::general_mat_mul;
use rand::prelude::*;

use crate::backend::{Aligned, Kernels, allocate_zeros, as_table, as_table_mut};
use crate::data::Sample;
use crate::network::Network;

/// One value for each parameter.
pub type Tensors = Vec<Aligned<f32>>;

/// The optimiser settings of one tensor.
#[derive(Clone, Copy)]
pub struct ParameterGroup {
    pub decays: bool,
    /// The largest magnitude of a weight.
    pub limit: f32,
    /// The factor on the learning rate.
    pub learning_rate_scale: f32,
}

impl ParameterGroup {
    pub const DECAYED: Self = Self { decays: true, limit: f32::INFINITY, learning_rate_scale: 1.0 };
    pub const UNDECAYED: Self = Self { decays: false, ..Self::DECAYED };
}

/// A network in training.
pub trait Learner: Send + Sync {
    /// The trainable tensors.
    fn get_parameters(&self) -> Vec<&[f32]>;

    /// Returns the parameter group of each tensor.
    fn list_parameter_groups(&self) -> Vec<ParameterGroup>;

    /// Applies `change` to the tensors.
    fn update_parameters(&mut self, change: &mut dyn FnMut(Vec<&mut [f32]>));

    /// Returns the summed loss of `samples`, and adds its gradient to `gradient`.
    fn accumulate_gradients(
        &self,
        kernels: Kernels,
        samples: &[Sample],
        gradient: &mut Tensors,
    ) -> f64;

    /// The network as the engine runs it.
    fn export_network(&self) -> Result<Network>;

    /// Zeros in the shape of the parameters.
    fn allocate_gradients(&self) -> Tensors {
        self.get_parameters().iter().map(|tensor| allocate_zeros(tensor.len())).collect()
    }
}

/// Copies borrowed tensors.
pub fn copy_tensors(tensors: &[&[f32]]) -> Tensors {
    tensors.iter().map(|tensor| crate::backend::collect_aligned(tensor.iter().copied())).collect()
}

/// Borrows each tensor as a slice.
pub fn borrow_tensors(tensors: &Tensors) -> Vec<&[f32]> {
    tensors.iter().map(|tensor| &tensor[..]).collect()
}

/// Fills a linear layer's weights or biases uniformly within ±1/√`inputs`.
pub fn fill_uniform(values: &mut [f32], inputs: usize, rng: &mut impl Rng) {
    let bound = (inputs as f32).sqrt().recip();
    values.iter_mut().for_each(|value| *value = rng.random_range(-bound..bound));
}

/// The squared error of `value`, a tanh, and its gradient with respect to the tanh's argument.
#[inline(always)]
pub fn compute_value_loss(value: f32, target: f32) -> (f32, f32) {
    let error = value - target;
    (error * error, 2.0 * error * (1.0 - value * value))
}

/// `sum += scale · values`
#[inline(always)]
pub fn add_scaled(sum: &mut [f32], scale: f32, values: &[f32]) {
    sum.iter_mut().zip(values).for_each(|(sum, value)| *sum += scale * value);
}

/// Adds each row of `rows` to `sum`: the gradient of a bias.
#[inline(always)]
pub fn add_rows(sum: &mut [f32], rows: &[f32]) {
    for row in rows.chunks_exact(sum.len()) {
        add_scaled(sum, 1.0, row);
    }
}

/// Adds `leftᵀ · right` to `sum`, where both have a row for each of `samples`: the gradient of a
/// weight matrix.
pub fn add_outer_products(sum: &mut [f32], left: &[f32], right: &[f32], samples: usize) {
    let (left, right) =
        (as_table(left, left.len() / samples), as_table(right, right.len() / samples));
    general_mat_mul(1.0, &left.t(), &right, 1.0, &mut as_table_mut(sum, right.ncols()));
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use crate::data::random::create_random_stream;
    use crate::game::testing::generate_random_positions;

    pub fn create_samples(count: usize) -> Vec<Sample> {
        let positions = generate_random_positions(11, 11 * count).into_iter().step_by(11).zip(0..);
        let label = |(position, index): (crate::game::Position, u16)| {
            let best = position.list_legal_moves().last().copied().filter(|_| index != 3);
            Sample::new(&position, 0.9 * f32::from(index).sin(), best)
        };
        positions.map(label).collect()
    }

    /// Checks that the engine's network makes the same value error as the learner on each sample.
    pub fn check_export(learner: &dyn Learner, tolerance: f64) {
        let network = learner.export_network().unwrap();
        for sample in create_samples(40).chunks(1) {
            let mut totals = crate::train::metrics::MetricTotals::default();
            totals.add_samples(Kernels::select_fastest(), &network, sample);
            let trained = learner
                .accumulate_gradients(
                    Kernels::select_fastest(),
                    sample,
                    &mut learner.allocate_gradients(),
                )
                .sqrt();
            let exported = totals.get_metrics().value_mae.unwrap();
            assert!((trained - exported).abs() < tolerance, "{exported} against {trained}");
        }
    }

    /// Checks each tensor's gradient against finite differences, and that a batch's gradient is
    /// the sum of its samples'.
    pub fn check_gradients(learner: &mut dyn Learner) {
        let samples = create_samples(37);
        let rng = &mut create_random_stream(1, "directions", [0, 0]);
        for kernels in Kernels::list_available() {
            let (mut gradient, mut summed) =
                (learner.allocate_gradients(), learner.allocate_gradients());
            learner.accumulate_gradients(kernels, &samples, &mut gradient);
            for sample in samples.chunks(1) {
                learner.accumulate_gradients(kernels, sample, &mut summed);
            }
            let tensors = gradient.iter().zip(&summed).enumerate();
            for (index, (gradient, summed)) in tensors.filter(|(_, pair)| !pair.0.is_empty()) {
                let length =
                    gradient.iter().map(|gradient| gradient * gradient).sum::<f32>().sqrt();
                assert!(length > 1e-3, "tensor {index} has no gradient");
                let agree =
                    gradient.iter().zip(summed.iter()).all(|(a, b)| (a - b).abs() < 1e-3 * length);
                assert!(agree, "tensor {index} mixes samples");
                // The random part of the direction exposes gradients that are wrongly zero.
                let noise = (3.0 / gradient.len() as f32).sqrt() / 2.0;
                let direction: Vec<f32> = gradient
                    .iter()
                    .map(|gradient| gradient / length + rng.random_range(-noise..noise))
                    .collect();
                let expected: f32 = direction.iter().zip(gradient.iter()).map(|(a, b)| a * b).sum();
                let mut loss_after = |shift: f32| {
                    learner.update_parameters(&mut |mut tensors| {
                        add_scaled(tensors[index], shift, &direction)
                    });
                    learner.accumulate_gradients(
                        kernels,
                        &samples,
                        &mut learner.allocate_gradients(),
                    )
                };
                let step = (0.02 / length).min(0.02);
                let measured = (loss_after(step) - loss_after(-2.0 * step)) as f32 / (2.0 * step);
                loss_after(step);
                assert!(
                    (measured - expected).abs() < 0.02 * length,
                    "tensor {index}: {measured} against {expected}"
                );
            }
        }
    }
}
