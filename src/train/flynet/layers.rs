//! GELU and the layer norm, backwards.

use crate::backend::{Backend, sum_by_lanes};
use crate::network::flynet::{Activations, compute_norm_statistics};
use crate::train::learner::add_rows;

/// GELU(x) = x·Φ(x), whose gradient is Φ(x) + x·φ(x). Overwrites the latent units.
#[inline(always)]
pub fn backpropagate_gelu<B: Backend>(backend: B, layers: &mut Activations, gradients: &mut [f32]) {
    let peak_density = (2.0 * std::f32::consts::PI).sqrt().recip();
    let densities = &mut layers.latent;
    densities
        .iter_mut()
        .zip(layers.normed.iter())
        .for_each(|(exponent, x)| *exponent = -0.5 * x * x);
    backend.apply_exp(densities);
    for ((gradient, density), (x, gate)) in
        gradients.iter_mut().zip(densities.iter()).zip(layers.normed.iter().zip(layers.gate.iter()))
    {
        *gradient *= gate + x * peak_density * density;
    }
}

/// From the gradients of a layer norm's outputs to those of its `inputs`, which it overwrites.
#[inline(always)]
pub fn backpropagate_layer_norm<B: Backend>(
    backend: B,
    inputs: &mut [f32],
    gain: &[f32],
    gradients: &mut [f32],
    [gain_gradients, bias_gradients]: [&mut [f32]; 2],
) {
    add_rows(bias_gradients, gradients);
    for (row, gradients) in
        inputs.chunks_exact_mut(gain.len()).zip(gradients.chunks_exact_mut(gain.len()))
    {
        let (mean, scale) = compute_norm_statistics(row);
        for ((unit, gradient), (gain, gain_gradient)) in
            row.iter_mut().zip(&mut *gradients).zip(gain.iter().zip(&mut *gain_gradients))
        {
            *unit = (*unit - mean) * scale;
            *gain_gradient += *gradient * *unit;
            *gradient *= gain;
        }
        let mean_gradient = sum_by_lanes(gradients, |gradient| gradient) / gain.len() as f32;
        let alignment = backend.compute_dot_product(gradients, row) / gain.len() as f32;
        gradients.iter_mut().zip(&*row).for_each(|(gradient, unit)| {
            *gradient = scale * (*gradient - mean_gradient - unit * alignment)
        });
    }
}
