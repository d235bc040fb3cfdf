//! The 16-bit recurrent layer.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i16x16, i32x8, i32x16};

use crate::backend::{FIXED_ONE, FixedLanes, FixedLayer, FixedTable, Lanes};

#[inline(always)]
pub fn apply_fixed_layer<S: Simd>(
    simd: S,
    layer: &FixedLayer,
    drive: &[Lanes],
    inputs: &FixedTable,
    outputs: &mut FixedTable,
) {
    // In one loop, the long dependency chain of each tanh would stall the next row's product.
    for ((_, quads), output) in layer.iter_rows().zip(&mut *outputs) {
        let mut product = i16x16::splat(simd, 0);
        for quad in quads {
            for index in 0..4 {
                let weights = i32x8::splat(simd, bytemuck::cast(quad.weights[index])).bitcast();
                product += multiply_fractions(
                    simd,
                    &inputs[usize::from(quad.columns[index]) % inputs.len()],
                    weights,
                );
            }
        }
        product.store_array(output);
    }
    for ((row, _), output) in layer.iter_rows().zip(outputs) {
        let (terms, product) = (&row.terms, i16x16::load_array_ref(simd, output));
        let mut sums = convert_to_floats(product).mul_add(row.product_scale, terms.offset);
        if let Some(unit) = terms.drive {
            sums =
                f32x16::load_array_ref(simd, &drive[usize::from(unit)]).mul_add(terms.scale, sums);
        }
        let previous =
            convert_to_floats(i16x16::load_array_ref(simd, &inputs[usize::from(terms.previous)]));
        let retained = previous.mul_add(terms.retention, terms.constant * FIXED_ONE);
        let states = approximate_tanh(sums).mul_add(layer.gain * FIXED_ONE, retained);
        let (low, high) = states.to_int::<i32x16<S>>().split();
        simd.saturating_narrow_i32x8(low, high).store_array(output);
    }
}

#[inline(always)]
fn convert_to_floats<S: Simd>(values: i16x16<S>) -> f32x16<S> {
    let (low, high) = values.simd.widen_i16x16(values);
    low.combine(high).to_float()
}

/// The [5/4] Padé approximant, which is within 0.0014 of tanh.
#[inline(always)]
fn approximate_tanh<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    let x = x.max(-3.6).min(3.6);
    let square = x * x;
    x * (square + 105.0).mul_add(square, 945.0) / square.mul_add(15.0, 420.0).mul_add(square, 945.0)
}

/// Returns `values · weights / 2¹⁵`, rounded to the nearest integer.
#[inline(always)]
fn multiply_fractions<S: Simd>(simd: S, values: &FixedLanes, weights: i16x16<S>) -> i16x16<S> {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = simd.level().as_avx2() {
        return multiply_fractions_avx2(avx2, values, weights.into()).simd_into(simd);
    }
    let (low, high) = simd.widening_mul_i16x16(i16x16::load_array_ref(simd, values), weights);
    simd.narrow_i32x8((low + (1 << 14)) >> 15, (high + (1 << 14)) >> 15)
}

#[cfg(target_arch = "x86_64")]
fearless_simd::kernel!(
    #[inline(always)]
    fn multiply_fractions_avx2(
        _simd: Avx2,
        values: &FixedLanes,
        weights: FixedLanes,
    ) -> FixedLanes {
        use bytemuck::cast;
        cast(std::arch::x86_64::_mm256_mulhrs_epi16(cast(*values), cast(weights)))
    }
);
