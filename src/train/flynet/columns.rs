//! The `board` topology: one column of nodes for each square.
//!
//! A column has three fully connected layers. Squares interact only in the encoder and in the
//! readout layer, whose units also form columns.

use anyhow::{Result, ensure};
use itertools::iproduct;
use shakmaty::Square;

use super::graph::build_graph_with_ports;
use crate::network::flynet::{Edge, Graph, Sizes};

const SQUARES: usize = Square::ALL.len();
/// One step for each layer.
const LAYERS: usize = 3;

/// The square and the channel of a node or a unit.
#[derive(Clone, Copy)]
pub struct Coordinates {
    pub square: Square,
    /// Its number within the column.
    pub channel: usize,
}

impl Coordinates {
    /// Returns the coordinates of unit `index` in a layer of `units`.
    pub fn from_unit(index: usize, units: usize) -> Self {
        let channels = units / SQUARES;
        Self { square: Square::ALL[index / channels], channel: index % channels }
    }

    /// Returns the coordinates of `node`. Channel numbers continue from one layer to the next.
    pub fn from_node(node: usize, sizes: &Sizes) -> Self {
        let (first, count) = get_layer_ranges(sizes)
            .into_iter()
            .rfind(|&(first, _)| first <= node)
            .unwrap_or_default();
        let coordinates = Self::from_unit(node - first, count);
        Self { channel: first / SQUARES + coordinates.channel, ..coordinates }
    }
}

/// Each layer's first node and number of nodes.
fn get_layer_ranges(&Sizes { nodes, inputs, readout, .. }: &Sizes) -> [(usize, usize); LAYERS] {
    let middle = nodes.saturating_sub(inputs.saturating_add(readout));
    [(0, inputs), (inputs, middle), (inputs + middle, readout)]
}

/// `sizes` with the edges and steps that its layers imply.
pub fn complete_sizes(sizes: Sizes) -> Sizes {
    let [_, (_, middle), _] = get_layer_ranges(&sizes);
    let edges = (middle / SQUARES).saturating_mul(sizes.inputs.saturating_add(sizes.readout));
    Sizes { edges, steps: LAYERS, ..sizes }
}

/// Refuses layers that do not divide among the squares.
pub fn check_sizes(sizes: &Sizes) -> Result<()> {
    let Sizes { nodes, inputs, readout, width, .. } = *sizes;
    for (flag, size) in
        [("nodes", nodes), ("inputs", inputs), ("readout", readout), ("width", width)]
    {
        ensure!(size % SQUARES == 0, "on a board, --{flag} must be a multiple of {SQUARES}");
    }
    Ok(())
}

pub fn build_graph(sizes: &Sizes) -> Graph {
    let column = |(first, count): (usize, usize), square: usize| {
        let channels = count / SQUARES;
        (first + square * channels) as u32..(first + (square + 1) * channels) as u32
    };
    let layers = get_layer_ranges(sizes);
    let edges =
        iproduct!(layers.array_windows(), 0..SQUARES).flat_map(|(&[below, above], square)| {
            iproduct!(column(above, square), column(below, square)).map(|(target, source)| Edge {
                source,
                target,
                sign: 1.0,
            })
        });
    build_graph_with_ports(sizes, edges.collect(), 0)
}

/// Whether `other` is the graph of these sizes on a board.
pub fn is_board_graph(sizes: &Sizes, other: &Graph) -> bool {
    check_sizes(sizes).is_ok()
        && *sizes == complete_sizes(*sizes)
        && super::graph::check_sizes(sizes).is_ok()
        && build_graph(sizes) == *other
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edges_connect_adjacent_layers_of_one_column() {
        let sizes = Sizes { nodes: 576, edges: 0, inputs: 256, readout: 128, width: 64, steps: 0 };
        let (sizes, layer) =
            (complete_sizes(sizes), |channel| [0, 0, 0, 0, 1, 1, 1, 2, 2][channel]);
        let graph = build_graph(&sizes);
        assert_eq!([graph.edges.len(), sizes.edges], [64 * (4 * 3 + 3 * 2); 2]);
        for edge in &graph.edges {
            let [from, to] = [edge.source, edge.target]
                .map(|node| Coordinates::from_node(node as usize, &sizes));
            assert_eq!((from.square, layer(from.channel) + 1), (to.square, layer(to.channel)));
        }
        assert!(is_board_graph(&sizes, &graph));
        assert!(!is_board_graph(&sizes, &super::super::graph::generate_graph(&sizes, 0)));
    }
}
