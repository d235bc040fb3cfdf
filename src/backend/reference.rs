//! `backend-ndarray`: reference implementations of the kernels, in safe code.

use itertools::izip;
use ndarray::{ArrayView1, Zip, aview_mut1, aview1, aview2, s};

use super::matrix::iter_entries;
use super::{
    Backend, BytePair, CpuFeatures, FIXED_ONE, FixedLayer, FixedTable, LANES, Lanes, LinearLayer,
    MAX_ACTIVATION, QuantizedLayer, ScaledRow, SparseMatrix, as_table, as_table_mut,
};

/// The plain kernels.
#[derive(Clone, Copy, Debug)]
pub struct NdarrayBackend;

fn apply_quantized_layer<const N: usize>(layer: &QuantizedLayer<N>, inputs: &[i8]) -> [i32; N] {
    let mut sums = layer.biases;
    for (block, inputs) in layer.blocks.iter().zip(inputs.as_chunks::<4>().0) {
        for (sum, weights) in sums.iter_mut().zip(block) {
            *sum += (0..4).map(|i| i32::from(weights[i]) * i32::from(inputs[i])).sum::<i32>();
        }
    }
    sums
}

impl CpuFeatures for NdarrayBackend {}

impl Backend for NdarrayBackend {
    fn apply_linear_layer(self, layer: &LinearLayer, input: &[f32], output: &mut [f32]) {
        let input = as_table(input, layer.inputs);
        let mut output = as_table_mut(output, layer.outputs);
        for (first, bias, weights) in layer.iter_panels() {
            let panel = input.dot(&aview2(weights)) + aview1(bias);
            let width = LANES.min(layer.outputs - first);
            output.slice_mut(s![.., first..first + width]).assign(&panel.slice(s![.., ..width]));
        }
    }

    fn sum_rows(self, start: &[f32], table: &[f32], rows: &[ScaledRow], sum: &mut [f32]) {
        let table = as_table(table, sum.len());
        sum.copy_from_slice(start);
        for &ScaledRow { row, scale } in rows {
            aview_mut1(sum).scaled_add(scale, &table.row(row as usize));
        }
    }

    fn scatter_add_rows(self, values: &[f32], rows: &[ScaledRow], table: &mut [f32]) {
        let mut table = as_table_mut(table, values.len());
        for &ScaledRow { row, scale } in rows {
            table.row_mut(row as usize).scaled_add(scale, &aview1(values));
        }
    }

    fn compute_dot_product(self, left: &[f32], right: &[f32]) -> f32 {
        aview1(left).dot(&aview1(right))
    }

    fn multiply_sparse<const L: usize>(
        self,
        matrix: &SparseMatrix,
        input: &[[f32; L]],
        output: &mut [[f32; L]],
    ) {
        for (row, sum) in matrix.iter_rows(input.len()).zip(output) {
            *sum = [0.0; L];
            for (column, weight) in iter_entries(row) {
                aview_mut1(sum).scaled_add(weight, &aview1(&input[column]));
            }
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
        self.multiply_sparse(transposed, output_gradient, input_gradient);
        let rows = transposed.iter_rows(output_gradient.len()).zip(input);
        let products = rows.flat_map(|(row, input)| {
            iter_entries(row)
                .map(|(column, _)| self.compute_dot_product(input, &output_gradient[column]))
        });
        weight_gradient.iter_mut().zip(products).for_each(|(sum, product)| *sum += product);
    }

    fn apply_fixed_layer(
        self,
        layer: &FixedLayer,
        drive: &[Lanes],
        inputs: &FixedTable,
        outputs: &mut FixedTable,
    ) {
        for ((row, quads), output) in layer.iter_rows().zip(outputs) {
            let mut products = [0i16; LANES];
            for (column, [weight, _]) in
                quads.iter().flat_map(|quad| quad.columns.into_iter().zip(quad.weights))
            {
                for (product, value) in products.iter_mut().zip(inputs[usize::from(column)]) {
                    *product = product.wrapping_add(
                        ((i32::from(value) * i32::from(weight) + (1 << 14)) >> 15) as i16,
                    );
                }
            }
            let terms = row.terms;
            *output = std::array::from_fn(|lane| {
                let drive = terms.drive.map_or(0.0, |unit| drive[usize::from(unit)][lane]);
                let sum = terms.offset
                    + terms.scale * drive
                    + row.product_scale * f32::from(products[lane]);
                let retained =
                    terms.retention * f32::from(inputs[usize::from(terms.previous)][lane]);
                (retained + FIXED_ONE * (terms.constant + layer.gain * sum.tanh())) as i16
            });
        }
    }

    fn apply_tanh(self, values: &mut [f32]) {
        aview_mut1(values).mapv_inplace(f32::tanh);
    }

    fn apply_exp(self, values: &mut [f32]) {
        aview_mut1(values).mapv_inplace(f32::exp);
    }

    fn apply_normal_cdf(self, values: &mut [f32]) {
        aview_mut1(values).mapv_inplace(|x| 0.5 * (1.0 + libm::erff(x / std::f32::consts::SQRT_2)));
    }

    fn sum_integer_rows(self, start: &[i16], table: &[i16], rows: [&[u16]; 2], sum: &mut [i16]) {
        sum.copy_from_slice(start);
        for (rows, sign) in rows.into_iter().zip([1, -1]) {
            for &row in rows {
                for (sum, value) in sum.iter_mut().zip(&table[usize::from(row) * start.len()..]) {
                    *sum = sum.wrapping_add(value.wrapping_mul(sign));
                }
            }
        }
    }

    fn apply_row_delta<const A: usize, const R: usize>(
        self,
        start: &[i16],
        added: [&[i16]; A],
        removed: [&[i16]; R],
        sum: &mut [i16],
    ) {
        sum.copy_from_slice(start);
        for row in added {
            aview_mut1(sum)
                .zip_mut_with(&aview1(row), |sum, &value| *sum = sum.wrapping_add(value));
        }
        for row in removed {
            aview_mut1(sum)
                .zip_mut_with(&aview1(row), |sum, &value| *sum = sum.wrapping_sub(value));
        }
    }

    fn compute_screlu_dot(self, values: &[i16], weights: &[i16], ceiling: i16) -> i32 {
        Zip::from(ArrayView1::from(values)).and(weights).fold(0, |sum, &value, &weight| {
            sum + i32::from(value.clamp(0, ceiling)).pow(2) * i32::from(weight)
        })
    }

    fn sum_byte_rows(self, start: &[i16], table: &[BytePair], rows: [&[u16]; 2], sum: &mut [i16]) {
        sum.copy_from_slice(start);
        let (low_sums, high_sums) = sum.split_at_mut(start.len() / 2);
        for (rows, sign) in rows.into_iter().zip([1, -1]) {
            for &row in rows {
                let pairs = &table[usize::from(row) * low_sums.len()..];
                for (low_sum, high_sum, pair) in izip!(&mut *low_sums, &mut *high_sums, pairs) {
                    let [low, high] = pair.unpack_pair();
                    *low_sum = low_sum.wrapping_add(sign * i16::from(low));
                    *high_sum = high_sum.wrapping_add(sign * i16::from(high));
                }
            }
        }
    }

    fn multiply_clipped_halves(self, accumulator: &[i16], products: &mut [i8]) {
        let (low_half, high_half) = accumulator.split_at(products.len());
        for (product, &low, &high) in izip!(products, low_half, high_half) {
            *product = (low.clamp(0, MAX_ACTIVATION) * high.clamp(0, MAX_ACTIVATION) / 128) as i8;
        }
    }

    fn apply_sparse_layer(self, layer: &QuantizedLayer<16>, inputs: &[i8]) -> [i32; 16] {
        apply_quantized_layer(layer, inputs)
    }

    fn apply_dense_layer(self, layer: &QuantizedLayer<32>, inputs: &[i8; 32]) -> [i32; 32] {
        apply_quantized_layer(layer, inputs)
    }

    fn unpack_bit_planes(self, planes: [u64; 4]) -> [u8; 64] {
        std::array::from_fn(|j| (0..4).map(|i| ((planes[i] >> j & 1) << i) as u8).sum())
    }
}
