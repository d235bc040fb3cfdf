//! The layer norm.

use crate::backend::sum_by_lanes;

const EPSILON: f32 = 1e-5;

/// The mean of `values` and the inverse of their standard deviation, as a layer norm has them.
#[inline(always)]
pub fn compute_norm_statistics(values: &[f32]) -> (f32, f32) {
    let mean = sum_by_lanes(values, |value| value) / values.len() as f32;
    let variance =
        sum_by_lanes(values, |value| (value - mean) * (value - mean)) / values.len() as f32;
    (mean, (variance + EPSILON).sqrt().recip())
}

#[inline(always)]
pub fn apply_layer_norm(input: &[f32], gain: &[f32], bias: &[f32], output: &mut [f32]) {
    for (input, output) in input.chunks_exact(gain.len()).zip(output.chunks_exact_mut(gain.len())) {
        let (mean, scale) = compute_norm_statistics(input);
        for ((output, input), (gain, bias)) in
            output.iter_mut().zip(input).zip(gain.iter().zip(bias))
        {
            *output = (input - mean) * scale * gain + bias;
        }
    }
}
