//! `stockbear-planes` in floating point, quantised on export.

use anyhow::Result;
use arrayvec::ArrayVec;
use itertools::izip;
use rand::Rng;

use super::learner::{
    Learner, ParameterGroup, Tensors, add_rows, add_scaled, compute_value_loss, fill_uniform,
};
use crate::backend::{
    Aligned, Backend, Kernels, ScaledRow, allocate_zeros, collect_aligned, dispatch, vectorized,
};
use crate::data::Sample;
use crate::game::for_each_piece;
use crate::network::Network;
use crate::network::planes::{
    ACCUMULATOR_SCALE, INPUTS, KING_BUCKET_COUNT, OUTPUT_BUCKET_COUNT, OUTPUT_SCALE,
    OUTPUT_WEIGHT_SCALE, PIECE_SQUARE_COUNT, Perspective, Planes, Weights, get_output_bucket,
};

/// A full board of such weights and a bias still fit in 16 bits.
const HIDDEN_LIMIT: f32 = (i16::MAX / 65) as f32 / ACCUMULATOR_SCALE as f32;
/// Pieces in a typical position, which is the hidden layer's real fan-in.
const TYPICAL_PIECES: usize = 24;

/// A king bucket sees only part of the data, so its own weights have a lower learning rate.
const BUCKET_RATE_SCALE: f32 = 0.5;

/// A feature weight is the sum of a part that all king buckets share (a factoriser) and the
/// bucket's own.
pub struct PlanesLearner {
    /// The shared and the own parts, the hidden biases, and the output weights and biases.
    tensors: [Aligned<f32>; 5],
    /// The sums of the two parts, `[INPUTS][width]`.
    hidden: Aligned<f32>,
}

impl PlanesLearner {
    pub fn from_random_weights(width: usize, rng: &mut impl Rng) -> Self {
        let mut tensors = [
            PIECE_SQUARE_COUNT * width,
            INPUTS * width,
            width,
            OUTPUT_BUCKET_COUNT * 2 * width,
            OUTPUT_BUCKET_COUNT,
        ]
        .map(allocate_zeros);
        fill_uniform(&mut tensors[0], 4 * TYPICAL_PIECES, rng);
        fill_uniform(&mut tensors[3], 2 * width, rng);
        Self::from_tensors(tensors)
    }

    pub fn new(network: &Planes) -> Self {
        let Weights { hidden, hidden_bias, output, output_bias } = network.get_weights();
        let widen = |values: &[i16], one: i16| {
            collect_aligned(values.iter().map(|&value| f32::from(value) / f32::from(one)))
        };
        let (mut shared, mut own) = (
            allocate_zeros(PIECE_SQUARE_COUNT * network.get_width()),
            widen(hidden, ACCUMULATOR_SCALE),
        );
        for king_bucket in own.chunks_exact(shared.len()) {
            add_scaled(&mut shared, (KING_BUCKET_COUNT as f32).recip(), king_bucket);
        }
        own.chunks_exact_mut(shared.len())
            .for_each(|king_bucket| add_scaled(king_bucket, -1.0, &shared));
        Self::from_tensors([
            shared,
            own,
            widen(hidden_bias, ACCUMULATOR_SCALE),
            widen(output, OUTPUT_WEIGHT_SCALE),
            collect_aligned(output_bias.iter().map(|&bias| bias as f32 / OUTPUT_SCALE as f32)),
        ])
    }

    fn from_tensors(tensors: [Aligned<f32>; 5]) -> Self {
        let mut learner = Self { hidden: allocate_zeros(tensors[1].len()), tensors };
        learner.sum_feature_weights();
        learner
    }

    fn sum_feature_weights(&mut self) {
        let [shared, own, ..] = &self.tensors;
        for (sums, own) in self.hidden.chunks_mut(shared.len()).zip(own.chunks(shared.len())) {
            for (sum, shared, own) in izip!(sums, &shared[..], own) {
                *sum = (shared + own).clamp(-HIDDEN_LIMIT, HIDDEN_LIMIT);
            }
        }
    }

    #[inline(always)]
    fn backpropagate_batch<B: Backend>(
        &self,
        backend: B,
        samples: &[Sample],
        gradient: &mut Tensors,
    ) -> f64 {
        let Self { tensors: [.., hidden_bias, output, output_bias], hidden } = self;
        let [
            shared_gradients,
            hidden_gradients,
            hidden_bias_gradients,
            output_gradients,
            output_bias_gradients,
        ] = &mut gradient[..]
        else {
            unreachable!("a gradient has the shape of the parameters")
        };
        let width = hidden_bias.len();
        let (mut sums, mut units, mut total) =
            (allocate_zeros::<f32>(2 * width), allocate_zeros::<f32>(2 * width), 0.0);
        for sample in samples {
            let board = sample.to_board();
            let views = [
                Perspective::new(&board, sample.side_to_move),
                Perspective::new(&board, !sample.side_to_move),
            ];
            let mut inputs = [const { ArrayVec::<ScaledRow, 64>::new_const() }; 2];
            for_each_piece(&board, |piece_square| {
                for (inputs, view) in inputs.iter_mut().zip(views) {
                    inputs.push(ScaledRow {
                        row: view.get_feature_index(piece_square) as u32,
                        scale: 1.0,
                    });
                }
            });
            for (inputs, sums) in inputs.iter().zip(sums.chunks_exact_mut(width)) {
                backend.sum_rows(hidden_bias, hidden, inputs, sums);
            }
            units
                .iter_mut()
                .zip(sums.iter())
                .for_each(|(unit, sum)| *unit = sum.clamp(0.0, 1.0).powi(2));
            let bucket = get_output_bucket(&board);
            let weights = &output[bucket * 2 * width..][..2 * width];
            let (loss, output_gradient) = compute_value_loss(
                (backend.compute_dot_product(&units, weights) + output_bias[bucket]).tanh(),
                sample.value,
            );
            total += f64::from(loss);

            output_bias_gradients[bucket] += output_gradient;
            add_scaled(&mut output_gradients[bucket * 2 * width..], output_gradient, &units);
            for (sum, weight) in sums.iter_mut().zip(weights) {
                let unclipped = if *sum > 0.0 && *sum < 1.0 { *sum } else { 0.0 };
                *sum = 2.0 * output_gradient * weight * unclipped;
            }
            for (inputs, gradients) in inputs.iter().zip(sums.chunks_exact(width)) {
                add_scaled(hidden_bias_gradients, 1.0, gradients);
                backend.scatter_add_rows(gradients, inputs, hidden_gradients);
            }
        }
        shared_gradients.fill(0.0);
        add_rows(shared_gradients, hidden_gradients);
        total
    }
}

impl Learner for PlanesLearner {
    fn get_parameters(&self) -> Vec<&[f32]> {
        self.tensors.iter().map(|tensor| &tensor[..]).collect()
    }

    fn list_parameter_groups(&self) -> Vec<ParameterGroup> {
        let within = |limit| ParameterGroup { limit, ..ParameterGroup::DECAYED };
        let hidden = within(HIDDEN_LIMIT);
        vec![
            hidden,
            ParameterGroup { learning_rate_scale: BUCKET_RATE_SCALE, ..hidden },
            hidden,
            within(1.0),
            within(100.0),
        ]
    }

    fn update_parameters(&mut self, change: &mut dyn FnMut(Vec<&mut [f32]>)) {
        change(self.tensors.iter_mut().map(|tensor| &mut tensor[..]).collect());
        self.sum_feature_weights();
    }

    fn accumulate_gradients(
        &self,
        kernels: Kernels,
        samples: &[Sample],
        gradient: &mut Tensors,
    ) -> f64 {
        dispatch!(kernels, backend => {
            vectorized!(backend, self.backpropagate_batch(backend, samples, gradient))
        })
    }

    fn export_network(&self) -> Result<Network> {
        let Self { tensors: [.., hidden_bias, output, output_bias], hidden } = self;
        let round = |values: &[f32], one: i16| {
            collect_aligned(values.iter().map(|value| (value * f32::from(one)).round() as i16))
        };
        let network = Planes::new(Weights {
            hidden: round(hidden, ACCUMULATOR_SCALE),
            hidden_bias: round(hidden_bias, ACCUMULATOR_SCALE),
            output: round(output, OUTPUT_WEIGHT_SCALE),
            output_bias: collect_aligned(
                output_bias.iter().map(|bias| (bias * OUTPUT_SCALE as f32).round() as i32),
            ),
        });
        Ok(Network::Planes(Box::new(network?)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::random::create_random_stream;
    use crate::train::learner::tests::{check_export, check_gradients};

    #[test]
    fn gradients_match_finite_differences() {
        check_gradients(&mut PlanesLearner::from_random_weights(
            72,
            &mut create_random_stream(1, "test", [0, 0]),
        ));
    }

    #[test]
    fn quantized_network_matches_the_float_network() {
        let learner =
            PlanesLearner::from_random_weights(72, &mut create_random_stream(2, "test", [0, 0]));
        check_export(&learner, 0.02);
        let Network::Planes(exported) = learner.export_network().unwrap() else {
            panic!("wrong network")
        };
        check_export(&PlanesLearner::new(&exported), 0.003);
    }
}
