//! Sums of table rows, a strip of columns at a time so that the strip stays in registers.

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, f32x16};

use crate::backend::ScaledRow;

#[inline(always)]
pub fn sum_rows<S: Simd>(
    simd: S,
    start: &[f32],
    table: &[f32],
    rows: &[ScaledRow],
    sum: &mut [f32],
) {
    let width = sum.len();
    let done = sum_strips::<S, f32x16<S>, 4>(simd, 0, start, table, rows, sum);
    let done = sum_strips::<S, f32x16<S>, 2>(simd, done, start, table, rows, sum);
    let done = sum_strips::<S, f32x8<S>, 1>(simd, done, start, table, rows, sum);
    for column in done..width {
        let terms = rows.iter().map(|row| row.scale * table[row.row as usize * width + column]);
        sum[column] = start[column] + terms.sum::<f32>();
    }
}

/// Sums strips of `N` vectors from column `first` on, and returns the first column left over.
#[inline(always)]
fn sum_strips<S: Simd, V: SimdFloat<S, Element = f32>, const N: usize>(
    simd: S,
    mut first: usize,
    start: &[f32],
    table: &[f32],
    rows: &[ScaledRow],
    sum: &mut [f32],
) -> usize {
    let width = sum.len();
    while first + N * V::LEN <= width {
        let mut sums = load_vectors::<S, V, N>(simd, &start[first..]);
        for &ScaledRow { row, scale } in rows {
            let terms = load_vectors::<S, V, N>(simd, &table[row as usize * width + first..]);
            for (sum, term) in sums.iter_mut().zip(terms) {
                *sum = term.mul_add(scale, *sum);
            }
        }
        store_vectors(sums, &mut sum[first..]);
        first += N * V::LEN;
    }
    first
}

#[inline(always)]
pub fn scatter_add_rows<S: Simd>(simd: S, values: &[f32], rows: &[ScaledRow], table: &mut [f32]) {
    let done = scatter_add_strips::<S, f32x16<S>, 4>(simd, 0, values, rows, table);
    let done = scatter_add_strips::<S, f32x8<S>, 1>(simd, done, values, rows, table);
    for (column, value) in values.iter().enumerate().skip(done) {
        for &ScaledRow { row, scale } in rows {
            table[row as usize * values.len() + column] += scale * value;
        }
    }
}

#[inline(always)]
fn scatter_add_strips<S: Simd, V: SimdFloat<S, Element = f32>, const N: usize>(
    simd: S,
    mut first: usize,
    values: &[f32],
    rows: &[ScaledRow],
    table: &mut [f32],
) -> usize {
    while first + N * V::LEN <= values.len() {
        let terms = load_vectors::<S, V, N>(simd, &values[first..]);
        for &ScaledRow { row, scale } in rows {
            let strip = &mut table[row as usize * values.len() + first..][..N * V::LEN];
            for (target, term) in strip.chunks_exact_mut(V::LEN).zip(terms) {
                term.mul_add(scale, V::from_slice(simd, target)).store_slice(target);
            }
        }
        first += N * V::LEN;
    }
    first
}

#[inline(always)]
pub fn compute_dot_product<S: Simd>(simd: S, left: &[f32], right: &[f32]) -> f32 {
    let ((left, left_rest), (right, right_rest)) =
        (left.as_chunks::<32>(), right.as_chunks::<32>());
    let mut sums = [f32x16::splat(simd, 0.0); 2];
    for (left, right) in left.iter().zip(right) {
        let left = load_vectors::<S, f32x16<S>, 2>(simd, left);
        let right = load_vectors::<S, f32x16<S>, 2>(simd, right);
        sums = [left[0].mul_add(right[0], sums[0]), left[1].mul_add(right[1], sums[1])];
    }
    let rest = left_rest.iter().zip(right_rest).map(|(left, right)| left * right);
    (sums[0] + sums[1]).reduce_sum() + rest.sum::<f32>()
}

#[inline(always)]
fn load_vectors<S: Simd, V: SimdFloat<S, Element = f32>, const N: usize>(
    simd: S,
    from: &[f32],
) -> [V; N] {
    let mut vectors = [V::splat(simd, 0.0); N];
    for (vector, values) in vectors.iter_mut().zip(from[..N * V::LEN].chunks_exact(V::LEN)) {
        *vector = V::from_slice(simd, values);
    }
    vectors
}

#[inline(always)]
fn store_vectors<S: Simd, V: SimdFloat<S, Element = f32>, const N: usize>(
    vectors: [V; N],
    to: &mut [f32],
) {
    for (vector, target) in vectors.into_iter().zip(to[..N * V::LEN].chunks_exact_mut(V::LEN)) {
        vector.store_slice(target);
    }
}
