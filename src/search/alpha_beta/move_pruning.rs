//! Pruning within the move loop. Each rule can miss a sacrifice until a deeper iteration.

use super::evaluator::Evaluator;
use super::move_picker::MovePicker;
use super::node::{CandidateMove, Node, NodeEvaluation};
use super::parameters::*;
use super::pruning::has_non_pawn_material;
use super::reductions::REDUCTION_SCALE;
use super::search_thread::{SearchThread, Selectivity};
use crate::game::get_material_gain;
use crate::search::Score;

/// The decision not to search a move.
pub struct Pruned {
    /// The assumed upper bound on the move's score. The node's score is at least this.
    pub bound: Score,
}

impl Pruned {
    pub const WITHOUT_BOUND: Self = Self { bound: Score::MIN };
}

impl<E: Evaluator> SearchThread<'_, E> {
    #[inline(always)]
    pub(super) fn prune_move(
        &self,
        node: &Node,
        node_eval: &NodeEvaluation,
        candidate: CandidateMove,
        picker: &mut MovePicker,
    ) -> Option<Pruned> {
        if node.ply == 0
            || self.selectivity == Selectivity::None
            || !has_non_pawn_material(node.position)
        {
            return None;
        }
        // Late move pruning: skip the remaining quiet moves after a count that grows with depth.
        let depth = node.depth.get_plies();
        let is_improving =
            node_eval.improving || node_eval.static_eval >= Some(node.beta + late_move_margin());
        let move_limit = match is_improving {
            true => late_move_improving_base() + late_move_improving_slope() * depth * depth,
            false => late_move_base() + late_move_slope() * depth * depth,
        };
        if candidate.move_count >= move_limit / 64 {
            picker.skip_quiets();
        }
        // The depth at which the move would be searched, in 1/1024 ply.
        let reduced_depth = REDUCTION_SCALE * (depth - 1)
            - candidate.get_base_reduction(node.depth)
            - pruning_reduction_base()
            - sum_terms([(!node_eval.improving, pruning_reduction_not_improving())]);
        let static_eval = node_eval.static_eval.filter(|_| self.selectivity == Selectivity::Full);
        if candidate.is_quiet && !candidate.gives_check {
            prune_quiet_move(node, static_eval, candidate, reduced_depth, picker)
        } else {
            prune_forcing_move(node, static_eval, candidate, reduced_depth, picker)
        }
    }
}

/// History pruning, futility pruning and SEE pruning of a quiet move that gives no check.
#[inline(always)]
fn prune_quiet_move(
    node: &Node,
    static_eval: Option<Score>,
    candidate: CandidateMove,
    reduced_depth: i32,
    picker: &mut MovePicker,
) -> Option<Pruned> {
    if candidate.history < -history_pruning_margin() * node.depth.get_plies() {
        return Some(Pruned::WITHOUT_BOUND);
    }
    let reduced_depth = reduced_depth + candidate.history * pruning_history_weight() / 1024;
    let margin = futility_base() + futility_margin() * reduced_depth / REDUCTION_SCALE;
    if let Some(bound) =
        static_eval.map(|static_eval| static_eval + margin.max(futility_min_margin()))
        && bound <= node.alpha
        && reduced_depth <= futility_depth() * REDUCTION_SCALE
        && !node.alpha.is_decisive()
    {
        picker.skip_quiets_except_checks();
        return Some(Pruned { bound });
    }
    let plies = reduced_depth.max(0) / REDUCTION_SCALE;
    let is_safe = candidate.is_unattacked
        || node.position.is_see_at_least(candidate.mv, -quiet_see_margin() * plies * plies);
    (!is_safe).then_some(Pruned::WITHOUT_BOUND)
}

/// Futility pruning and SEE pruning of a capture, a promotion or a check.
#[inline(always)]
fn prune_forcing_move(
    node: &Node,
    static_eval: Option<Score>,
    candidate: CandidateMove,
    reduced_depth: i32,
    picker: &MovePicker,
) -> Option<Pruned> {
    let margin = noisy_futility_base()
        + noisy_futility_margin() * reduced_depth.max(0) / REDUCTION_SCALE
        + get_material_gain(candidate.mv) * material_percent() / 100
        + candidate.history * noisy_futility_history() / 4096;
    if !candidate.gives_check
        && !node.alpha.is_decisive()
        && static_eval.is_some_and(|static_eval| static_eval + margin <= node.alpha)
    {
        return Some(Pruned::WITHOUT_BOUND);
    }
    let slope = if candidate.gives_check { check_see_margin() } else { noisy_see_margin() };
    let threshold =
        -slope * node.depth.get_plies() - candidate.history * noisy_see_history() / 4096;
    let is_safe = candidate.is_unattacked
        || picker.was_last_move_good_noisy()
        || node.position.is_see_at_least(candidate.mv, threshold.min(0));
    (!is_safe).then_some(Pruned::WITHOUT_BOUND)
}
