//! Tests of every backend and instruction set against the kernels' definitions, at unaligned sizes.

use rand::prelude::*;
use rand_pcg::Pcg64;

use super::*;

const WIDTHS: [usize; 7] = [1, 7, 16, 37, 100, 104, 256];

fn run_on_every_backend(check: impl Fn(Kernels, &mut Pcg64)) {
    for kernels in Kernels::list_available() {
        println!("{}", kernels.get_name());
        check(kernels, &mut Pcg64::seed_from_u64(1));
    }
}

fn draw_floats(rng: &mut Pcg64, count: usize) -> Vec<f32> {
    (0..count).map(|_| rng.random_range(-1.0..1.0)).collect()
}

#[track_caller]
fn assert_close(actual: f32, expected: f32, tolerance: f32) {
    assert!((actual - expected).abs() <= tolerance, "{actual} is not {expected}");
}

#[test]
fn linear_layer_equals_matrix_product() {
    run_on_every_backend(|kernels, rng| {
        for (rows, outputs) in (1..=14).zip(WIDTHS.into_iter().cycle()) {
            let (weights, bias) = (draw_floats(rng, outputs * 19), draw_floats(rng, outputs));
            let layer = LinearLayer::new(19, &bias, |output, input| weights[output * 19 + input]);
            let (input, mut output) =
                (draw_floats(rng, rows * 19), draw_floats(rng, rows * outputs));
            dispatch!(kernels, backend => backend.apply_linear_layer(&layer, &input, &mut output));
            for (index, &actual) in output.iter().enumerate() {
                let (row, unit) = (index / outputs, index % outputs);
                let terms = (0..19).map(|k| input[row * 19 + k] * weights[unit * 19 + k]);
                assert_close(actual, bias[unit] + terms.sum::<f32>(), 1e-5);
            }
        }
    });
}

#[test]
fn scatter_add_is_the_adjoint_of_sum_rows() {
    run_on_every_backend(|kernels, rng| {
        for width in WIDTHS {
            let rows = [(2, 0.5), (0, -1.0), (2, 2.0)].map(|(row, scale)| ScaledRow { row, scale });
            let (table, start) = (draw_floats(rng, 3 * width), draw_floats(rng, width));
            let (mut sum, mut spread) = (draw_floats(rng, width), table.clone());
            let dot = dispatch!(kernels, backend => {
                backend.sum_rows(&start, &table, &rows, &mut sum);
                backend.scatter_add_rows(&start, &rows, &mut spread);
                backend.compute_dot_product(&start, &sum)
            });
            assert_close(dot, start.iter().zip(&sum).map(|(a, b)| a * b).sum(), 1e-3);
            for i in 0..width {
                assert_close(sum[i], start[i] - table[i] + 2.5 * table[2 * width + i], 1e-5);
                assert_close(spread[i], table[i] - start[i], 1e-5);
                assert_close(spread[width + i], table[width + i], 0.0);
                assert_close(spread[2 * width + i], table[2 * width + i] + 2.5 * start[i], 1e-5);
            }
        }
    });
}

#[test]
fn sparse_products_sum_each_rows_entries() {
    run_on_every_backend(|kernels, rng| {
        let mut entry = || SparseEntry {
            column: rng.random_range(0..9),
            weight_index: rng.random_range(0..50),
        };
        let rows: Vec<Vec<SparseEntry>> =
            (0..20).map(|n| (0..n).map(|_| entry()).collect()).collect();
        let (weights, input) = (draw_floats(rng, 50), draw_floats(rng, 9 * LANES));
        let input: &[Lanes] = input.as_chunks().0;
        let first_lane: Vec<[f32; 1]> = input.iter().map(|lanes| [lanes[0]]).collect();
        let mut matrix = SparseMatrix::new(9, &rows);
        matrix.set_weights(&weights);
        let (mut batched, mut single) = ([[9.0; LANES]; 20], [[9.0]; 20]);
        dispatch!(kernels, backend => {
            backend.multiply_sparse(&matrix, input, &mut batched);
            backend.multiply_sparse(&matrix, &first_lane, &mut single);
        });
        for (index, row) in rows.iter().enumerate() {
            for (lane, &actual) in batched[index].iter().enumerate() {
                let terms = row
                    .iter()
                    .map(|e| weights[e.weight_index as usize] * input[e.column as usize][lane]);
                assert_close(actual, terms.sum(), 1e-5);
            }
            assert_close(single[index][0], batched[index][0], 1e-5);
        }
    });
}

#[test]
fn transcendental_functions_are_accurate_everywhere() {
    run_on_every_backend(|kernels, _| {
        let inputs: Vec<f32> =
            (-9000..=9000).map(|i| i as f32 / 450.0).chain([-1e30, 80.0]).collect();
        let (mut tanh, mut exp) = (inputs.clone(), inputs.clone());
        let mut cdf = [-1e30, -3.0, -1.0, 0.0, 0.5, 2.0, 1e30];
        dispatch!(kernels, backend => {
            backend.apply_tanh(&mut tanh);
            backend.apply_exp(&mut exp);
            backend.apply_normal_cdf(&mut cdf);
        });
        for (index, x) in inputs.into_iter().enumerate() {
            assert_close(tanh[index], x.tanh(), 3e-7);
            assert_close(exp[index], x.exp(), 5e-6 * x.exp() + 1e-37);
        }
        let tabulated = [0.0, 0.001_349_898, 0.158_655_26, 0.5, 0.691_462_46, 0.977_249_86, 1.0];
        cdf.into_iter()
            .zip(tabulated)
            .for_each(|(actual, exact)| assert_close(actual, exact, 3e-7));
    });
}

#[test]
fn integer_kernels_are_exact() {
    run_on_every_backend(|kernels, rng| {
        for width in WIDTHS {
            let mut row = |limit: i16| -> Vec<i16> {
                (0..width).map(|_| rng.random_range(-limit..=limit)).collect()
            };
            let (start, a, b, c, weights) = (row(300), row(300), row(300), row(300), row(128));
            let (mut sum, table) = (vec![0; width], [&a[..], &b, &c].concat());
            dispatch!(kernels, backend => backend.sum_integer_rows(&start, &table, [&[2, 0], &[1]], &mut sum));
            assert!((0..width).all(|i| sum[i] == start[i] + a[i] + c[i] - b[i]));
            let dot = dispatch!(kernels, backend => {
                backend.apply_row_delta(&start, [&a], [&b, &c], &mut sum);
                backend.compute_screlu_dot(&sum, &weights, 255)
            });
            assert!((0..width).all(|i| sum[i] == start[i] + a[i] - b[i] - c[i]));
            let terms =
                (0..width).map(|i| i32::from(sum[i].clamp(0, 255)).pow(2) * i32::from(weights[i]));
            assert_eq!(dot, terms.sum::<i32>());
        }
    });
}

#[test]
fn byte_row_sums_are_exact_at_the_extremes() {
    run_on_every_backend(|kernels, rng| {
        for width in [128, 256, 384, 640] {
            let mut rows: Vec<i8> = (0..8 * width).map(|_| rng.random()).collect();
            rows[..width].fill(127);
            rows[width..2 * width].fill(-127);
            let mut table = vec![BytePair::new(0, 0); 4 * width];
            rows.chunks(width)
                .zip(table.chunks_mut(width / 2))
                .for_each(|(row, pairs)| BytePair::pack_row(row, pairs));
            let (start, mut sum) = (vec![-100; width], vec![0; width]);
            for [added, removed] in
                [[&[0; 256][..], &[]], [&[], &[1; 256]], [&[1; 256], &[]], [&[2, 7, 3], &[5, 4]]]
            {
                dispatch!(kernels, backend => backend.sum_byte_rows(&start, &table, [added, removed], &mut sum));
                for (column, &actual) in sum.iter().enumerate() {
                    let sum_column = |indices: &[u16]| -> i32 {
                        indices
                            .iter()
                            .map(|&row| i32::from(rows[usize::from(row) * width + column]))
                            .sum()
                    };
                    assert_eq!(i32::from(actual), sum_column(added) - sum_column(removed) - 100);
                }
            }
        }
    });
}
