//! The entry point for a network's output without a search.

use super::one_ply::{predict_with_nnue, predict_with_planes, predict_with_stockbear};
use super::policy::predict_with_flynet;
use super::{MoveStatistics, Prediction};
use crate::backend::{Kernels, dispatch};
use crate::game::Position;
use crate::network::Network;
use crate::network::flynet::Activations;
use crate::network::nnue::AccumulatorCache;

/// Runs networks on positions, and reuses its buffers between calls.
#[derive(Debug, Default)]
pub struct Predictor {
    kernels: Kernels,
    activations: Activations,
}

impl Predictor {
    /// Creates a predictor that runs on `kernels`. The default is the fastest available.
    pub fn new(kernels: Kernels) -> Self {
        Self { kernels, activations: Activations::default() }
    }

    /// Returns the output of `network` for `position`.
    pub fn predict_position(&mut self, network: &Network, position: &Position) -> Prediction {
        self.predict_batch(network, std::slice::from_ref(position)).remove(0)
    }

    /// [`Self::predict_position`] for several positions. FlyNet is several times faster per
    /// position.
    pub fn predict_batch(&mut self, network: &Network, positions: &[Position]) -> Vec<Prediction> {
        let batch = positions.iter();
        dispatch!(self.kernels, backend => match network {
            Network::FlyNet(network) => {
                predict_with_flynet(backend, network, positions, &mut self.activations)
            }
            Network::StockBear(network) => {
                batch.map(|position| predict_with_stockbear(backend, network, position)).collect()
            }
            Network::Planes(network) => {
                batch.map(|position| predict_with_planes(backend, network, position)).collect()
            }
            Network::Nnue(network) => {
                let cache = &mut AccumulatorCache::new(network);
                batch.map(|position| predict_with_nnue(backend, cache, position)).collect()
            }
        })
    }

    /// Returns the statistics of FlyNet's moves before any search, best first, or `None` for
    /// another network.
    pub(super) fn predict_move_statistics(
        &mut self,
        network: &Network,
        position: &Position,
    ) -> Option<Vec<MoveStatistics>> {
        let prediction = self.predict_position(network, position);
        let policy = prediction.compute_policy()?;
        let children = Vec::from_iter(policy.iter().map(|&(mv, _)| position.with_move(mv)));
        let to_statistics = |((mv, policy), child): (_, Prediction)| MoveStatistics {
            mv,
            policy,
            visits: 0,
            mean_value: prediction.evaluation.get_number(),
            exploration: 0.0,
            network_value: -child.evaluation.get_number(),
        };
        Some(
            policy
                .into_iter()
                .zip(self.predict_batch(network, &children))
                .map(to_statistics)
                .collect(),
        )
    }

    /// Returns FlyNet's logits for all actions, legal or not, for each position of the last batch.
    pub fn compute_unmasked_logits(&self, network: &Network) -> Option<Vec<f32>> {
        let Network::FlyNet(network) = network else { return None };
        Some(network.compute_unmasked_logits(&self.activations))
    }
}
