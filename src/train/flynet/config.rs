//! The settings that are particular to FlyNet.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::{columns, graph};
use crate::network::flynet::{FlyNet, Sizes};

const CARD_SIZES: Sizes =
    Sizes { nodes: 2048, edges: 64_000, inputs: 256, readout: 320, width: 256, steps: 6 };
const CARD_SEED: i64 = 20_260_917;
/// The embedded model's.
const BOARD_SIZES: Sizes =
    Sizes { nodes: 3968, inputs: 1536, readout: 384, width: 512, ..CARD_SIZES };

/// A set of defaults.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
    strum::EnumMessage,
)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub enum Preset {
    /// Bearfly's own
    Bearfly,
    /// As FlyNet's authors train it
    Upstream,
}

/// How the graph is laid out.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
    strum::EnumMessage,
)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub enum Topology {
    /// Drawn from the seed, as upstream draws it
    Random,
    /// A column of nodes for each square, all learning together. Much the stronger
    Board,
}

/// What the policy's cross-entropy ranges over.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
    strum::EnumMessage,
)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub enum PolicyLoss {
    /// The legal moves
    Legal,
    /// All 4,544 actions
    Unmasked,
}

/// The settings that apply only to FlyNet. `None` selects the default.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FlyNetSettings {
    /// The preset for the loss, the initialisation and the optimiser.
    pub preset: Option<Preset>,
    /// The topology of the graph.
    pub wiring: Option<Topology>,
    /// The number of nodes.
    pub nodes: Option<usize>,
    /// The number of edges.
    pub edges: Option<usize>,
    /// The number of input nodes.
    pub inputs: Option<usize>,
    /// The number of readout nodes.
    pub readout: Option<usize>,
    /// The number of recurrence steps.
    pub steps: Option<usize>,
    /// The seed of a random graph.
    pub graph_seed: Option<i64>,
    /// The moves that the policy loss ranges over.
    pub policy_loss: Option<PolicyLoss>,
    /// The weight of the value loss.
    pub value_weight: Option<f32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct FlyNetConfig {
    pub sizes: Sizes,
    pub wiring: Topology,
    pub graph_seed: i64,
    pub style: Preset,
    pub policy_loss: PolicyLoss,
    pub value_weight: f32,
}

impl FlyNetSettings {
    /// Whether any of them describes the graph.
    pub(in crate::train) fn has_graph_setting(&self) -> bool {
        let sizes = [self.nodes, self.edges, self.inputs, self.readout, self.steps];
        sizes.iter().any(Option::is_some) || self.wiring.is_some() || self.graph_seed.is_some()
    }

    /// Fills in the defaults. The graph is `init`'s, if there is one.
    pub(in crate::train) fn resolve_defaults(
        &self,
        width: Option<usize>,
        initial_network: Option<&FlyNet>,
    ) -> Result<FlyNetConfig> {
        let (sizes, wiring, graph_seed) = match initial_network {
            Some(initial_network)
                if columns::is_board_graph(
                    initial_network.get_sizes(),
                    initial_network.get_graph(),
                ) =>
            {
                (*initial_network.get_sizes(), Topology::Board, initial_network.get_graph().seed)
            }
            Some(initial_network) => {
                (*initial_network.get_sizes(), Topology::Random, initial_network.get_graph().seed)
            }
            None => self.resolve_graph(width)?,
        };
        let style = self.preset.unwrap_or(Preset::Bearfly);
        let (policy_loss, value_weight) = match style {
            Preset::Bearfly => (PolicyLoss::Legal, 4.0),
            Preset::Upstream => (PolicyLoss::Unmasked, 0.25),
        };
        let policy_loss = self.policy_loss.unwrap_or(policy_loss);
        let value_weight = self.value_weight.unwrap_or(value_weight);
        Ok(FlyNetConfig { sizes, wiring, graph_seed, style, policy_loss, value_weight })
    }

    fn resolve_graph(&self, width: Option<usize>) -> Result<(Sizes, Topology, i64)> {
        let sizes_over = |defaults: Sizes| Sizes {
            nodes: self.nodes.unwrap_or(defaults.nodes),
            edges: self.edges.unwrap_or(defaults.edges),
            inputs: self.inputs.unwrap_or(defaults.inputs),
            readout: self.readout.unwrap_or(defaults.readout),
            width: width.unwrap_or(defaults.width),
            steps: self.steps.unwrap_or(defaults.steps),
        };
        let wiring = self.wiring.unwrap_or(Topology::Random);
        let (sizes, seed) = match wiring {
            Topology::Random => (sizes_over(CARD_SIZES), self.graph_seed.unwrap_or(CARD_SEED)),
            Topology::Board => {
                ensure!(
                    self.edges.or(self.steps).is_none() && self.graph_seed.is_none(),
                    "--wiring board decides the edges and the steps, and needs no graph seed"
                );
                let sizes = sizes_over(BOARD_SIZES);
                columns::check_sizes(&sizes)?;
                (columns::complete_sizes(sizes), 0)
            }
        };
        graph::check_sizes(&sizes)?;
        // Readout nodes receive only from interior nodes, which receive the input at the second
        // step.
        ensure!(
            sizes.steps >= 3,
            "with --steps {} no input reaches the readout; at least 3 are needed",
            sizes.steps
        );
        Ok((sizes, wiring, seed))
    }
}
