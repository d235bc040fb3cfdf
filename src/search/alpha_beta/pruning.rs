//! Pruning before the move loop: reverse futility pruning, razoring, null move pruning and ProbCut.

use shakmaty::Position as _;

use super::depth::Depth;
use super::evaluator::Evaluator;
use super::history::PieceTo;
use super::move_picker::{MovePicker, MoveSet};
use super::node::{Node, NodeEvaluation, NodeType};
use super::parameters::*;
use super::search_thread::{SearchThread, Selectivity, Stopped};
use crate::game::Position;
use crate::search::{Bound, Ply, Score};

/// The depth from which a null-move cutoff is verified.
const NULL_MOVE_VERIFICATION_DEPTH: i32 = 12;

/// With this few pieces, zugzwang is the usual way to win.
const MAX_ZUGZWANG_PIECES: usize = 4;

type PruningResult = Result<Option<Score>, Stopped>;

/// Zugzwang is common when the side to move has only a king and pawns.
#[inline(always)]
pub fn has_non_pawn_material(position: &Position) -> bool {
    (position.as_chess().us() & !position.get_board().pawns()).more_than_one()
}

/// Reverse futility pruning: assumes a fail high if `estimate` exceeds beta by a depth-dependent
/// margin. It misses deep threats.
#[inline(always)]
fn try_reverse_futility(node: &Node, node_eval: &NodeEvaluation, estimate: Score) -> Option<Score> {
    let depth = node.depth.get_plies();
    let margin = reverse_futility_base()
        + reverse_futility_margin() * depth
        + reverse_futility_curvature() * depth * depth / 16
        + reverse_futility_uncertainty() * node_eval.uncertainty / 128
        - sum_terms([
            (node_eval.improving, reverse_futility_improving()),
            (node_eval.opponent_loss > Some(0), reverse_futility_opponent_loss()),
            (node.node_type == NodeType::Cut, reverse_futility_cut_node()),
        ]);
    (!node_eval.tt_pv && estimate - margin.max(0) >= node.beta)
        .then(|| estimate.move_towards(node.beta, reverse_futility_damping()))
}

/// Assumes a fail high if a slightly shallower search exceeded beta by a margin.
#[inline(always)]
fn try_tt_probcut(node: &Node, node_eval: &NodeEvaluation) -> Option<Score> {
    let (entry, threshold) = (node_eval.entry?, node.beta + tt_probcut_margin());
    let is_reliable = entry.bound != Bound::Upper && entry.depth + 4 >= node.depth;
    (is_reliable && entry.score >= threshold && !entry.score.is_decisive()).then_some(threshold)
}

impl<E: Evaluator> SearchThread<'_, E> {
    #[inline(always)]
    pub(super) fn prune_node(&mut self, node: &Node, node_eval: &NodeEvaluation) -> PruningResult {
        let eligible = !node.is_pv()
            && node.excluded.is_none()
            && !node.beta.is_decisive()
            && self.selectivity > Selectivity::None;
        if !eligible {
            return Ok(None);
        }
        let Some(estimate) = node_eval.get_adjusted_eval() else {
            return Ok(
                try_tt_probcut(node, node_eval).filter(|_| self.selectivity == Selectivity::Full)
            );
        };
        if self.selectivity < Selectivity::Full {
            return self.try_null_move(node, estimate);
        }
        if let Some(score) = try_reverse_futility(node, node_eval, estimate) {
            return Ok(Some(score));
        }
        if let Some(score) = self.try_razoring(node, estimate)? {
            return Ok(Some(score));
        }
        let null_move_margin =
            null_move_margin() - null_move_margin_slope() * node.depth.get_plies();
        if node_eval.static_eval >= Some(node.beta + null_move_margin)
            && let Some(score) = self.try_null_move(node, estimate)?
        {
            return Ok(Some(score));
        }
        Ok(self.try_probcut(node, node_eval)?.or_else(|| try_tt_probcut(node, node_eval)))
    }

    /// Razoring: returns the quiescence score if `estimate` is far below alpha. It misses quiet
    /// mating attacks.
    #[inline(always)]
    fn try_razoring(&mut self, node: &Node, estimate: Score) -> PruningResult {
        if estimate + razoring_base() + razoring_margin() * node.depth.get_plies().pow(2)
            >= node.alpha
        {
            return Ok(None);
        }
        let score = self.search_quiescence(Node { depth: Depth::QUIESCENCE, ..*node })?;
        Ok((score <= node.alpha).then_some(score))
    }

    /// Null move pruning: assumes that some move is at least as good as a null move. That fails in
    /// zugzwang, so at high depth a verification search without null moves confirms the cutoff.
    #[inline(always)]
    fn try_null_move(&mut self, node: &Node, estimate: Score) -> PruningResult {
        let follows_null_move = self.frames[node.ply].previous_move == PieceTo::NONE;
        let is_eligible = node.node_type == NodeType::Cut && estimate >= node.beta;
        if !is_eligible
            || follows_null_move
            || node.position.get_board().occupied().count() <= MAX_ZUGZWANG_PIECES
            || node.ply < self.min_null_move_ply
            || !has_non_pawn_material(node.position)
        {
            return Ok(None);
        }
        let eval_reduction = if self.selectivity == Selectivity::Full {
            (estimate - node.beta) / null_move_eval_divisor()
        } else {
            0
        };
        let reduction =
            (null_move_reduction() + null_move_depth_reduction() * node.depth.get_plies()) / 1024;
        let depth = node.depth - reduction - eval_reduction.min(null_move_max_eval_reduction());

        let Some(after) = node.position.with_null_move() else { return Ok(None) };
        self.make_null_move(&after, node.ply);
        let score = -self.search_node(node.create_child(&after, depth))?;
        self.unmake_null_move();
        if score < node.beta {
            return Ok(None);
        }
        if node.depth.get_plies() >= NULL_MOVE_VERIFICATION_DEPTH && self.min_null_move_ply == 0 {
            self.min_null_move_ply = node.ply + depth.get_plies().max(1) as Ply;
            let verification_score = self.search_node(Node { depth, ..*node })?;
            self.min_null_move_ply = 0;
            if verification_score < node.beta {
                return Ok(None);
            }
        }
        // A decisive score from a null-move search is unproven, so return `beta`.
        Ok(Some(if score.is_decisive() { node.beta } else { score }))
    }

    /// ProbCut: assumes a fail high if a capture reaches `probcut_beta` in a reduced search.
    #[inline(always)]
    fn try_probcut(&mut self, node: &Node, node_eval: &NodeEvaluation) -> PruningResult {
        let margin = probcut_margin() - sum_terms([(node_eval.improving, probcut_improving())]);
        let (probcut_beta, depth) =
            (node.beta + margin, (node.depth - probcut_reduction()).max(Depth::QUIESCENCE));
        let refuted = node_eval.get_tt_score().is_some_and(|score| score < probcut_beta);
        let Some(static_eval) =
            node_eval.static_eval.filter(|_| node.depth.get_plies() >= probcut_depth() && !refuted)
        else {
            return Ok(None);
        };
        let (null_window_node, ordering) = (
            node.with_null_window(probcut_beta, node.node_type),
            self.create_quiet_ordering(node.position, node.ply, false),
        );
        let mut picker = MovePicker::new(node_eval.unpack_tt_move(node.position), MoveSet::Noisy);
        let see_threshold = (probcut_beta - static_eval) * 100 / material_percent();
        while let Some(mv) = self.pick_next_move(&mut picker, node.position, &ordering) {
            if !node.position.is_see_at_least(mv, see_threshold) {
                continue;
            }
            let after = self.make_move(node.position, node.ply, mv)?;
            let mut score = -self
                .search_quiescence(null_window_node.create_child(&after, Depth::QUIESCENCE))?;
            if score >= probcut_beta && depth > Depth::QUIESCENCE {
                score = -self.search_node(null_window_node.create_child(&after, depth))?;
            }
            self.unmake_move();
            if score >= probcut_beta {
                self.store_entry(
                    node.position,
                    node.ply,
                    node_eval.create_tt_entry(Some(mv), score, Bound::Lower, depth + 1),
                );
                return Ok(Some(if score.is_decisive() { score } else { score - margin }));
            }
        }
        Ok(None)
    }
}
