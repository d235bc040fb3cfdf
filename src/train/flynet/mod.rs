//! FlyNet in training: the engine's forward pass, and the backward pass written out.

mod columns;
mod config;
mod graph;
mod heads;
mod initialization;
mod layers;
mod recurrence;
mod weight_tying;

use anyhow::Result;
pub use config::{FlyNetConfig, FlyNetSettings, PolicyLoss, Preset, Topology};
use heads::{Gradient, HeadLosses};
use layers::{backpropagate_gelu, backpropagate_layer_norm};
use rand::prelude::*;
use weight_tying::WeightTying;

use super::learner::{Learner, ParameterGroup, Tensors, add_outer_products, add_rows};
use crate::backend::{
    Backend, Kernels, LinearLayer, SparseMatrix, allocate_zeros, dispatch, vectorized,
};
use crate::data::Sample;
use crate::game::Position;
use crate::network::Network;
use crate::network::flynet::recurrence::{Tape, compute_edge_weights};
use crate::network::flynet::{Activations, FlyNet, Sizes, Weights, compute_features};

/// Positions between one forward and one backward pass: enough for efficient matrix products,
/// few enough that their layers stay in the cache.
const MICRO_BATCH: usize = 192;

/// With the board topology, the learning rate of an individual weight relative to its group's.
const OWN_RATE_SCALE: f32 = 0.3;
const READOUT_RATE_SCALE: f32 = 0.05;

pub struct FlyNetLearner {
    config: FlyNetConfig,
    network: FlyNet,
    weight_tying: WeightTying,
    /// Each step's messages, and the readout layer, transposed.
    transposed_messages: Vec<SparseMatrix>,
    transposed_readout: LinearLayer,
}

fn transpose_readout(network: &FlyNet) -> LinearLayer {
    let Sizes { readout, width, .. } = *network.get_sizes();
    LinearLayer::new(width, &vec![0.0; readout], |node, unit| {
        network.get_weights().readout[node * width + unit]
    })
}

impl FlyNetLearner {
    pub fn new(config: FlyNetConfig, network: FlyNet, rng: &mut impl Rng) -> Self {
        let mut learner = Self::from_parts(config, network, rng);
        learner.weight_tying.group_updates.fill(0.0);
        learner.update_parameters(&mut |_| {});
        learner
    }

    pub fn from_random_weights(config: FlyNetConfig, rng: &mut impl Rng) -> Self {
        let sizes = config.sizes;
        let (graph, weights) = match config.wiring {
            Topology::Random => (
                graph::generate_graph(&sizes, config.graph_seed),
                initialization::draw_initial_weights(&config, rng),
            ),
            Topology::Board => (columns::build_graph(&sizes), Weights::allocate_zeros(&sizes)),
        };
        let mut learner = Self::from_parts(config, FlyNet::new(graph, sizes, weights), rng);
        learner.update_parameters(&mut |_| {});
        learner
    }

    /// Creates a learner whose first update will apply the groups' initial values.
    fn from_parts(config: FlyNetConfig, network: FlyNet, rng: &mut impl Rng) -> Self {
        let weight_tying = match config.wiring {
            Topology::Random => WeightTying::create_empty(),
            Topology::Board => {
                WeightTying::from_board_graph(network.get_graph(), network.get_sizes(), rng)
            }
        };
        let transposed_messages = network
            .get_recurrence()
            .steps
            .iter()
            .map(|step| step.messages.to_transposed())
            .collect();
        Self {
            config,
            transposed_readout: transpose_readout(&network),
            network,
            weight_tying,
            transposed_messages,
        }
    }

    #[inline(always)]
    fn backpropagate_batch<B: Backend>(
        &self,
        backend: B,
        samples: &[Sample],
        gradient: &mut Gradient,
    ) -> f64 {
        let (Sizes { inputs, readout, width, .. }, weights) =
            (*self.network.get_sizes(), self.network.get_weights());
        let mut recurrence =
            recurrence::RecurrenceBackward::new(&self.network, &self.transposed_messages);
        let (mut layers, mut tape, mut loss) = (Activations::default(), Tape::new(64), 0.0);
        let mut buffers = [width, readout, inputs]
            .map(|units| (allocate_zeros::<f32>(MICRO_BATCH * units), units));
        for samples in samples.chunks(MICRO_BATCH) {
            let positions: Vec<Position> = samples.iter().map(Sample::to_position).collect();
            let batch: Vec<_> = positions.iter().map(compute_features).collect();
            tape.clear();
            self.network.run_forward_with_tape(backend, &batch, &mut layers, &mut tape);
            let [gradients, state_gradients, drive_gradients] =
                buffers.each_mut().map(|(buffer, units)| &mut buffer[..samples.len() * *units]);

            let heads = HeadLosses {
                network: &self.network,
                samples,
                positions: &positions,
                layers: &layers,
            };
            loss +=
                heads.backpropagate_value(backend, self.config.value_weight, gradients, gradient);
            loss += match self.config.policy_loss {
                PolicyLoss::Legal => heads.backpropagate_legal_policy(backend, gradients, gradient),
                PolicyLoss::Unmasked => {
                    heads.backpropagate_unmasked_policy(backend, gradients, gradient)
                }
            };
            backpropagate_gelu(backend, &mut layers, gradients);
            backpropagate_layer_norm(
                backend,
                &mut layers.hidden,
                &weights.readout_norm_gain,
                gradients,
                [gradient.readout_norm_gain, gradient.readout_norm_bias],
            );
            add_rows(gradient.readout_bias, gradients);
            add_outer_products(gradient.readout, &layers.states, gradients, samples.len());
            backend.apply_linear_layer(&self.transposed_readout, gradients, state_gradients);

            recurrence.backpropagate_steps(backend, &tape, state_gradients, drive_gradients);

            drive_gradients
                .iter_mut()
                .zip(layers.drive.iter())
                .for_each(|(gradient, drive)| *gradient *= 1.0 - drive * drive);
            backpropagate_layer_norm(
                backend,
                &mut layers.encoded,
                &weights.encoder_norm_gain,
                drive_gradients,
                [gradient.encoder_norm_gain, gradient.encoder_norm_bias],
            );
            add_rows(gradient.encoder_bias, drive_gradients);
            for (features, gradients) in batch.iter().zip(drive_gradients.chunks_exact(inputs)) {
                backend.scatter_add_rows(gradients, features, gradient.encoder);
            }
        }
        recurrence.backpropagate_constants(gradient);
        loss
    }
}

impl Learner for FlyNetLearner {
    fn get_parameters(&self) -> Vec<&[f32]> {
        [self.network.get_weights().get_tensors(), vec![&self.weight_tying.group_updates]].concat()
    }

    fn list_parameter_groups(&self) -> Vec<ParameterGroup> {
        let group = |&name: &&str| {
            // Weight decay would shrink the recurrence's gains until its signal vanishes.
            let is_undecayed = name.starts_with("edge_") || name.starts_with("node_");
            let learning_rate_scale = match (self.config.wiring, name) {
                (Topology::Random, _) => 1.0,
                // Gradient noise in the weights between distant squares would dominate the useful
                // ones.
                (Topology::Board, "readout.0.weight") => READOUT_RATE_SCALE,
                (Topology::Board, _) => OWN_RATE_SCALE,
            };
            ParameterGroup {
                decays: !is_undecayed || self.config.style == Preset::Upstream,
                learning_rate_scale,
                ..ParameterGroup::UNDECAYED
            }
        };
        Weights::NAMES.iter().map(group).chain([ParameterGroup::UNDECAYED]).collect()
    }

    fn update_parameters(&mut self, change: &mut dyn FnMut(Vec<&mut [f32]>)) {
        self.network.update_weights(|weights| {
            let mut tensors = weights.get_tensors_mut();
            tensors.push(&mut self.weight_tying.group_updates);
            change(tensors);
            self.weight_tying.apply_group_updates(weights);
        });
        let edge_weights =
            compute_edge_weights(self.network.get_graph(), self.network.get_weights());
        self.transposed_messages
            .iter_mut()
            .for_each(|messages| messages.set_weights(&edge_weights));
        self.transposed_readout = transpose_readout(&self.network);
    }

    fn accumulate_gradients(
        &self,
        kernels: Kernels,
        samples: &[Sample],
        gradient: &mut Tensors,
    ) -> f64 {
        let (group_gradients, gradients) = gradient.split_last_mut().expect("the shifts come last");
        let gradient =
            &mut Gradient::from_tensors(gradients.iter_mut().map(|tensor| &mut tensor[..]));
        let loss = dispatch!(kernels, backend => {
            vectorized!(backend, self.backpropagate_batch(backend, samples, gradient))
        });
        self.weight_tying.sum_group_gradients(gradients, group_gradients);
        loss
    }

    fn export_network(&self) -> Result<Network> {
        let network = &self.network;
        Ok(Network::FlyNet(Box::new(FlyNet::new(
            network.get_graph().clone(),
            *network.get_sizes(),
            network.get_weights().clone(),
        ))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::random::create_random_stream;
    use crate::train::learner::fill_uniform;
    use crate::train::learner::tests::check_gradients;

    #[test]
    fn gradients_match_finite_differences() {
        // Few edges leave nodes at rest for several steps, and some readout nodes for ever.
        for (edges, steps, policy_loss) in
            [(130, 5, PolicyLoss::Legal), (900, 3, PolicyLoss::Unmasked)]
        {
            let sizes = Sizes { nodes: 60, edges, inputs: 11, readout: 18, width: 20, steps };
            let config = FlyNetConfig {
                sizes,
                wiring: Topology::Random,
                graph_seed: 5,
                style: Preset::Bearfly,
                policy_loss,
                value_weight: 4.0,
            };
            let rng = &mut create_random_stream(1, "test", [0, 0]);
            let mut learner = FlyNetLearner::from_random_weights(config, rng);
            learner.network.update_weights(|weights| fill_uniform(&mut weights.node_bias, 4, rng));
            check_gradients(&mut learner);
        }
    }

    #[test]
    fn tied_gradients_match_finite_differences() {
        let sizes = Sizes { nodes: 320, edges: 0, inputs: 128, readout: 64, width: 64, steps: 0 };
        let config = FlyNetConfig {
            sizes: columns::complete_sizes(sizes),
            wiring: Topology::Board,
            graph_seed: 0,
            style: Preset::Bearfly,
            policy_loss: PolicyLoss::Legal,
            value_weight: 4.0,
        };
        check_gradients(&mut FlyNetLearner::from_random_weights(
            config,
            &mut create_random_stream(1, "test", [0, 0]),
        ));
    }
}
