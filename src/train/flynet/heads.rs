//! The losses of FlyNet's two heads, and their gradients.

use ndarray::linalg::general_mat_mul;

use crate::backend::{Backend, ScaledRow, allocate_zeros, as_table, as_table_mut};
use crate::data::Sample;
use crate::game::Position;
use crate::network::flynet::{ACTION_COUNT, Activations, FlyNet, Weights, encode_action};
use crate::train::learner::{add_outer_products, add_rows, add_scaled, compute_value_loss};

pub type Gradient<'a> = Weights<&'a mut [f32]>;

/// A batch that has been through the forward pass.
#[derive(Clone, Copy)]
pub struct HeadLosses<'a> {
    pub network: &'a FlyNet,
    pub samples: &'a [Sample],
    pub positions: &'a [Position],
    pub layers: &'a Activations,
}

impl HeadLosses<'_> {
    /// The value's loss. Sets `gradients` to its gradients with respect to the latent units.
    #[inline(always)]
    pub fn backpropagate_value<B: Backend>(
        &self,
        backend: B,
        weight: f32,
        gradients: &mut [f32],
        gradient: &mut Gradient,
    ) -> f64 {
        let Self { network, samples, layers, .. } = *self;
        let (width, mut total) = (network.get_sizes().width, 0.0);
        gradients.fill(0.0);
        for (index, (sample, gradients)) in
            samples.iter().zip(gradients.chunks_exact_mut(width)).enumerate()
        {
            let (loss, value_gradient) = compute_value_loss(
                network.get_heads(layers, index).compute_value(backend),
                sample.value,
            );
            total += f64::from(weight * loss);
            gradient.value_bias[0] += weight * value_gradient;
            add_scaled(gradient.value, weight * value_gradient, &layers.latent[index * width..]);
            add_scaled(gradients, weight * value_gradient, &network.get_weights().value);
        }
        total
    }

    /// Cross-entropy over the legal moves. Adds to `gradients`.
    #[inline(always)]
    pub fn backpropagate_legal_policy<B: Backend>(
        &self,
        backend: B,
        gradients: &mut [f32],
        gradient: &mut Gradient,
    ) -> f64 {
        let Self { network, samples, positions, layers } = *self;
        let width = network.get_sizes().width;
        let (mut total, mut earlier) = (0.0, allocate_zeros::<f32>(width));
        for (index, ((sample, position), gradients)) in
            samples.iter().zip(positions).zip(gradients.chunks_exact_mut(width)).enumerate()
        {
            let (moves, mode) = (position.list_legal_moves(), position.get_castling_mode());
            let Some(best) = moves.iter().position(|&mv| sample.best == mv.into()) else {
                continue;
            };
            let mut logits =
                network.get_heads(layers, index).compute_logits(backend, position, &moves);
            total += backpropagate_cross_entropy(backend, &mut logits, best);
            let rows: Vec<_> = moves
                .iter()
                .zip(logits)
                .map(|(&mv, scale)| ScaledRow { row: encode_action(mv, mode) as u32, scale })
                .collect();
            rows.iter().for_each(|row| gradient.policy_bias[row.row as usize] += row.scale);
            earlier.copy_from_slice(gradients);
            backend.sum_rows(&earlier, &network.get_weights().policy, &rows, gradients);
            backend.scatter_add_rows(
                &layers.latent[index * width..][..width],
                &rows,
                gradient.policy,
            );
        }
        total
    }

    /// Cross-entropy over all actions. Adds to `gradients`.
    pub fn backpropagate_unmasked_policy<B: Backend>(
        &self,
        backend: B,
        gradients: &mut [f32],
        gradient: &mut Gradient,
    ) -> f64 {
        let Self { network, samples, positions, layers } = *self;
        let (width, mut total) = (network.get_sizes().width, 0.0);
        let mut logits = network.compute_unmasked_logits(layers);
        for ((sample, position), logits) in
            samples.iter().zip(positions).zip(logits.as_chunks_mut::<ACTION_COUNT>().0)
        {
            match position.unpack_legal_move(sample.best) {
                Some(best) => {
                    total += backpropagate_cross_entropy(
                        backend,
                        logits,
                        encode_action(best, position.get_castling_mode()),
                    )
                }
                None => logits.fill(0.0),
            }
        }
        add_rows(gradient.policy_bias, &logits);
        add_outer_products(gradient.policy, &logits, &layers.latent, samples.len());
        let policy = as_table(&network.get_weights().policy, width);
        general_mat_mul(
            1.0,
            &as_table(&logits, ACTION_COUNT),
            &policy,
            1.0,
            &mut as_table_mut(gradients, width),
        );
        total
    }
}

/// Returns the loss, and leaves its gradients in place of the logits.
fn backpropagate_cross_entropy<B: Backend>(backend: B, logits: &mut [f32], best: usize) -> f64 {
    backend.apply_softmax(logits);
    let loss = -(f64::from(logits[best]) + f64::from(f32::MIN_POSITIVE)).ln();
    logits[best] -= 1.0;
    loss
}
