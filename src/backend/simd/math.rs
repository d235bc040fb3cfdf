//! Transcendental functions on vectors, accurate to a few units in the last place of 1.0.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use crate::backend::LANES;

/// A function of each lane. A trait rather than a closure, so that it is sure to be inlined.
pub trait Function {
    fn apply_function<S: Simd>(simd: S, x: f32x16<S>) -> f32x16<S>;
}

#[inline(always)]
pub fn map_lanes<S: Simd, F: Function>(simd: S, values: &mut [f32]) {
    let (blocks, rest) = values.as_chunks_mut::<LANES>();
    for block in blocks {
        F::apply_function(simd, f32x16::load_array_ref(simd, block)).store_array(block);
    }
    if !rest.is_empty() {
        let mut block = [0.0; LANES];
        block[..rest.len()].copy_from_slice(rest);
        let block = F::apply_function(simd, f32x16::load_array(simd, block)).to_array();
        rest.copy_from_slice(&block[..rest.len()]);
    }
}

/// Returns `e^(factor·x)` as a numerator and a denominator, so that `Tanh` needs one division.
/// `|factor·x|` is at most 87.
#[inline(always)]
fn compute_exp_ratio<S: Simd>(simd: S, x: f32x16<S>, factor: f32) -> (f32x16<S>, f32x16<S>) {
    // Adding 1.5·2²³ rounds to an integer and leaves it in the low bits.
    const ROUNDER: f32 = 12_582_912.0;
    let rounded = x.mul_add(factor * LOG2_E, ROUNDER);
    let rest = (rounded - ROUNDER).mul_add(-LN_2 / factor, x);
    // The [3/3] Padé approximant of e^r for |r| ≤ ln 2 / 2, with r = factor·rest.
    let square = rest * rest;
    let even = square.mul_add(factor * factor / 10.0, f32x16::splat(simd, 1.0));
    let odd = square.mul_add(factor * factor * factor / 120.0, factor / 2.0);
    let (numerator, denominator) = (odd.mul_add(rest, even), odd.mul_add(-rest, even));
    (f32x16::from_bits(numerator.to_bits() + (rounded.to_bits() << 23)), denominator)
}

/// Limits `x` to `±bound`. The operand order makes x86 pass a NaN through.
#[inline(always)]
fn clamp_magnitude<S: Simd>(simd: S, x: f32x16<S>, bound: f32) -> f32x16<S> {
    f32x16::splat(simd, bound).min(f32x16::splat(simd, -bound).max(x))
}

pub struct Exp;

impl Function for Exp {
    #[inline(always)]
    fn apply_function<S: Simd>(simd: S, x: f32x16<S>) -> f32x16<S> {
        let (numerator, denominator) = compute_exp_ratio(simd, clamp_magnitude(simd, x, 86.0), 1.0);
        numerator / denominator
    }
}

pub struct Tanh;

impl Function for Tanh {
    #[inline(always)]
    fn apply_function<S: Simd>(simd: S, x: f32x16<S>) -> f32x16<S> {
        let (numerator, denominator) = compute_exp_ratio(simd, clamp_magnitude(simd, x, 10.0), 2.0);
        (numerator - denominator) / (numerator + denominator)
    }
}

pub struct NormalCdf;

impl Function for NormalCdf {
    /// By Abramowitz and Stegun's formula 7.1.26, whose error in erf is below 1.5e-7.
    #[inline(always)]
    fn apply_function<S: Simd>(simd: S, x: f32x16<S>) -> f32x16<S> {
        const SERIES: [f32; 5] =
            [1.061_405_4, -1.453_152_1, 1.421_413_8, -0.284_496_72, 0.254_829_6];
        let one = f32x16::splat(simd, 1.0);
        let z = clamp_magnitude(simd, x.abs() * FRAC_1_SQRT_2, 6.0);
        let t = one / z.mul_add(0.327_591_1, one);
        let mut series = f32x16::splat(simd, SERIES[0]);
        for &coefficient in &SERIES[1..] {
            series = series.mul_add(t, coefficient);
        }
        let (numerator, denominator) = compute_exp_ratio(simd, z * z, -1.0);
        let tail = series * t * numerator / denominator * 0.5;
        x.simd_lt(0.0).select(tail, one - tail)
    }
}
