//! Late move reductions (LMR), in 1/1024 ply.

use shakmaty::Move;

use super::depth::Depth;
use super::evaluator::Evaluator;
use super::node::{CandidateMove, MoveLoopResult, Node, NodeEvaluation, NodeType};
use super::parameters::*;
use super::search_thread::SearchThread;
use crate::game::get_material_gain;

/// The reduction that equals one ply.
pub const REDUCTION_SCALE: i32 = 1024;

/// `16 * log2(index)`, in integers so that every CPU searches the same tree.
static SCALED_LOG2: [u8; 256] = {
    let (mut table, mut index) = ([0; 256], 1);
    while index < table.len() {
        table[index] = (index as u128).pow(16).ilog2() as u8;
        index += 1;
    }
    table
};

impl CandidateMove {
    /// Returns the term that is proportional to `log(depth) * log(move_count)`.
    #[inline(always)]
    pub fn get_base_reduction(&self, depth: Depth) -> i32 {
        let logarithm = |number: i32| i32::from(SCALED_LOG2[number.clamp(0, 255) as usize]);
        reduction_slope() * logarithm(depth.get_plies()) * logarithm(self.move_count) / 256
    }
}

/// Returns the part of the reduction that all moves of `node` share.
#[inline(always)]
pub fn get_node_reduction(node: &Node, node_eval: &NodeEvaluation, tt_move: Option<Move>) -> i32 {
    let is_cut_node = node.node_type == NodeType::Cut;
    let pv_entry = node_eval.entry.filter(|_| node_eval.tt_pv);
    reduction_base() - reduction_uncertainty() * node_eval.uncertainty
        + sum_terms([
            (node.is_pv(), -reduction_pv()),
            (node.ply == 0, -reduction_root()),
            (node_eval.tt_pv, -reduction_tt_pv()),
            (pv_entry.is_some_and(|entry| entry.depth >= node.depth), -reduction_deep_entry()),
            (
                node_eval.tt_pv && node_eval.get_tt_score() > Some(node.alpha),
                -reduction_good_entry(),
            ),
            (is_cut_node, reduction_cut_node()),
            (is_cut_node && tt_move.is_none(), reduction_no_tt_move()),
            (!node_eval.improving, reduction_not_improving()),
            (tt_move.is_some_and(Move::is_capture), reduction_noisy_tt_move()),
        ])
}

impl<E: Evaluator> SearchThread<'_, E> {
    /// Returns the part of the reduction that depends on `candidate` and on the earlier moves.
    #[inline(always)]
    pub(super) fn get_move_reduction(
        &self,
        node: &Node,
        candidate: CandidateMove,
        outcome: &MoveLoopResult,
    ) -> i32 {
        let merit = if candidate.is_quiet {
            candidate.history * reduction_quiet_history() / 1024
        } else {
            reduction_noisy()
                + candidate.history * reduction_noisy_history() / 1024
                + get_material_gain(candidate.mv) * reduction_victim() / 128
        };
        candidate.get_base_reduction(node.depth)
            - merit
            - reduction_move_count() * candidate.move_count
            + sum_terms([
                (candidate.gives_check, -reduction_check()),
                (outcome.best_move.is_some(), reduction_alpha_raised()),
                (self.frames[node.ply + 1].cutoffs > many_cutoffs(), reduction_many_cutoffs()),
            ])
    }
}
