//! The 16-bit kernels of both NNUEs. They give the same bits on every instruction set.

use fearless_simd::prelude::*;
use fearless_simd::{i16x32, i32x16};
use itertools::izip;

const BLOCK: usize = 32;

#[inline(always)]
pub fn sum_rows<S: Simd>(
    simd: S,
    start: &[i16],
    table: &[i16],
    [added, removed]: [&[u16]; 2],
    sum: &mut [i16],
) {
    const STRIP: usize = 4 * BLOCK;
    let width = sum.len();
    let (strips, rest) = sum.as_chunks_mut::<STRIP>();
    for (index, strip) in strips.iter_mut().enumerate() {
        let mut totals = [i16x32::splat(simd, 0); 4];
        let blocks =
            |row: u16| table[usize::from(row) * width + index * STRIP..][..STRIP].as_chunks().0;
        for &row in added {
            for (total, block) in totals.iter_mut().zip(blocks(row)) {
                *total += i16x32::load_array_ref(simd, block);
            }
        }
        for &row in removed {
            for (total, block) in totals.iter_mut().zip(blocks(row)) {
                *total -= i16x32::load_array_ref(simd, block);
            }
        }
        let starts = start[index * STRIP..][..STRIP].as_chunks().0;
        for (total, start, block) in izip!(totals, starts, strip.as_chunks_mut().0) {
            (total + i16x32::load_array_ref(simd, start)).store_array(block);
        }
    }
    let first = width - rest.len();
    for (sum, index) in rest.iter_mut().zip(first..) {
        let get_value = |&row: &u16| table[usize::from(row) * width + index];
        let raised = added.iter().map(get_value).fold(start[index], i16::wrapping_add);
        *sum = removed.iter().map(get_value).fold(raised, i16::wrapping_sub);
    }
}

#[inline(always)]
pub fn apply_row_delta<S: Simd, const A: usize, const R: usize>(
    simd: S,
    start: &[i16],
    added: [&[i16]; A],
    removed: [&[i16]; R],
    sum: &mut [i16],
) {
    let width = sum.len();
    let (blocks, rest) = sum.as_chunks_mut::<BLOCK>();
    let count = blocks.len();
    // Slicing to equal lengths here removes the bounds checks from the loop.
    let start_blocks = &start.as_chunks::<BLOCK>().0[..count];
    let (mut added_blocks, mut removed_blocks) = ([start_blocks; A], [start_blocks; R]);
    for (blocks, row) in added_blocks.iter_mut().zip(added) {
        *blocks = &row.as_chunks().0[..count];
    }
    for (blocks, row) in removed_blocks.iter_mut().zip(removed) {
        *blocks = &row.as_chunks().0[..count];
    }
    for index in 0..count {
        let mut total = i16x32::load_array_ref(simd, &start_blocks[index]);
        for row in added_blocks {
            total += i16x32::load_array_ref(simd, &row[index]);
        }
        for row in removed_blocks {
            total -= i16x32::load_array_ref(simd, &row[index]);
        }
        total.store_array(&mut blocks[index]);
    }
    for (sum, index) in rest.iter_mut().zip(count * BLOCK..width) {
        let raised = added.iter().fold(start[index], |sum, row| sum.wrapping_add(row[index]));
        *sum = removed.iter().fold(raised, |sum, row| sum.wrapping_sub(row[index]));
    }
}

#[inline(always)]
pub fn compute_screlu_dot<S: Simd>(simd: S, values: &[i16], weights: &[i16], ceiling: i16) -> i32 {
    let ((values, values_rest), (weights, weights_rest)) =
        (values.as_chunks::<BLOCK>(), weights.as_chunks::<BLOCK>());
    let mut sum = i32x16::splat(simd, 0);
    for (values, weights) in values.iter().zip(weights) {
        let clipped = i16x32::load_array_ref(simd, values).max(0).min(ceiling);
        // Weighting before squaring keeps the first product in 16 bits.
        sum += (clipped * i16x32::load_array_ref(simd, weights)).pairwise_dot_product(clipped);
    }
    let rest = values_rest.iter().zip(weights_rest);
    let rest =
        rest.map(|(&value, &weight)| i32::from(value.clamp(0, ceiling)).pow(2) * i32::from(weight));
    sum.reduce_sum() + rest.sum::<i32>()
}
