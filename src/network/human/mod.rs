//! The human model: the probability that a person of a given rating plays each legal move.
//!
//! Each move's features pass through the same two hidden layers, and a softmax joins the moves.

mod board_features;
mod feature_list;
mod features;
mod files;
mod observation;
mod opening_counts;

use std::ops::RangeInclusive;

pub use features::{Features, count_features};
pub use files::HumanRelease;
pub use observation::{MoveObservation, Observation, REPLY_DEPTHS};
pub use opening_counts::OpeningCounts;

use crate::backend::{Aligned, Backend, LinearLayer, vectorized};

/// The ratings that the model distinguishes. Others are clamped to them.
pub const MODELLED_RATINGS: RangeInclusive<usize> = 600..=2600;
/// The units of the first hidden layer.
pub const FIRST_WIDTH: usize = 64;
/// The units of the second hidden layer.
pub const SECOND_WIDTH: usize = 32;

/// The feature rows, the second layer's weights by input, its biases, and the output weights.
pub type Weights = [Aligned<f32>; 4];

/// Returns the shape of each tensor of [`Weights`].
pub fn list_tensor_shapes() -> [Vec<usize>; 4] {
    let second_weights = vec![FIRST_WIDTH, SECOND_WIDTH];
    [vec![count_features(), FIRST_WIDTH], second_weights, vec![SECOND_WIDTH], vec![SECOND_WIDTH]]
}

/// The network, with its counts of opening moves.
#[derive(Debug)]
pub struct HumanNetwork {
    weights: Weights,
    second_layer: LinearLayer,
    /// How often the training games had each opening move.
    pub opening_counts: OpeningCounts,
}

/// The layers of one position, with a row for each move.
#[derive(Debug, Default)]
pub struct Activations {
    /// The first hidden layer, after its ReLU.
    pub first: Vec<f32>,
    /// The second hidden layer, after its ReLU.
    pub second: Vec<f32>,
    /// The probability of each move.
    pub probabilities: Vec<f32>,
}

impl HumanNetwork {
    /// `weights` must have the shapes of [`list_tensor_shapes`].
    pub fn new(weights: Weights, opening_counts: OpeningCounts) -> Self {
        Self { second_layer: build_second_layer(&weights), weights, opening_counts }
    }

    /// Returns the weights.
    pub fn get_weights(&self) -> &Weights {
        &self.weights
    }

    /// Applies `change` to the weights, and recomputes the derived data.
    pub fn update_weights(&mut self, change: impl FnOnce(&mut Weights)) {
        change(&mut self.weights);
        self.second_layer = build_second_layer(&self.weights);
    }

    /// Computes every layer for the moves of one position.
    pub fn run_forward<B: Backend>(
        &self,
        backend: B,
        features: &Features,
        layers: &mut Activations,
    ) {
        let ([rows, _, _, output_weights], move_count) = (&self.weights, features.moves.len());
        let Activations { first, second, probabilities } = layers;
        first.resize(move_count * FIRST_WIDTH, 0.0);
        second.resize(move_count * SECOND_WIDTH, 0.0);
        probabilities.resize(move_count, 0.0);
        vectorized!(backend, {
            let mut position_sums = [0.0; FIRST_WIDTH];
            backend.sum_rows(&[0.0; FIRST_WIDTH], rows, &features.position, &mut position_sums);
            for (move_features, sums) in features.moves.iter().zip(first.chunks_mut(FIRST_WIDTH)) {
                backend.sum_rows(&position_sums, rows, move_features, sums);
            }
            first.iter_mut().for_each(|unit| *unit = unit.max(0.0));
            backend.apply_linear_layer(&self.second_layer, first, second);
            second.iter_mut().for_each(|unit| *unit = unit.max(0.0));
            for (logit, units) in probabilities.iter_mut().zip(second.chunks(SECOND_WIDTH)) {
                *logit = backend.compute_dot_product(units, output_weights);
            }
            backend.apply_softmax(probabilities);
        });
    }
}

fn build_second_layer([_, weights, biases, _]: &Weights) -> LinearLayer {
    LinearLayer::new(FIRST_WIDTH, biases, |output, input| weights[input * SECOND_WIDTH + output])
}
