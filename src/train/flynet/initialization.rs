//! Weight initialisation for a random graph.

use rand::prelude::*;
use rand_distr::StandardNormal;

use super::config::{FlyNetConfig, Preset};
use crate::network::flynet::{FEATURE_COUNT, Weights};
use crate::train::learner::fill_uniform;

pub fn draw_initial_weights(config: &FlyNetConfig, rng: &mut impl Rng) -> Weights {
    let sizes = config.sizes;
    // With upstream's values the signal vanishes before the readout. Ours normalise by the edges
    // per node, and are larger when there are few steps.
    let edges_per_node = (sizes.edges as f32 / sizes.nodes as f32).max(1.0);
    let (gain, scale) = match config.style {
        Preset::Upstream => (0.04, 0.5),
        Preset::Bearfly if sizes.steps <= 3 => (2.0 / edges_per_node.sqrt(), 2.0),
        Preset::Bearfly => (1.1 / edges_per_node.sqrt(), 1.5),
    };
    let mut weights = Weights::allocate_zeros(&sizes);
    for (tensor, deviation) in [(&mut weights.edge_gain, gain), (&mut weights.node_bias, 0.02)] {
        tensor.fill_with(|| deviation * rng.sample::<f32, _>(StandardNormal));
    }
    weights.node_scale.fill(scale);
    weights.encoder_norm_gain.fill(1.0);
    weights.readout_norm_gain.fill(1.0);
    for (layer, inputs) in [
        ([&mut weights.encoder, &mut weights.encoder_bias], FEATURE_COUNT),
        ([&mut weights.readout, &mut weights.readout_bias], sizes.readout),
        ([&mut weights.policy, &mut weights.policy_bias], sizes.width),
        ([&mut weights.value, &mut weights.value_bias], sizes.width),
    ] {
        layer.into_iter().for_each(|tensor| fill_uniform(tensor, inputs, rng));
    }
    weights
}
