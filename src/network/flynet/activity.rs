//! How active the nodes are: by their role after each step, and by their square.

use std::collections::HashSet;

use shakmaty::Square;

use super::recurrence::{Buffers, Recurrence};
use super::{Activations, FlyNet, Graph, compute_features};
use crate::backend::{Kernels, dispatch};
use crate::game::Position;

/// The mean magnitudes of the nodes' states for one position.
#[derive(Clone, Debug)]
pub struct Activity {
    /// The input, hidden and readout nodes, each with their mean after each step.
    pub by_role: Vec<(&'static str, Vec<f32>)>,
    /// The mean of each square's readout nodes, if the graph has a separate column for each
    /// square.
    pub by_square: Option<[f32; 64]>,
}

impl FlyNet {
    /// Returns every node's state after each step. Inference prunes the nodes that cannot reach the
    /// readout, so this unrolls a graph in which all nodes are read out.
    pub(super) fn compute_states(&self, kernels: Kernels, position: &Position) -> Vec<Vec<f32>> {
        let mut layers = Activations::default();
        dispatch!(kernels, backend => self.run_forward(backend, &[compute_features(position)], &mut layers));
        let graph = Graph {
            readout: (0..self.graph.get_node_count() as u32).collect(),
            ..self.graph.clone()
        };
        let after = |steps| {
            let (recurrence, mut states) =
                (Recurrence::new(&graph, steps, &self.weights), vec![0.0; graph.get_node_count()]);
            let buffers = &mut Buffers::default();
            dispatch!(kernels, backend => {
                recurrence.run_steps::<_, 1>(backend, &layers.drive, &mut states, buffers, None)
            });
            states
        };
        (1..=self.sizes.steps).map(after).collect()
    }

    /// Returns the activity of the nodes for `position`.
    pub fn compute_activity(&self, kernels: Kernels, position: &Position) -> Activity {
        let (states, Graph { inputs, readout, .. }) =
            (self.compute_states(kernels, position), &self.graph);
        let get_mean = |states: &[f32], nodes: &[u32]| {
            nodes.iter().map(|&node| states[node as usize].abs()).sum::<f32>()
                / nodes.len().max(1) as f32
        };
        let ports: HashSet<_> = inputs.iter().chain(readout).collect();
        let hidden = Vec::from_iter(
            (0..self.graph.get_node_count() as u32).filter(|node| !ports.contains(node)),
        );
        let by_role = [("input", inputs), ("hidden", &hidden), ("readout", readout)]
            .into_iter()
            .map(|(name, nodes)| {
                (name, states.iter().map(|states| get_mean(states, nodes)).collect())
            })
            .collect();
        let by_square =
            states.last().zip(find_square_columns(&self.graph)).map(|(states, columns)| {
                Square::ALL.map(|square| {
                    let is_in_column = |node: &&u32| columns[**node as usize] == Some(square);
                    get_mean(states, &Vec::from_iter(readout.iter().filter(is_in_column).copied()))
                })
            });
        Activity { by_role, by_square }
    }
}

/// Returns each node's square, if the inputs divide evenly among the squares and no edge joins two
/// squares.
fn find_square_columns(graph: &Graph) -> Option<Vec<Option<Square>>> {
    let channels = Some(graph.inputs.len() / 64)
        .filter(|&channels| channels > 0 && 64 * channels == graph.inputs.len())?;
    let mut columns = vec![None; graph.get_node_count()];
    for (index, &node) in graph.inputs.iter().enumerate() {
        columns[node as usize] = Some(Square::ALL[index / channels]);
    }
    // The edges of a layered graph are in topological order.
    for edge in &graph.edges {
        let square = columns[edge.source as usize]?;
        if *columns[edge.target as usize].get_or_insert(square) != square {
            return None;
        }
    }
    Some(columns)
}
