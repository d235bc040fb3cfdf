//! The human network's cross-entropy and its gradient.

use super::examples::Example;
use crate::backend::{Backend, LinearLayer, vectorized};
use crate::network::human::{Activations, FIRST_WIDTH, Features, HumanNetwork, SECOND_WIDTH};
use crate::train::learner::{Tensors, add_outer_products, add_rows, add_scaled};

/// Sums over examples.
#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    pub cross_entropy: f64,
    pub top1_count: usize,
}

impl std::iter::Sum for Totals {
    fn sum<I: Iterator<Item = Self>>(totals: I) -> Self {
        totals.fold(Self::default(), |left, right| Self {
            cross_entropy: left.cross_entropy + right.cross_entropy,
            top1_count: left.top1_count + right.top1_count,
        })
    }
}

/// Measures `examples`. With a `gradient` they are training examples, and theirs is added to it.
pub fn run_examples<B: Backend>(
    backend: B,
    network: &HumanNetwork,
    examples: &[&Example],
    mut gradient: Option<&mut Tensors>,
) -> Totals {
    let (mut layers, mut totals) = (Activations::default(), Totals::default());
    let second_weights = &network.get_weights()[1];
    let transposed = LinearLayer::new(SECOND_WIDTH, &[0.0; FIRST_WIDTH], |input, output| {
        second_weights[input * SECOND_WIDTH + output]
    });
    vectorized!(
        backend,
        for example in examples {
            let counted_move = gradient.is_some().then_some(example.played_move);
            let features =
                Features::new(&example.get_observation(), &network.opening_counts, counted_move);
            network.run_forward(backend, &features, &mut layers);
            let played = layers.probabilities[example.played_index];
            totals.cross_entropy -= f64::from(played.max(f32::MIN_POSITIVE).ln());
            totals.top1_count += usize::from(
                layers.probabilities.iter().filter(|&&other| other >= played).count() == 1,
            );
            if let Some(gradient) = &mut gradient {
                layers.probabilities[example.played_index] -= 1.0;
                backpropagate_errors(backend, (network, &transposed), &features, &layers, gradient);
            }
        }
    );
    totals
}

/// `layers.probabilities` holds the gradient of the logits.
#[inline(always)]
fn backpropagate_errors<B: Backend>(
    backend: B,
    (network, transposed): (&HumanNetwork, &LinearLayer),
    features: &Features,
    Activations { first, second, probabilities: errors }: &Activations,
    gradient: &mut Tensors,
) {
    let [rows, second_weights, second_biases, output_weights] = &mut gradient[..] else {
        unreachable!("the gradient has the shape of the weights")
    };
    let mask_inactive_units = |errors: &mut [f32], units: &[f32]| {
        errors
            .iter_mut()
            .zip(units)
            .for_each(|(error, &unit)| *error = if unit > 0.0 { *error } else { 0.0 });
    };
    let (mut first_errors, mut second_errors) = (vec![0.0; first.len()], vec![0.0; second.len()]);
    for (&error, units, unit_errors) in itertools::izip!(
        errors,
        second.chunks(SECOND_WIDTH),
        second_errors.chunks_mut(SECOND_WIDTH)
    ) {
        add_scaled(output_weights, error, units);
        add_scaled(unit_errors, error, &network.get_weights()[3]);
    }
    mask_inactive_units(&mut second_errors, second);
    add_rows(second_biases, &second_errors);
    add_outer_products(second_weights, first, &second_errors, errors.len());
    backend.apply_linear_layer(transposed, &second_errors, &mut first_errors);
    mask_inactive_units(&mut first_errors, first);
    let mut position_errors = [0.0; FIRST_WIDTH];
    add_rows(&mut position_errors, &first_errors);
    backend.scatter_add_rows(&position_errors, &features.position, rows);
    for (move_features, unit_errors) in features.moves.iter().zip(first_errors.chunks(FIRST_WIDTH))
    {
        backend.scatter_add_rows(unit_errors, move_features, rows);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::{Kernels, allocate_zeros, dispatch};
    use crate::data::random::create_random_stream;
    use crate::game::Game;
    use crate::network::human::{OpeningCounts, list_tensor_shapes};
    use crate::train::human::games::RatedPly;
    use crate::train::learner::fill_uniform;

    #[test]
    fn gradient_matches_finite_differences() {
        let (rng, mut game) = (&mut create_random_stream(1, "test", [0, 0]), Game::default());
        game.make_move(game.get_position().list_legal_moves()[3]);
        let example =
            Example::new(RatedPly { game_index: 0, ply: 0, rating: 1200 }, &[game]).unwrap();
        let mut weights = list_tensor_shapes().map(|shape| allocate_zeros(shape.iter().product()));
        let mut gradient = Tensors::from(weights.clone());
        weights.iter_mut().for_each(|tensor| fill_uniform(tensor, 25, rng));
        let mut network = HumanNetwork::new(weights, OpeningCounts::default());
        let compute_loss = |network: &HumanNetwork, gradient: Option<&mut Tensors>| {
            dispatch!(Kernels::select_fastest(), backend => {
                run_examples(backend, network, &[&example], gradient).cross_entropy as f32
            })
        };
        compute_loss(&network, Some(&mut gradient));
        for (index, gradient) in gradient.iter().enumerate() {
            let squared_norm: f32 = gradient.iter().map(|value| value * value).sum();
            let step = 0.002 / squared_norm.sqrt();
            let [higher, lower, _] = [step, -2.0 * step, step].map(|shift| {
                network.update_weights(|weights| add_scaled(&mut weights[index], shift, gradient));
                compute_loss(&network, None)
            });
            std::assert_matches!(
                (higher - lower) / (2.0 * step) / squared_norm,
                0.9..1.1,
                "tensor {index}"
            );
        }
    }
}
