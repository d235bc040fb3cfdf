//! Sparse products. A bounds check on each entry would cost as much as the entry itself.
#![expect(unsafe_code)]

use fearless_simd::prelude::*;
use fearless_simd::{f32x4, f32x16};

use crate::backend::matrix::Quad;
use crate::backend::{Lanes, SparseMatrix};

/// The four inputs that a quad names.
///
/// # Safety
/// `quad` must come from `SparseMatrix::iter_rows(input.len())`, which checks its columns against
/// that length.
#[inline(always)]
unsafe fn gather_inputs<'a, T>(input: &'a [T], quad: &Quad) -> [&'a T; 4] {
    // SAFETY: the caller guarantees that every column is below `input.len()`.
    quad.columns.map(|column| unsafe { input.get_unchecked(column as usize) })
}

#[inline(always)]
pub fn multiply_vector<S: Simd>(simd: S, matrix: &SparseMatrix, input: &[f32], output: &mut [f32]) {
    for (row, output) in matrix.iter_rows(input.len()).zip(output) {
        let mut sum = f32x4::splat(simd, 0.0);
        for quad in row {
            // SAFETY: the quad comes from `iter_rows(input.len())`.
            let values =
                f32x4::load_array(simd, unsafe { gather_inputs(input, quad) }.map(|value| *value));
            sum = values.mul_add(f32x4::load_array_ref(simd, &quad.weights), sum);
        }
        *output = sum.reduce_sum();
    }
}

#[inline(always)]
pub fn multiply_batch<S: Simd>(
    simd: S,
    matrix: &SparseMatrix,
    input: &[Lanes],
    output: &mut [Lanes],
) {
    for (row, output) in matrix.iter_rows(input.len()).zip(output) {
        // Two sums hide the latency of the multiply-add.
        let mut sums = [f32x16::splat(simd, 0.0); 2];
        for quad in row {
            // SAFETY: the quad comes from `iter_rows(input.len())`.
            for (index, values) in unsafe { gather_inputs(input, quad) }.into_iter().enumerate() {
                let values = f32x16::load_array_ref(simd, values);
                sums[index % 2] = values.mul_add(quad.weights[index], sums[index % 2]);
            }
        }
        (sums[0] + sums[1]).store_array(output);
    }
}

#[inline(always)]
pub fn backpropagate_batch<S: Simd>(
    simd: S,
    transposed: &SparseMatrix,
    input: &[Lanes],
    (output_gradient, input_gradient, weight_gradient): (&[Lanes], &mut [Lanes], &mut [f32]),
) {
    let mut weight_gradient = weight_gradient.as_chunks_mut::<4>().0.iter_mut();
    let rows = transposed.iter_rows(output_gradient.len());
    for ((row, input), input_gradient) in rows.zip(input).zip(input_gradient) {
        let (input_low, input_high) = f32x16::load_array_ref(simd, input).split();
        let mut sums = [f32x16::splat(simd, 0.0); 2];
        for (quad, weight_gradient) in row.iter().zip(weight_gradient.by_ref()) {
            let mut products = [f32x4::splat(simd, 0.0); 4];
            // SAFETY: the quad comes from `iter_rows(output_gradient.len())`.
            let gradients = unsafe { gather_inputs(output_gradient, quad) };
            for (index, values) in gradients.into_iter().enumerate() {
                let values = f32x16::load_array_ref(simd, values);
                sums[index % 2] = values.mul_add(quad.weights[index], sums[index % 2]);
                let (low, high) = values.split();
                let (left, right) = low.mul_add(input_low, high * input_high).split();
                products[index] = left + right;
            }
            let [a, b, c, d] = products;
            let totals = add_pairs(add_pairs(a, b), add_pairs(c, d));
            (totals + f32x4::load_array_ref(simd, weight_gradient)).store_array(weight_gradient);
        }
        (sums[0] + sums[1]).store_array(input_gradient);
    }
}

/// The sums of neighbouring lanes, those of `left` first.
#[inline(always)]
fn add_pairs<S: Simd>(left: f32x4<S>, right: f32x4<S>) -> f32x4<S> {
    left.unzip_low(right) + left.unzip_high(right)
}
