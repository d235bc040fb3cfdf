//! The 8-bit kernels of `nnue`. Their results are identical on every instruction set.

use std::iter::zip;

use fearless_simd::prelude::*;
use fearless_simd::{i8x64, i16x32, i32x16, mask8x64, u8x64};
use itertools::izip;

use crate::backend::{BytePair, MAX_ACTIVATION, QuantizedLayer};

const WORD_LANES: usize = 32;
const OUTPUT_LANES: usize = 16;

#[inline(always)]
pub fn sum_byte_rows<S: Simd>(
    simd: S,
    start: &[i16],
    table: &[BytePair],
    rows: [&[u16]; 2],
    sum: &mut [i16],
) {
    // A tile of three vectors occupies 12 of AVX2's 16 registers.
    if sum.len().is_multiple_of(2 * 3 * WORD_LANES) {
        sum_byte_tiles::<S, 3>(simd, start, bytemuck::cast_slice(table), rows, sum);
    } else {
        sum_byte_tiles::<S, 2>(simd, start, bytemuck::cast_slice(table), rows, sum);
    }
}

/// Sums `N` vectors of columns at a time, so that the partial sums stay in registers.
#[inline(always)]
fn sum_byte_tiles<S: Simd, const N: usize>(
    simd: S,
    start: &[i16],
    table: &[i16],
    [added, removed]: [&[u16]; 2],
    sum: &mut [i16],
) {
    let (start, sum) = (start.as_chunks::<WORD_LANES>().0, sum.as_chunks_mut::<WORD_LANES>().0);
    let table = table.as_chunks::<WORD_LANES>().0.as_chunks::<N>().0;
    let tile_count = sum.len() / 2 / N;
    let (start_low, start_high) = start.as_chunks::<N>().0.split_at(tile_count);
    let (sum_low, sum_high) = sum.as_chunks_mut::<N>().0.split_at_mut(tile_count);
    let offset = (removed.len() as i16).wrapping_sub(added.len() as i16).wrapping_mul(128);
    for tile in 0..tile_count {
        let mut words = [i16x32::splat(simd, offset); N];
        let mut highs = [i16x32::splat(simd, 0); N];
        for &row in added {
            let vectors = &table[usize::from(row) * tile_count + tile];
            for index in 0..N {
                let pairs = i16x32::load_array_ref(simd, &vectors[index]);
                words[index] += pairs;
                highs[index] += pairs >> 8;
            }
        }
        for &row in removed {
            let vectors = &table[usize::from(row) * tile_count + tile];
            for index in 0..N {
                let pairs = i16x32::load_array_ref(simd, &vectors[index]);
                words[index] -= pairs;
                highs[index] -= pairs >> 8;
            }
        }
        for index in 0..N {
            let lows = words[index] - (highs[index] << 8);
            (lows + i16x32::load_array_ref(simd, &start_low[tile][index]))
                .store_array(&mut sum_low[tile][index]);
            (highs[index] + i16x32::load_array_ref(simd, &start_high[tile][index]))
                .store_array(&mut sum_high[tile][index]);
        }
    }
}

#[inline(always)]
pub fn multiply_clipped_halves<S: Simd>(simd: S, accumulator: &[i16], products: &mut [i8]) {
    let (low_half, high_half) = accumulator.split_at(products.len());
    let low_half = low_half.as_chunks::<WORD_LANES>().0.as_chunks::<2>().0;
    let high_half = high_half.as_chunks::<WORD_LANES>().0.as_chunks::<2>().0;
    for (low, high, products) in izip!(low_half, high_half, products.as_chunks_mut().0) {
        let first = multiply_clipped(simd, &low[0], &high[0]);
        let second = multiply_clipped(simd, &low[1], &high[1]);
        simd.relaxed_narrow_i16x32(first, second).store_array(products);
    }
}

#[inline(always)]
fn multiply_clipped<S: Simd>(simd: S, low: &[i16; 32], high: &[i16; 32]) -> i16x32<S> {
    let low = i16x32::load_array_ref(simd, low).max(0).min(MAX_ACTIVATION);
    let high = i16x32::load_array_ref(simd, high).max(0).min(MAX_ACTIVATION);
    (low * high) >> 7
}

#[inline(always)]
pub fn apply_sparse_layer<S: Simd>(
    simd: S,
    layer: &QuantizedLayer<OUTPUT_LANES>,
    inputs: &[i8],
) -> [i32; OUTPUT_LANES] {
    let mut sums = i32x16::load_array_ref(simd, &layer.biases);
    let input_blocks = inputs.as_chunks::<4>().0;
    for (input_blocks, weight_blocks) in zip(input_blocks.chunks(64), layer.blocks.chunks(64)) {
        let mut nonzero_mask = 0;
        for (index, bytes) in input_blocks.as_flattened().as_chunks().0.iter().enumerate() {
            let blocks: i32x16<S> = i8x64::load_array_ref(simd, bytes).bitcast();
            nonzero_mask |= blocks.simd_gt(0).to_bitmask() << (16 * index);
        }
        while let Some(index) = nonzero_mask.lowest_one() {
            let index = index as usize;
            sums = add_dot_products(simd, sums, input_blocks[index], &weight_blocks[index]);
            nonzero_mask &= nonzero_mask - 1;
        }
    }
    sums.to_array()
}

#[inline(always)]
pub fn apply_dense_layer<S: Simd>(
    simd: S,
    layer: &QuantizedLayer<32>,
    inputs: &[i8; 32],
) -> [i32; 32] {
    let mut outputs = layer.biases;
    for (half, outputs) in outputs.as_chunks_mut::<OUTPUT_LANES>().0.iter_mut().enumerate() {
        let mut sums = i32x16::load_array_ref(simd, outputs);
        for (&inputs, weights) in zip(inputs.as_chunks().0, &layer.blocks[..8]) {
            sums = add_dot_products(simd, sums, inputs, &weights.as_chunks().0[half]);
        }
        sums.store_array(outputs);
    }
    outputs
}

/// Adds the dot product of `inputs`, which are non-negative, and `weights[lane]` to each lane.
#[inline(always)]
fn add_dot_products<S: Simd>(
    simd: S,
    sums: i32x16<S>,
    inputs: [i8; 4],
    weights: &[[i8; 4]; OUTPUT_LANES],
) -> i32x16<S> {
    let inputs: i32 = bytemuck::cast(inputs);
    let weights: &[i8; 64] = bytemuck::cast_ref(weights);
    #[cfg(target_arch = "x86_64")]
    if let Some(avx512) = simd.level().as_avx512() {
        return x86::add_dot_products_vnni(avx512, sums.into(), inputs, weights).simd_into(simd);
    } else if let Some(avx2) = simd.level().as_avx2() {
        return x86::add_dot_products_avx2(avx2, sums.into(), inputs, weights).simd_into(simd);
    }
    let inputs: i8x64<S> = i32x16::splat(simd, inputs).bitcast();
    let pair_sums = inputs.pairwise_dot_product(i8x64::load_array_ref(simd, weights));
    sums + pair_sums.pairwise_widening_add()
}

/// The unsigned-by-signed byte multiplications, which the portable vector types do not expose.
#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use bytemuck::cast;

    fearless_simd::kernel!(
        #[inline(always)]
        pub fn add_dot_products_vnni(
            _simd: Avx512,
            sums: [i32; 16],
            inputs: i32,
            weights: &[i8; 64],
        ) -> [i32; 16] {
            // Accumulating into zero keeps the instruction's latency out of the loop-carried sum.
            let (zero, inputs) = (_mm512_setzero_si512(), _mm512_set1_epi32(inputs));
            cast(_mm512_add_epi32(cast(sums), _mm512_dpbusd_epi32(zero, inputs, cast(*weights))))
        }
    );

    fearless_simd::kernel!(
        #[inline(always)]
        pub fn add_dot_products_avx2(
            _simd: Avx2,
            sums: [i32; 16],
            inputs: i32,
            weights: &[i8; 64],
        ) -> [i32; 16] {
            let (mut sums, weights): ([__m256i; 2], [__m256i; 2]) = (cast(sums), cast(*weights));
            for half in 0..2 {
                // Inputs are at most 127, so the 16-bit sums of two products cannot saturate.
                let pair_sums = _mm256_maddubs_epi16(_mm256_set1_epi32(inputs), weights[half]);
                let products = _mm256_madd_epi16(pair_sums, _mm256_set1_epi16(1));
                sums[half] = _mm256_add_epi32(sums[half], products);
            }
            cast(sums)
        }
    );
}

#[inline(always)]
pub fn unpack_bit_planes<S: Simd>(simd: S, planes: [u64; 4]) -> [u8; 64] {
    let (zero, mut bytes) = (u8x64::splat(simd, 0), u8x64::splat(simd, 0));
    for (bit, plane) in planes.into_iter().enumerate() {
        bytes |= mask8x64::from_bitmask(simd, plane).select(u8x64::splat(simd, 1 << bit), zero);
    }
    bytes.to_array()
}
