//! `backend-simd`: the kernels on portable vectors, compiled once for each instruction set.

mod dense;
mod fixed_point;
mod integer;
mod math;
mod nnue;
mod rows;
mod sparse;

use fearless_simd::Simd;

use super::{
    Backend, BytePair, CpuFeatures, FixedLayer, FixedTable, Lanes, LinearLayer, QuantizedLayer,
    ScaledRow, SparseMatrix,
};
use crate::backend::vectorized;

cfg_select! {
    target_arch = "x86_64" => {
        pub type Baseline = fearless_simd::Sse2;
        pub const BASELINE_NAME: &str = "simd (SSE2)";
        pub fn detect_baseline() -> Option<Baseline> {
            fearless_simd::Level::new().as_sse2()
        }
    }
    target_arch = "aarch64" => {
        pub type Baseline = fearless_simd::Neon;
        pub const BASELINE_NAME: &str = "simd (NEON)";
        pub fn detect_baseline() -> Option<Baseline> {
            fearless_simd::Level::new().as_neon()
        }
    }
    _ => {
        pub type Baseline = fearless_simd::Fallback;
        pub const BASELINE_NAME: &str = "simd (scalar)";
        pub fn detect_baseline() -> Option<Baseline> {
            Some(Baseline::new())
        }
    }
}

/// The tuned kernels for the instruction set `S`. Holding one proves that the CPU has it.
#[derive(Clone, Copy, Debug)]
pub struct SimdBackend<S>(pub(super) S);

impl<S: Simd> CpuFeatures for SimdBackend<S> {
    #[inline(always)]
    fn run_with_features<R>(self, work: impl FnOnce() -> R) -> R {
        self.0.vectorize(work)
    }
}

impl<S: Simd> Backend for SimdBackend<S> {
    fn apply_linear_layer(self, layer: &LinearLayer, input: &[f32], output: &mut [f32]) {
        vectorized!(self, dense::apply_linear_layer(self.0, layer, input, output));
    }

    #[inline(always)]
    fn sum_rows(self, start: &[f32], table: &[f32], rows: &[ScaledRow], sum: &mut [f32]) {
        vectorized!(self, rows::sum_rows(self.0, start, table, rows, sum));
    }

    #[inline(always)]
    fn scatter_add_rows(self, values: &[f32], rows: &[ScaledRow], table: &mut [f32]) {
        vectorized!(self, rows::scatter_add_rows(self.0, values, rows, table));
    }

    #[inline(always)]
    fn compute_dot_product(self, left: &[f32], right: &[f32]) -> f32 {
        vectorized!(self, rows::compute_dot_product(self.0, left, right))
    }

    fn multiply_sparse<const L: usize>(
        self,
        matrix: &SparseMatrix,
        input: &[[f32; L]],
        output: &mut [[f32; L]],
    ) {
        const { assert!(L == 1 || L == super::LANES) };
        let (input, output) = (input.as_flattened(), output.as_flattened_mut());
        if L == 1 {
            vectorized!(self, sparse::multiply_vector(self.0, matrix, input, output));
        } else {
            let (input, output) = (input.as_chunks().0, output.as_chunks_mut().0);
            vectorized!(self, sparse::multiply_batch(self.0, matrix, input, output));
        }
    }

    fn backpropagate_sparse(
        self,
        transposed: &SparseMatrix,
        input: &[Lanes],
        output_gradient: &[Lanes],
        input_gradient: &mut [Lanes],
        weight_gradient: &mut [f32],
    ) {
        let gradients = (output_gradient, input_gradient, weight_gradient);
        vectorized!(self, sparse::backpropagate_batch(self.0, transposed, input, gradients));
    }

    fn apply_fixed_layer(
        self,
        layer: &FixedLayer,
        drive: &[Lanes],
        inputs: &FixedTable,
        outputs: &mut FixedTable,
    ) {
        vectorized!(self, fixed_point::apply_fixed_layer(self.0, layer, drive, inputs, outputs));
    }

    fn apply_tanh(self, values: &mut [f32]) {
        vectorized!(self, math::map_lanes::<S, math::Tanh>(self.0, values));
    }

    fn apply_exp(self, values: &mut [f32]) {
        vectorized!(self, math::map_lanes::<S, math::Exp>(self.0, values));
    }

    fn apply_normal_cdf(self, values: &mut [f32]) {
        vectorized!(self, math::map_lanes::<S, math::NormalCdf>(self.0, values));
    }

    fn sum_integer_rows(self, start: &[i16], table: &[i16], rows: [&[u16]; 2], sum: &mut [i16]) {
        vectorized!(self, integer::sum_rows(self.0, start, table, rows, sum));
    }

    #[inline(always)]
    fn apply_row_delta<const A: usize, const R: usize>(
        self,
        start: &[i16],
        added: [&[i16]; A],
        removed: [&[i16]; R],
        sum: &mut [i16],
    ) {
        vectorized!(self, integer::apply_row_delta(self.0, start, added, removed, sum));
    }

    #[inline(always)]
    fn compute_screlu_dot(self, values: &[i16], weights: &[i16], ceiling: i16) -> i32 {
        vectorized!(self, integer::compute_screlu_dot(self.0, values, weights, ceiling))
    }

    #[inline(always)]
    fn sum_byte_rows(self, start: &[i16], table: &[BytePair], rows: [&[u16]; 2], sum: &mut [i16]) {
        vectorized!(self, nnue::sum_byte_rows(self.0, start, table, rows, sum));
    }

    #[inline(always)]
    fn multiply_clipped_halves(self, accumulator: &[i16], products: &mut [i8]) {
        vectorized!(self, nnue::multiply_clipped_halves(self.0, accumulator, products));
    }

    #[inline(always)]
    fn apply_sparse_layer(self, layer: &QuantizedLayer<16>, inputs: &[i8]) -> [i32; 16] {
        vectorized!(self, nnue::apply_sparse_layer(self.0, layer, inputs))
    }

    #[inline(always)]
    fn apply_dense_layer(self, layer: &QuantizedLayer<32>, inputs: &[i8; 32]) -> [i32; 32] {
        vectorized!(self, nnue::apply_dense_layer(self.0, layer, inputs))
    }

    #[inline(always)]
    fn unpack_bit_planes(self, planes: [u64; 4]) -> [u8; 64] {
        vectorized!(self, nnue::unpack_bit_planes(self.0, planes))
    }
}
