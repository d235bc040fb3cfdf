//! Soft weight tying across squares, as in a convolution.
//!
//! With the board topology, weights that have the same role on different squares form a group,
//! which is updated along the sum of their gradients. Each weight is also updated individually at a
//! lower rate. The exported file holds only the resulting weights, so any FlyNet runtime loads it.

use std::collections::HashMap;

use rand::prelude::*;
use rand_distr::StandardNormal;
use shakmaty::uci::UciMove;
use shakmaty::{Bitboard, Square, attacks};

use super::columns::Coordinates;
use crate::backend::{Aligned, collect_aligned};
use crate::network::flynet::{Graph, Sizes, Weights, decode_action, get_feature_square};

/// Identifies a group within one tensor.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct WeightGroupKey {
    /// The file and rank differences between the two squares of a weight.
    displacement: (i32, i32),
    /// The plane or channel at each end of a weight.
    kinds: [usize; 2],
}

/// A weight's group key, and the mean and standard deviation of the group's initial value.
type GroupMember = Option<(WeightGroupKey, f32, f32)>;

/// The groups of one network.
pub struct WeightTying {
    /// For each tensor, the weights that are in a group, each with its group.
    members: Vec<Vec<(u32, u32)>>,
    /// The pending update of each group. The optimiser treats it as one more tensor.
    pub group_updates: Aligned<f32>,
}

impl WeightTying {
    /// No groups.
    pub fn create_empty() -> Self {
        Self { members: Vec::new(), group_updates: collect_aligned([]) }
    }

    /// The groups of a board's graph, with shifts that would take zero weights to a random start.
    pub fn from_board_graph(graph: &Graph, sizes: &Sizes, rng: &mut impl Rng) -> Self {
        let (mut members, mut group_updates) = (Vec::new(), Vec::new());
        let (group_functions, zeros) =
            (build_group_functions(graph, sizes), Weights::allocate_zeros(sizes));
        for (get_group, tensor) in
            group_functions.into_tensors().into_iter().zip(zeros.get_tensors())
        {
            let mut groups = HashMap::new();
            let mut join = |weight: usize| {
                let (key, mean, deviation) = get_group(weight)?;
                let group = groups.entry(key).or_insert_with(|| {
                    group_updates.push(mean + deviation * rng.sample::<f32, _>(StandardNormal));
                    group_updates.len() as u32 - 1
                });
                Some((weight as u32, *group))
            };
            members.push((0..tensor.len()).filter_map(&mut join).collect());
        }
        Self { members, group_updates: collect_aligned(group_updates) }
    }

    /// Moves each weight by its group's shift, and clears the shifts.
    pub fn apply_group_updates(&mut self, weights: &mut Weights) {
        for (tensor, members) in weights.get_tensors_mut().into_iter().zip(&self.members) {
            for &(weight, group) in members {
                tensor[weight as usize] += self.group_updates[group as usize];
            }
        }
        self.group_updates.fill(0.0);
    }

    /// Sets each group's gradient to the sum of its weights'.
    pub fn sum_group_gradients(&self, gradients: &[Aligned<f32>], group_gradients: &mut [f32]) {
        group_gradients.fill(0.0);
        for (tensor, members) in gradients.iter().zip(&self.members) {
            for &(weight, group) in members {
                group_gradients[group as usize] += tensor[weight as usize];
            }
        }
    }
}

fn get_displacement(from: Square, to: Square) -> (i32, i32) {
    (to.file() - from.file(), to.rank() - from.rank())
}

/// Whether some piece could go from one square to the other.
fn is_piece_move(from: Square, to: Square) -> bool {
    (attacks::queen_attacks(from, Bitboard::EMPTY) | attacks::knight_attacks(from)).contains(to)
}

/// Returns, for each tensor, the function from a weight's index to its group.
fn build_group_functions<'a>(
    graph: &'a Graph,
    sizes: &'a Sizes,
) -> Weights<Box<dyn Fn(usize) -> GroupMember + 'a>> {
    let Sizes { nodes, inputs, readout, width, .. } = *sizes;
    let key =
        |first, second| WeightGroupKey { kinds: [first, second], ..WeightGroupKey::default() };
    let node = |node: usize| Coordinates::from_node(node, sizes).channel;
    let by_channel = |units, mean, deviation| -> Box<dyn Fn(usize) -> GroupMember> {
        Box::new(move |unit| {
            Some((key(0, Coordinates::from_unit(unit, units).channel), mean, deviation))
        })
    };
    let edge_deviation = 3.0 * (nodes as f32 / sizes.edges as f32 / 2.0).sqrt();
    Weights {
        encoder: Box::new(move |index| {
            get_encoder_group(index / inputs, Coordinates::from_unit(index % inputs, inputs))
        }),
        encoder_bias: by_channel(inputs, 0.0, 0.0),
        encoder_norm_gain: by_channel(inputs, 1.0, 0.0),
        encoder_norm_bias: by_channel(inputs, 0.0, 0.0),
        edge_gain: Box::new(move |index| {
            let [source, target] = [graph.edges[index].source, graph.edges[index].target];
            Some((key(node(source as usize), node(target as usize)), 0.0, edge_deviation))
        }),
        node_bias: Box::new(move |index| Some((key(0, node(index)), 0.0, 0.02))),
        node_scale: Box::new(move |index| {
            Some((key(index / nodes, node(index % nodes)), 1.0, 0.0))
        }),
        readout: Box::new(move |index| {
            let (from, to) = (
                Coordinates::from_unit(index / width, readout),
                Coordinates::from_unit(index % width, width),
            );
            let key = WeightGroupKey {
                displacement: get_displacement(from.square, to.square),
                kinds: [from.channel, to.channel],
            };
            Some((key, 0.0, if from.square == to.square { 0.15 } else { 0.0 }))
        }),
        readout_bias: by_channel(width, 0.0, 0.0),
        readout_norm_gain: by_channel(width, 1.0, 0.0),
        readout_norm_bias: by_channel(width, 0.0, 0.0),
        policy: Box::new(move |index| {
            get_policy_group(index / width, Coordinates::from_unit(index % width, width))
        }),
        policy_bias: Box::new(|_| None),
        value: by_channel(width, 0.0, 0.005),
        value_bias: Box::new(|_| None),
    }
}

/// Groups encoder weights by the piece's offset from the unit's square.
fn get_encoder_group(feature: usize, unit: Coordinates) -> GroupMember {
    let Some(square) = get_feature_square(feature) else {
        return Some((
            WeightGroupKey { displacement: (0, 0), kinds: [feature, unit.channel] },
            0.0,
            0.04,
        ));
    };
    let deviation = match () {
        () if square == unit.square => 0.16,
        () if is_piece_move(unit.square, square) => 0.04,
        () => 0.0,
    };
    let kinds = [feature - square as usize, unit.channel];
    Some((
        WeightGroupKey { displacement: get_displacement(unit.square, square), kinds },
        0.0,
        deviation,
    ))
}

/// Groups policy weights by the move's displacement and by the end of the move that the unit is on.
fn get_policy_group(action: usize, unit: Coordinates) -> GroupMember {
    let UciMove::Normal { from, to, promotion } = decode_action(action)? else { return None };
    let end = [from, to].iter().position(|&end| end == unit.square)?;
    let kinds = [2 * promotion.map_or(0, usize::from) + end, unit.channel];
    is_piece_move(from, to).then_some((
        WeightGroupKey { displacement: get_displacement(from, to), kinds },
        0.0,
        0.02,
    ))
}

#[cfg(test)]
mod tests {
    use shakmaty::Square::*;

    use super::super::columns;
    use super::*;
    use crate::data::random::create_random_stream;

    #[test]
    fn encoder_weights_are_translation_invariant() {
        let sizes = Sizes { nodes: 256, edges: 0, inputs: 128, readout: 64, width: 64, steps: 0 };
        let sizes = columns::complete_sizes(sizes);
        let (mut weights, rng) =
            (Weights::allocate_zeros(&sizes), &mut create_random_stream(1, "test", [0, 0]));
        let mut weight_tying =
            WeightTying::from_board_graph(&columns::build_graph(&sizes), &sizes, rng);
        weight_tying.apply_group_updates(&mut weights);
        let sees_knight = |unit: Square, knight: Square| {
            weights.encoder[(64 + knight as usize) * sizes.inputs + 2 * unit as usize + 1]
        };
        assert_eq!(sees_knight(A1, B3), sees_knight(E6, F8));
        assert_ne!(sees_knight(A1, B3), sees_knight(F8, E6));
        assert!(weight_tying.group_updates.iter().all(|&shift| shift == 0.0));
    }
}
