//! Leaf evaluation: FlyNet's value and priors, adjusted by static exchanges and a capture search.

use shakmaty::{Move, MoveList};

use super::node::Edge;
use super::parameters::*;
use crate::backend::{Backend, Kernels, dispatch, vectorized};
use crate::game::{MoveKind, Position, get_material_gain};
use crate::network::flynet::{self, Activations, Features, FlyNet, Heads, Precision};
use crate::network::{centipawns_to_value, value_to_centipawns};
use crate::search::Score;
use crate::search::endgame::{get_draw_divisor, get_mop_up_progress};

/// The depth of the capture search at a leaf.
const CAPTURE_PLIES: u32 = 6;
/// The node limit of that search, which matters only on boards full of pieces.
const CAPTURE_NODES: u32 = 1000;
/// Mop-up values range from this to [`MOP_UP_MAX_VALUE`]: above a draw and below a mate.
const MOP_UP_MIN_VALUE: f32 = 0.2;
const MOP_UP_MAX_VALUE: f32 = 0.9;

/// A leaf's value for the side to move, and its edges by descending prior.
#[derive(Default)]
pub struct LeafEvaluation {
    pub value: f32,
    pub edges: Vec<Edge>,
}

/// Detects checkmate, stalemate and mate in one, which the network often misses.
pub fn detect_terminal_or_mate_in_one(position: &Position, legal: &MoveList) -> Option<Score> {
    match (legal.is_empty(), position.is_in_check()) {
        (true, true) => Some(Score::from_mated_ply(0)),
        (true, false) => Some(Score::DRAW),
        (false, _) => position.find_mate_in_one(legal).map(|_| Score::from_mate_ply(1)),
    }
}

/// One thread's batch.
pub struct LeafBatch<'a> {
    network: &'a FlyNet,
    kernels: Kernels,
    /// Whether the root has a bare king, where the network's value saturates.
    is_mop_up: bool,
    positions: Vec<(Position, Vec<Move>)>,
    features: Vec<Features>,
    layers: Activations,
}

impl<'a> LeafBatch<'a> {
    pub fn new(network: &'a FlyNet, kernels: Kernels, is_mop_up: bool) -> Self {
        let (positions, features, mut layers): (_, _, Activations) = Default::default();
        layers.precision = Precision::Search;
        Self { network, kernels, is_mop_up, positions, features, layers }
    }

    /// Adds a position with its moves, of which there is at least one.
    pub fn push_position(&mut self, position: Position, moves: &[Move]) {
        self.features.push(flynet::compute_features(&position));
        self.positions.push((position, moves.to_vec()));
    }

    /// Evaluates and removes all positions of the batch.
    pub fn evaluate_leaves(&mut self) -> Vec<(Position, LeafEvaluation)> {
        dispatch!(self.kernels, backend => self.evaluate_leaves_on(backend))
    }

    fn evaluate_leaves_on<B: Backend>(&mut self, backend: B) -> Vec<(Position, LeafEvaluation)> {
        self.network.run_forward(backend, &self.features, &mut self.layers);
        self.features.clear();
        let mut evaluations = Vec::with_capacity(self.positions.len());
        vectorized!(backend, {
            for (index, (position, moves)) in self.positions.drain(..).enumerate() {
                let heads = self.network.get_heads(&self.layers, index);
                let value = match self.is_mop_up {
                    true => get_mop_up_value(&position, heads.compute_value(backend)),
                    false => {
                        adjust_value_for_captures(backend, &position, heads.compute_value(backend))
                    }
                };
                let edges = compute_edges(backend, &heads, &position, &moves);
                evaluations.push((position, LeafEvaluation { value, edges }));
            }
        });
        evaluations
    }
}

#[inline(always)]
fn compute_edges<B: Backend>(
    backend: B,
    heads: &Heads,
    position: &Position,
    moves: &[Move],
) -> Vec<Edge> {
    let (mut priors, checks) =
        (heads.compute_logits(backend, position, moves), position.compute_check_squares());
    for (logit, &mv) in priors.iter_mut().zip(moves) {
        let exchange = match () {
            () if !position.is_see_at_least(mv, 0) => -losing_exchange_logit(),
            () if position.is_see_at_least(mv, 1) => winning_exchange_logit(),
            () => 0,
        };
        let check = if checks.gives_check(mv) { check_logit() } else { 0 };
        *logit = (*logit + from_permille(exchange + check)) / from_permille(policy_temperature());
    }
    backend.apply_softmax(&mut priors);
    let mut edges: Vec<_> =
        moves.iter().zip(priors).map(|(&mv, prior)| Edge::new(mv.into(), prior)).collect();
    edges.sort_unstable_by_key(|edge| edge.get_sort_key());
    edges
}

/// Adds a fraction of the material balance and of the capture search's gain to the network's
/// `value`.
#[inline(always)]
fn adjust_value_for_captures<B: Backend>(backend: B, position: &Position, value: f32) -> f32 {
    let gain =
        search_captures(backend, position, 0, i32::MAX / 2, CAPTURE_PLIES, &mut { CAPTURE_NODES });
    let adjustment =
        capture_gain_weight() * gain + material_weight() * position.get_material_balance();
    let centipawns = value_to_centipawns(value) + from_permille(adjustment);
    let leader = position.get_side_to_move() ^ (centipawns < 0.0);
    centipawns_to_value(centipawns / get_draw_divisor(position, leader) as f32)
}

/// An alpha-beta search of captures by material: returns the gain for the side to move.
fn search_captures<B: Backend>(
    backend: B,
    position: &Position,
    alpha: i32,
    beta: i32,
    plies: u32,
    nodes_left: &mut u32,
) -> i32 {
    let mut best = alpha.max(0);
    if plies > 0 && best < beta {
        vectorized!(
            backend,
            position.generate_moves(MoveKind::Noisy, |mv| {
                let captured_value = get_material_gain(mv);
                if best < beta
                    && *nodes_left > 0
                    && captured_value > best
                    && position.is_see_at_least(mv, 0)
                {
                    *nodes_left -= 1;
                    let after = position.with_move(mv);
                    let reply_gain = search_captures(
                        backend,
                        &after,
                        captured_value - beta,
                        captured_value - best,
                        plies - 1,
                        nodes_left,
                    );
                    best = best.max(captured_value - reply_gain);
                }
            })
        );
    }
    best
}

fn get_mop_up_value(position: &Position, value: f32) -> f32 {
    match get_mop_up_progress(position) {
        Some((winner, progress)) => {
            let value = MOP_UP_MIN_VALUE + (MOP_UP_MAX_VALUE - MOP_UP_MIN_VALUE) * progress;
            if winner == position.get_side_to_move() { value } else { -value }
        }
        // The stronger side no longer has mating material.
        None => MOP_UP_MIN_VALUE * value,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::{Castling, parse_fen};

    #[test]
    fn capture_search_includes_all_squares() {
        for (fen, gain) in [
            ("4k3/8/8/3p4/4P3/8/8/4K3 w", 100),
            ("4k3/8/2p5/3p4/8/8/3R4/4K3 w", 0),
            // Taking the rook lets Black take the knight.
            ("4k3/8/8/3r4/4P2p/6N1/8/4K3 w", 180),
        ] {
            let position = parse_fen(fen, Castling::Detect).unwrap();
            let actual = dispatch!(Kernels::select_fastest(), backend => {
                search_captures(backend, &position, 0, 9999, CAPTURE_PLIES, &mut { CAPTURE_NODES })
            });
            assert_eq!(actual, gain, "{fen}");
        }
    }
}
