//! A linear layer, with a tile of outputs held in registers.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use crate::backend::{LANES, Lanes, LinearLayer};

#[inline(always)]
pub fn apply_linear_layer<S: Simd>(
    simd: S,
    layer: &LinearLayer,
    input: &[f32],
    output: &mut [f32],
) {
    let rows = input.len() / layer.inputs;
    for panel in layer.iter_panels() {
        let mut row = 0;
        while row < rows {
            let input = &input[row * layer.inputs..];
            let output = &mut output[row * layer.outputs..];
            // Six rows fill twelve of AVX2's sixteen registers.
            row += match rows - row {
                1 => compute_tile::<S, 1>(simd, layer, panel, input, output),
                2 => compute_tile::<S, 2>(simd, layer, panel, input, output),
                3 => compute_tile::<S, 3>(simd, layer, panel, input, output),
                4 | 7 | 8 => compute_tile::<S, 4>(simd, layer, panel, input, output),
                5 => compute_tile::<S, 5>(simd, layer, panel, input, output),
                _ => compute_tile::<S, 6>(simd, layer, panel, input, output),
            };
        }
    }
}

/// Computes one panel for the first `ROWS` rows, and returns that number.
#[inline(always)]
fn compute_tile<S: Simd, const ROWS: usize>(
    simd: S,
    layer: &LinearLayer,
    (first, bias, weights): (usize, &Lanes, &[Lanes]),
    input: &[f32],
    output: &mut [f32],
) -> usize {
    let inputs = weights.len();
    let mut rows = [&input[..inputs]; ROWS];
    for (index, row) in rows.iter_mut().enumerate() {
        *row = &input[index * inputs..][..inputs];
    }
    let mut sums = [f32x16::load_array_ref(simd, bias); ROWS];
    for index in 0..inputs {
        let weights = f32x16::load_array_ref(simd, &weights[index]);
        for (sum, row) in sums.iter_mut().zip(rows) {
            *sum = weights.mul_add(row[index], *sum);
        }
    }
    for (index, sum) in sums.into_iter().enumerate() {
        let target = &mut output[index * layer.outputs..][first..layer.outputs];
        match target.first_chunk_mut::<LANES>() {
            Some(whole) => sum.store_array(whole),
            None => target.copy_from_slice(&sum.to_array()[..target.len()]),
        }
    }
    ROWS
}
