//! The interface of a backend.

use super::{BytePair, FixedLayer, FixedTable, Lanes, LinearLayer, QuantizedLayer, SparseMatrix};

/// A row of a table and the factor it is taken with: one non-zero input of a sparse layer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ScaledRow {
    /// The row's index.
    pub row: u32,
    /// The factor.
    pub scale: f32,
}

/// A token that proves that the CPU supports an instruction set.
pub trait CpuFeatures: Copy {
    /// Runs `work` with those features enabled for all that inlines into it.
    #[inline(always)]
    fn run_with_features<R>(self, work: impl FnOnce() -> R) -> R {
        work()
    }
}

/// The baseline instruction set of the target.
impl CpuFeatures for () {}

/// A set of kernels. Tables are row-major, with rows as long as the vector argument.
pub trait Backend: CpuFeatures + Send + Sync + 'static {
    /// Applies a linear layer to each row of `input`.
    fn apply_linear_layer(self, layer: &LinearLayer, input: &[f32], output: &mut [f32]);

    /// Sets `sum` to `start` plus the scaled `rows` of `table`.
    fn sum_rows(self, start: &[f32], table: &[f32], rows: &[ScaledRow], sum: &mut [f32]);

    /// Adds scaled copies of `values` to `rows` of `table`: the backward pass of `sum_rows`.
    fn scatter_add_rows(self, values: &[f32], rows: &[ScaledRow], table: &mut [f32]);

    /// The dot product.
    fn compute_dot_product(self, left: &[f32], right: &[f32]) -> f32;

    /// Multiplies by a sparse matrix, for `L` positions side by side. `L` is 1 or
    /// [`LANES`](super::LANES).
    fn multiply_sparse<const L: usize>(
        self,
        matrix: &SparseMatrix,
        input: &[[f32; L]],
        output: &mut [[f32; L]],
    );

    /// The backward pass of `multiply_sparse`, given the transposed matrix. It sets
    /// `input_gradient`, and adds to `weight_gradient`, which is in the order of
    /// [`SparseMatrix::iter_weight_indices`].
    fn backpropagate_sparse(
        self,
        transposed: &SparseMatrix,
        input: &[Lanes],
        output_gradient: &[Lanes],
        input_gradient: &mut [Lanes],
        weight_gradient: &mut [f32],
    );

    /// Computes the rows of `layer` in `outputs`. Its tanh may have an error of 0.002.
    fn apply_fixed_layer(
        self,
        layer: &FixedLayer,
        drive: &[Lanes],
        inputs: &FixedTable,
        outputs: &mut FixedTable,
    );

    /// Replaces each value by its hyperbolic tangent.
    fn apply_tanh(self, values: &mut [f32]);

    /// Replaces each value by its exponential. Results below 1e-37 need not be exact.
    fn apply_exp(self, values: &mut [f32]);

    /// Replaces each value by the standard normal distribution function, GELU's gate.
    fn apply_normal_cdf(self, values: &mut [f32]);

    /// Sets `sum` to `start` plus the first `rows` of `table` minus the second, wrapping on
    /// overflow.
    fn sum_integer_rows(self, start: &[i16], table: &[i16], rows: [&[u16]; 2], sum: &mut [i16]);

    /// Sets `sum` to `start` plus `added` minus `removed`, wrapping on overflow.
    fn apply_row_delta<const A: usize, const R: usize>(
        self,
        start: &[i16],
        added: [&[i16]; A],
        removed: [&[i16]; R],
        sum: &mut [i16],
    );

    /// Squared clipped ReLU (SCReLU): sums `clamp(value, 0, ceiling)² · weight`. Each `ceiling ·
    /// weight` must fit in 16 bits.
    fn compute_screlu_dot(self, values: &[i16], weights: &[i16], ceiling: i16) -> i32;

    /// [`Self::sum_integer_rows`] for 8-bit rows. `sum.len()` is a multiple of
    /// [`WIDTH_ALIGNMENT`](super::WIDTH_ALIGNMENT).
    fn sum_byte_rows(self, start: &[i16], table: &[BytePair], rows: [&[u16]; 2], sum: &mut [i16]);

    /// Clips `accumulator` to `0..=MAX_ACTIVATION`, multiplies its two halves element by element,
    /// and divides by 128. `accumulator.len()` is a multiple of
    /// [`WIDTH_ALIGNMENT`](super::WIDTH_ALIGNMENT).
    fn multiply_clipped_halves(self, accumulator: &[i16], products: &mut [i8]);

    /// Applies `layer` to non-negative `inputs`, most of which are zero. `inputs.len()` is a
    /// multiple of [`WIDTH_ALIGNMENT`](super::WIDTH_ALIGNMENT).
    fn apply_sparse_layer(self, layer: &QuantizedLayer<16>, inputs: &[i8]) -> [i32; 16];

    /// Applies `layer` to non-negative `inputs`.
    fn apply_dense_layer(self, layer: &QuantizedLayer<32>, inputs: &[i8; 32]) -> [i32; 32];

    /// Transposes a bit matrix: bit `i` of byte `j` of the result is bit `j` of `planes[i]`.
    fn unpack_bit_planes(self, planes: [u64; 4]) -> [u8; 64];

    /// Turns logits into probabilities.
    fn apply_softmax(self, logits: &mut [f32]) {
        let max_logit = logits.iter().copied().fold(f32::MIN, f32::max);
        logits.iter_mut().for_each(|logit| *logit -= max_logit);
        self.apply_exp(logits);
        let scale = logits.iter().sum::<f32>().recip();
        logits.iter_mut().for_each(|weight| *weight *= scale);
    }
}

/// Compiles a block with a backend's CPU features, so that its plain loops are vectorised too.
macro_rules! vectorized {
    ($backend:expr, $work:expr) => {
        $crate::backend::CpuFeatures::run_with_features(
            $backend,
            #[inline(always)]
            || $work,
        )
    };
}

pub(crate) use vectorized;
