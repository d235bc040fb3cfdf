//! Training `stockbear`.
//!
//! The piece codes are large and positive, which makes the problem ill-conditioned. The learner
//! holds weights for standardised inputs, and folds them into the card's layout after each step.

use anyhow::Result;
use ndarray::linalg::general_mat_mul;
use ndarray::s;
use rand::Rng;

use super::learner::{
    Learner, ParameterGroup, Tensors, add_outer_products, add_rows, add_scaled, compute_value_loss,
    fill_uniform,
};
use crate::backend::{
    Backend, Kernels, allocate_zeros, as_table, as_table_mut, dispatch, vectorized,
};
use crate::data::Sample;
use crate::network::stockbear::{
    FIRST_LAYER_SIZE, INPUTS, PADDED_FIRST_LAYER_SIZE, SECOND_LAYER_SIZE, StockBear, TENSORS,
    Weights,
};
use crate::network::{CENTIPAWN_SCALE, Network};

/// The learner's output is the argument of tanh, and the card's is pawns.
const PAWNS_PER_UNIT: f32 = CENTIPAWN_SCALE / 100.0;
const MICRO_BATCH: usize = 192;

/// Roughly an input's mean and standard deviation over played games.
fn get_input_mean_and_std(input: usize) -> (f32, f32) {
    match input / 8 {
        0 | 1 => (4.5, 6.0),
        2..=5 => (3.5, 6.5),
        6 | 7 => (7.0, 9.0),
        _ => (0.5, 0.5),
    }
}

fn fold_standardization(standardised: &Weights) -> StockBear {
    let mut weights = standardised.clone();
    let [fc1, fc1_bias, _, _, fc3, fc3_bias] = &mut weights;
    for (row, bias) in fc1.chunks_mut(INPUTS).zip(fc1_bias.iter_mut()) {
        for (weight, (mean, deviation)) in row.iter_mut().zip((0..).map(get_input_mean_and_std)) {
            *weight /= deviation;
            *bias -= *weight * mean;
        }
    }
    fc3.iter_mut().chain(fc3_bias.iter_mut()).for_each(|weight| *weight *= PAWNS_PER_UNIT);
    StockBear::new(weights, true)
}

pub struct StockBearLearner {
    standardised: Weights,
    network: StockBear,
}

impl StockBearLearner {
    pub fn from_random_weights(rng: &mut impl Rng) -> Self {
        let mut standardised = TENSORS.map(|(_, shape)| allocate_zeros(shape.iter().product()));
        for (tensor, inputs) in standardised.iter_mut().zip([
            INPUTS,
            INPUTS,
            FIRST_LAYER_SIZE,
            FIRST_LAYER_SIZE,
            SECOND_LAYER_SIZE,
            SECOND_LAYER_SIZE,
        ]) {
            fill_uniform(tensor, inputs, rng);
        }
        Self { network: fold_standardization(&standardised), standardised }
    }

    pub fn new(network: &StockBear) -> Self {
        let mut standardised = network.get_weights().clone();
        let [fc1, fc1_bias, _, _, fc3, fc3_bias] = &mut standardised;
        for (row, bias) in fc1.chunks_mut(INPUTS).zip(fc1_bias.iter_mut()) {
            for (weight, (mean, deviation)) in row.iter_mut().zip((0..).map(get_input_mean_and_std))
            {
                *bias += *weight * mean;
                *weight *= deviation;
            }
        }
        fc3.iter_mut().chain(fc3_bias.iter_mut()).for_each(|weight| *weight /= PAWNS_PER_UNIT);
        Self { network: fold_standardization(&standardised), standardised }
    }

    #[inline(always)]
    fn backpropagate_batch<B: Backend>(
        &self,
        backend: B,
        samples: &[Sample],
        gradient: &mut Tensors,
    ) -> f64 {
        let [_, _, fc2, _, fc3, _] = &self.standardised;
        let [
            fc1_gradients,
            fc1_bias_gradients,
            fc2_gradients,
            fc2_bias_gradients,
            fc3_gradients,
            fc3_bias_gradients,
        ] = &mut gradient[..]
        else {
            unreachable!("a gradient has the shape of the parameters")
        };
        // The first layer's gradients with respect to the raw codes, which are sparse.
        let (mut raw_gradients, mut raw_bias_gradients) = (
            allocate_zeros::<f32>(INPUTS * PADDED_FIRST_LAYER_SIZE),
            [0.0; PADDED_FIRST_LAYER_SIZE],
        );
        let mut padded_fc2_gradients =
            allocate_zeros::<f32>(SECOND_LAYER_SIZE * PADDED_FIRST_LAYER_SIZE);
        let mut total = 0.0;
        for samples in samples.chunks(MICRO_BATCH) {
            let inputs: Vec<_> = samples
                .iter()
                .map(|sample| {
                    self.network.compute_features(&sample.to_board(), sample.side_to_move)
                })
                .collect();
            let mut first: Vec<_> = inputs
                .iter()
                .map(|inputs| self.network.compute_first_layer(backend, inputs))
                .collect();
            let (mut second, mut pawns) =
                (vec![[0.0; SECOND_LAYER_SIZE]; samples.len()], vec![0.0; samples.len()]);
            self.network.compute_outputs(backend, &mut first, &mut second, &mut pawns);

            for ((sample, pawns), units) in samples.iter().zip(pawns).zip(&mut second) {
                let (loss, gradient) = compute_value_loss(
                    (pawns / PAWNS_PER_UNIT).tanh(),
                    sample.side_to_move.fold_wb(sample.value, -sample.value),
                );
                total += f64::from(loss);
                fc3_bias_gradients[0] += gradient;
                add_scaled(fc3_gradients, gradient, units);
                units.iter_mut().zip(fc3.iter()).for_each(|(unit, weight)| {
                    *unit = if *unit > 0.0 { gradient * weight } else { 0.0 }
                });
            }
            let second_gradients = second.as_flattened();
            add_rows(fc2_bias_gradients, second_gradients);
            add_outer_products(
                &mut padded_fc2_gradients,
                second_gradients,
                first.as_flattened(),
                samples.len(),
            );

            let mut first_gradients = vec![[0.0; PADDED_FIRST_LAYER_SIZE]; samples.len()];
            let mut table =
                as_table_mut(first_gradients.as_flattened_mut(), PADDED_FIRST_LAYER_SIZE);
            general_mat_mul(
                1.0,
                &as_table(second_gradients, SECOND_LAYER_SIZE),
                &as_table(fc2, FIRST_LAYER_SIZE),
                0.0,
                &mut table.slice_mut(s![.., ..FIRST_LAYER_SIZE]),
            );
            for ((gradients, units), inputs) in first_gradients.iter_mut().zip(&first).zip(&inputs)
            {
                gradients.iter_mut().zip(units).for_each(|(gradient, &unit)| {
                    *gradient = if unit > 0.0 { *gradient } else { 0.0 }
                });
                add_scaled(&mut raw_bias_gradients, 1.0, gradients);
                backend.scatter_add_rows(gradients, inputs, &mut raw_gradients);
            }
        }
        for (gradients, padded) in fc2_gradients
            .chunks_mut(FIRST_LAYER_SIZE)
            .zip(padded_fc2_gradients.chunks(PADDED_FIRST_LAYER_SIZE))
        {
            add_scaled(gradients, 1.0, padded);
        }
        add_scaled(fc1_bias_gradients, 1.0, &raw_bias_gradients);
        for (unit, gradients) in fc1_gradients.chunks_mut(INPUTS).enumerate() {
            for (input, gradient) in gradients.iter_mut().enumerate() {
                let (mean, deviation) = get_input_mean_and_std(input);
                *gradient += (raw_gradients[input * PADDED_FIRST_LAYER_SIZE + unit]
                    - mean * raw_bias_gradients[unit])
                    / deviation;
            }
        }
        total
    }
}

impl Learner for StockBearLearner {
    fn get_parameters(&self) -> Vec<&[f32]> {
        self.standardised.iter().map(|tensor| &tensor[..]).collect()
    }

    fn list_parameter_groups(&self) -> Vec<ParameterGroup> {
        vec![ParameterGroup::DECAYED; TENSORS.len()]
    }

    fn update_parameters(&mut self, change: &mut dyn FnMut(Vec<&mut [f32]>)) {
        change(self.standardised.iter_mut().map(|tensor| &mut tensor[..]).collect());
        self.network = fold_standardization(&self.standardised);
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
        Ok(Network::StockBear(Box::new(fold_standardization(&self.standardised))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::random::create_random_stream;
    use crate::train::learner::tests::{check_export, check_gradients};

    #[test]
    fn gradients_match_finite_differences() {
        check_gradients(&mut StockBearLearner::from_random_weights(&mut create_random_stream(
            1,
            "test",
            [0, 0],
        )));
    }

    #[test]
    fn standardization_round_trips() {
        let learner =
            StockBearLearner::from_random_weights(&mut create_random_stream(2, "test", [0, 0]));
        check_export(&learner, 1e-5);
        let (before, after) = (
            learner.get_parameters().concat(),
            StockBearLearner::new(&learner.network).get_parameters().concat(),
        );
        assert_eq!(before.len(), 9865);
        assert!(before.iter().zip(after).all(|(before, after)| (before - after).abs() < 1e-5));
    }
}
