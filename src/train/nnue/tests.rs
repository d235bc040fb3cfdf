//! The trainer against the engine's forward pass and against finite differences.

use super::head::compute_loss;
use super::*;
use crate::data::random::create_random_stream;
use crate::network::nnue::{AccumulatorCache, OUTPUT_PER_CENTIPAWN};
use crate::network::{Model, NetworkKind, value_to_centipawns};
use crate::train::learner::tests::create_samples;

fn compute_batch_loss(trainer: &mut NnueTrainer, samples: &[Sample]) -> f64 {
    trainer.compute_gradients(samples, &Vec::from_iter(0..samples.len() as u32)).loss_sum
}

fn copy_state(trainer: &NnueTrainer) -> [Tensors; 3] {
    trainer.get_state().map(|tensors| crate::train::learner::copy_tensors(&tensors))
}

#[test]
fn initial_model_is_exported_unchanged_and_gives_the_engines_loss() {
    let Network::Nnue(network) = Model::load_embedded(NetworkKind::Nnue).unwrap().network else {
        unreachable!()
    };
    let (mut trainer, samples) =
        (NnueTrainer::from_network(&network, 0.0).unwrap(), create_samples(200));
    assert!(
        trainer.export_network().unwrap().serialize_files().unwrap()
            == network.serialize_files().unwrap()
    );
    let mut cache = AccumulatorCache::new(&network);
    let compute_engine_loss = |sample: &Sample| {
        let evaluation = dispatch!(Kernels::select_fastest(), backend => cache.evaluate_board(backend, &sample.to_board(), sample.side_to_move));
        f64::from(
            compute_loss(
                evaluation.centipawns * OUTPUT_PER_CENTIPAWN,
                value_to_centipawns(sample.value),
            )
            .0,
        )
    };
    let expected: f64 = samples.iter().map(compute_engine_loss).sum();
    let actual = compute_batch_loss(&mut trainer, &samples);
    assert!((actual / expected - 1.0).abs() < 0.002, "{actual}, expected {expected}");
}

/// The forward pass is quantised, so each tensor moves by whole integer steps along the sign of its
/// gradient, in a random subset of its elements.
#[test]
fn gradients_match_finite_differences() {
    let (rng, samples) = (&mut create_random_stream(1, "test", [0, 0]), create_samples(400));
    for kernels in Kernels::list_available() {
        let mut trainer =
            NnueTrainer { kernels, ..NnueTrainer::from_random_weights(128, 0.0, rng).unwrap() };
        // The first step measures the gradient scale. With a rate of 0, neither changes a weight.
        let step =
            OptimizerStep { number: 1, learning_rate: 0.0, samples: samples.len(), norm: 0.0 };
        for _ in 0..2 {
            trainer.first_moments.iter_mut().for_each(|tensor| tensor.fill(0.0));
            compute_batch_loss(&mut trainer, &samples);
            trainer.apply_gradients(step).unwrap();
        }
        let state = copy_state(&trainer);
        let layout = StackLayout::new(128).get_limits();
        let cases = [
            (ROWS, 0..BIAS_ROW * 128, 1.0 / 127.0, 0.1),
            (ROWS, BIAS_ROW * 128..ROW_COUNT * 128, 1.0 / 127.0, 1.0),
            (SHARED_ROWS, 0..PIECE_SQUARE_COUNT * 128, 1.0 / 127.0, 0.2),
            (STACKS + 6, layout[0].0.clone(), 1.0 / 64.0, 0.2),
            (STACKS + 6, layout[1].0.clone(), 1.0 / 64.0, 0.5),
            (STACKS + 6, layout[2].0.clone(), 127.0 / 9600.0, 0.5),
            (STACKS + 6, layout[3].0.start..layout[5].0.end, 1.0 / 64.0, 1.0),
        ];
        for (tensor, range, step_size, share) in cases {
            let (mut states, mut expected) = ([state.clone(), state.clone()], 0.0);
            for index in range.clone().filter(|_| rand::RngExt::random_bool(rng, share)) {
                // After one step the first moment is a tenth of the mean gradient.
                let gradient = 10.0 * samples.len() as f32 * state[1][tensor][index];
                let change = step_size * f32::from(gradient != 0.0) * gradient.signum();
                states[0][0][tensor][index] += change;
                states[1][0][tensor][index] -= change;
                expected += f64::from(2.0 * change * gradient);
            }
            let [raised, lowered] = states.map(|state| {
                trainer.set_state(state).unwrap();
                compute_batch_loss(&mut trainer, &samples)
            });
            let ratio = (raised - lowered) / expected;
            assert!((0.85..1.15).contains(&ratio), "tensor {tensor}, {range:?}: {ratio}");
        }
    }
}
