//! FlyNet: an encoder, a sparse recurrent graph, a readout, and policy and value heads.

mod actions;
mod activity;
mod features;
mod files;
mod fixed_point;
mod graph;
mod norm;
pub mod recurrence;
mod weights;

use std::sync::OnceLock;

pub use actions::{ACTION_COUNT, decode_action, encode_action};
pub use activity::Activity;
use features::subtract_features;
pub use features::{
    FEATURE_COUNT, Features, compute_features, decode_features, get_feature_square,
};
pub use files::{CONFIG_FILE, RELEASE_FILES};
use fixed_point::{FixedBuffers, FixedRecurrence};
pub use graph::{Edge, Graph, REGIONS};
use ndarray::linalg::general_mat_mul;
use norm::apply_layer_norm;
pub use norm::compute_norm_statistics;
use recurrence::Recurrence;
use shakmaty::Move;
pub use weights::{Sizes, Weights};

use crate::backend::{Aligned, Backend, LANES, LinearLayer, as_table, as_table_mut, vectorized};
use crate::game::Position;

pub(super) const SIGNATURE_TENSOR: &str = "edge_gain";

/// Below this batch size, scalar passes are faster than a vector pass with unused lanes.
const MIN_VECTOR_BATCH: usize = 3;

/// The arithmetic of a forward pass.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Precision {
    /// 32-bit floats, as upstream computes.
    #[default]
    Exact,
    /// A 16-bit recurrence, and an encoder that is updated from one position of a batch to the
    /// next. It is faster, and outputs differ by less than 0.05.
    Search,
}

/// The FlyNet network. Callers apply the legal-move mask by requesting only the logits of legal
/// moves.
#[derive(Debug)]
pub struct FlyNet {
    graph: Graph,
    sizes: Sizes,
    weights: Weights,
    recurrence: Recurrence,
    /// Built when a search first needs it.
    fixed_recurrence: OnceLock<Option<FixedRecurrence>>,
    readout: LinearLayer,
}

/// The layers of a batch, one row for each position. Reusing one saves its allocations.
#[derive(Debug)]
pub struct Activations {
    /// The encoder's sums, before the norm.
    pub encoded: Aligned<f32>,
    /// The external input of the input nodes.
    pub drive: Aligned<f32>,
    /// The final states of the readout nodes.
    pub states: Aligned<f32>,
    /// The readout's sums, before the norm.
    pub hidden: Aligned<f32>,
    /// The readout's units after the norm.
    pub normed: Aligned<f32>,
    /// GELU's factor for each unit.
    pub gate: Aligned<f32>,
    /// The input of both heads.
    pub latent: Aligned<f32>,
    buffers: recurrence::Buffers,
    fixed_buffers: FixedBuffers,
    /// The arithmetic of the passes that use these layers.
    pub precision: Precision,
}

impl Default for Activations {
    fn default() -> Self {
        let [encoded, drive, states, hidden, normed, gate, latent] =
            std::array::from_fn(|_| Aligned::new(64));
        Self {
            encoded,
            drive,
            states,
            hidden,
            normed,
            gate,
            latent,
            buffers: recurrence::Buffers::default(),
            fixed_buffers: FixedBuffers::default(),
            precision: Precision::default(),
        }
    }
}

impl FlyNet {
    /// A network on `graph`. The weights have the shapes of `sizes`, which has been checked.
    pub fn new(graph: Graph, sizes: Sizes, weights: Weights) -> Self {
        let recurrence = Recurrence::new(&graph, sizes.steps, &weights);
        Self {
            readout: build_readout_layer(&sizes, &weights),
            graph,
            sizes,
            weights,
            recurrence,
            fixed_recurrence: OnceLock::new(),
        }
    }

    /// Applies `change` to the weights, and recomputes the derived data.
    pub fn update_weights(&mut self, change: impl FnOnce(&mut Weights)) {
        change(&mut self.weights);
        self.recurrence.set_weights(&self.graph, &self.weights);
        self.fixed_recurrence.take();
        self.readout = build_readout_layer(&self.sizes, &self.weights);
    }

    /// The graph.
    pub fn get_graph(&self) -> &Graph {
        &self.graph
    }

    /// The sizes.
    pub fn get_sizes(&self) -> &Sizes {
        &self.sizes
    }

    /// The weights.
    pub fn get_weights(&self) -> &Weights {
        &self.weights
    }

    /// The recurrence as it is computed.
    pub fn get_recurrence(&self) -> &Recurrence {
        &self.recurrence
    }

    pub(super) fn describe_architecture(&self) -> Vec<(&'static str, String)> {
        let Sizes { nodes, edges, inputs, readout, width, steps } = self.sizes;
        let parameters: usize = self.weights.get_tensors().iter().map(|tensor| tensor.len()).sum();
        vec![
            (
                "architecture",
                format!(
                    "sparse recurrent policy and value, {FEATURE_COUNT} features, {ACTION_COUNT} actions"
                ),
            ),
            ("graph", format!("{nodes} nodes, {edges} edges, seed {}", self.graph.seed)),
            ("ports", format!("{inputs} inputs, {readout} readout nodes, readout width {width}")),
            (
                "steps",
                format!(
                    "{steps}, visiting {} of {} edges",
                    self.recurrence.count_edge_visits(),
                    steps * edges
                ),
            ),
            ("parameters", parameters.to_string()),
        ]
    }

    /// Runs a batch of any size up to the heads.
    pub fn run_forward<B: Backend>(
        &self,
        backend: B,
        batch: &[Features],
        layers: &mut Activations,
    ) {
        self.run_layers(backend, batch, layers, None);
    }

    /// [`Self::run_forward`] for training. Every position goes through the batched path, which
    /// pushes each step's sums and states onto `tape`.
    pub fn run_forward_with_tape<B: Backend>(
        &self,
        backend: B,
        batch: &[Features],
        layers: &mut Activations,
        tape: &mut recurrence::Tape,
    ) {
        self.run_layers(backend, batch, layers, Some(tape));
    }

    fn run_layers<B: Backend>(
        &self,
        backend: B,
        batch: &[Features],
        layers: &mut Activations,
        mut tape: Option<&mut recurrence::Tape>,
    ) {
        let Sizes { inputs, readout, width, .. } = self.sizes;
        let Activations {
            encoded,
            drive,
            states,
            hidden,
            normed,
            gate,
            latent,
            buffers,
            fixed_buffers,
            precision,
        } = layers;
        let is_search = *precision == Precision::Search && tape.is_none();
        let fixed_recurrence = is_search
            .then(|| {
                self.fixed_recurrence
                    .get_or_init(|| FixedRecurrence::new(&self.recurrence, inputs))
                    .as_ref()
            })
            .flatten();
        for (layer, units) in [(&mut *encoded, inputs), (drive, inputs), (states, readout)] {
            layer.resize(batch.len() * units, 0.0);
        }
        for layer in [&mut *hidden, normed, gate, latent] {
            layer.resize(batch.len() * width, 0.0);
        }
        let weights = &self.weights;
        vectorized!(backend, {
            self.encode_batch(backend, batch, encoded, is_search);
            apply_layer_norm(
                encoded,
                &weights.encoder_norm_gain,
                &weights.encoder_norm_bias,
                drive,
            );
            backend.apply_tanh(drive);

            for (drive, states) in
                drive.chunks(LANES * inputs).zip(states.chunks_mut(LANES * readout))
            {
                if let Some(recurrence) =
                    fixed_recurrence.filter(|_| drive.len() >= MIN_VECTOR_BATCH * inputs)
                {
                    recurrence.run_steps(
                        backend,
                        &self.recurrence.readout_rows,
                        drive,
                        states,
                        fixed_buffers,
                    );
                } else if tape.is_some() || drive.len() >= MIN_VECTOR_BATCH * inputs {
                    self.recurrence.run_steps::<B, LANES>(
                        backend,
                        drive,
                        states,
                        buffers,
                        tape.as_deref_mut(),
                    );
                } else {
                    for (drive, states) in drive.chunks(inputs).zip(states.chunks_mut(readout)) {
                        self.recurrence.run_steps::<B, 1>(backend, drive, states, buffers, None);
                    }
                }
            }

            backend.apply_linear_layer(&self.readout, states, hidden);
            apply_layer_norm(
                hidden,
                &weights.readout_norm_gain,
                &weights.readout_norm_bias,
                normed,
            );
            gate.copy_from_slice(normed);
            backend.apply_normal_cdf(gate);
            for (unit, (normed, gate)) in latent.iter_mut().zip(normed.iter().zip(gate.iter())) {
                *unit = normed * gate;
            }
        });
    }

    /// With `is_incremental`, a position's sums are updated from those of the one before it.
    #[inline(always)]
    fn encode_batch<B: Backend>(
        &self,
        backend: B,
        batch: &[Features],
        encoded: &mut [f32],
        is_incremental: bool,
    ) {
        let mut previous: Option<(&Features, &[f32])> = None;
        for (features, sums) in batch.iter().zip(encoded.chunks_exact_mut(self.sizes.inputs)) {
            match previous
                .and_then(|(base, start)| Some((subtract_features(features, base)?, start)))
            {
                Some((difference, start)) => {
                    backend.sum_rows(start, &self.weights.encoder, &difference, sums)
                }
                None => backend.sum_rows(
                    &self.weights.encoder_bias,
                    &self.weights.encoder,
                    features,
                    sums,
                ),
            }
            previous = is_incremental.then_some((features, sums));
        }
    }

    /// The logits of all actions, legal or not, with a row for each position of the batch.
    pub fn compute_unmasked_logits(&self, layers: &Activations) -> Vec<f32> {
        let (width, weights) = (self.sizes.width, &self.weights);
        let mut logits = weights.policy_bias.repeat(layers.latent.len() / width);
        let (latent, policy) = (as_table(&layers.latent, width), as_table(&weights.policy, width));
        general_mat_mul(
            1.0,
            &latent,
            &policy.t(),
            1.0,
            &mut as_table_mut(&mut logits, ACTION_COUNT),
        );
        logits
    }

    /// The heads for position `index` of the batch that `layers` last ran.
    pub fn get_heads<'a>(&'a self, layers: &'a Activations, index: usize) -> Heads<'a> {
        let width = self.sizes.width;
        Heads { weights: &self.weights, latent: &layers.latent[index * width..][..width] }
    }
}

fn build_readout_layer(sizes: &Sizes, weights: &Weights) -> LinearLayer {
    LinearLayer::new(sizes.readout, &weights.readout_bias, |unit, node| {
        weights.readout[node * sizes.width + unit]
    })
}

/// One position's outputs, each computed when it is asked for.
pub struct Heads<'a> {
    weights: &'a Weights,
    latent: &'a [f32],
}

impl Heads<'_> {
    /// The side to move's value, from -1 to 1.
    #[inline(always)]
    pub fn compute_value<B: Backend>(&self, backend: B) -> f32 {
        (backend.compute_dot_product(self.latent, &self.weights.value) + self.weights.value_bias[0])
            .tanh()
    }

    /// The logit of one of the [`ACTION_COUNT`].
    #[inline(always)]
    pub fn compute_logit<B: Backend>(&self, backend: B, action: usize) -> f32 {
        let row = &self.weights.policy[action * self.latent.len()..][..self.latent.len()];
        backend.compute_dot_product(self.latent, row) + self.weights.policy_bias[action]
    }

    /// The logits of `moves` in `position`.
    pub fn compute_logits<B: Backend>(
        &self,
        backend: B,
        position: &Position,
        moves: &[Move],
    ) -> Vec<f32> {
        let (mode, mut logits) = (position.get_castling_mode(), vec![0.0; moves.len()]);
        vectorized!(backend, {
            for (logit, &mv) in logits.iter_mut().zip(moves) {
                *logit = self.compute_logit(backend, encode_action(mv, mode));
            }
        });
        logits
    }
}

#[cfg(test)]
mod tests;
