//! The events that change the move histories.

use shakmaty::Move;

use super::depth::Depth;
use super::evaluator::Evaluator;
use super::history::{HistoryContext, get_history_bonus, get_history_malus};
use super::node::{Node, NodeEvaluation, NodeType};
use super::parameters::*;
use super::search_thread::SearchThread;
use super::stack_frame::PlayedMove;
use super::transposition_table::TtEntry;
use crate::game::MoveKind;
use crate::search::Score;

impl<E: Evaluator> SearchThread<'_, E> {
    /// Applies a bonus to `best_move`, which beat alpha, and a malus to the `failed_moves`.
    #[inline(always)]
    pub(super) fn update_history_of_best_move(
        &mut self,
        node: &Node,
        context: &HistoryContext,
        best_move: Move,
        failed_moves: &[Move],
    ) {
        let (history, is_quiet) =
            (&mut self.histories.history, MoveKind::from_move(best_move) == MoveKind::Quiet);
        history.update_move_history(context, best_move, get_history_bonus(node.depth));
        if is_quiet {
            self.frames[node.ply].killer = best_move.into();
        }
        // A late move was expected to fail, so its failure says less.
        let mut malus = get_history_malus(node.depth);
        for &mv in failed_moves {
            if is_quiet || MoveKind::from_move(mv) == MoveKind::Noisy {
                history.update_move_history(context, mv, -malus);
                malus -= malus * history_malus_decay() / 256;
            }
        }
        self.penalize_refuted_move(node);
    }

    /// Applies a malus to the previous move, which this node refutes, if it was quiet and among the
    /// first in its order.
    #[inline(always)]
    fn penalize_refuted_move(&mut self, node: &Node) {
        if let Some(PlayedMove { context, mv, move_count: ..=2 }) =
            self.frames[node.ply].played_move
            && MoveKind::from_move(mv) == MoveKind::Quiet
        {
            let malus = get_history_malus(node.depth) * refuted_move_percent() / 100;
            self.histories.history.update_continuation_history(&context, mv, -malus);
        }
    }

    /// Applies a bonus to the quiet move of a TT entry that fails high.
    #[inline(always)]
    pub(super) fn update_history_on_tt_cutoff(&mut self, node: &Node, entry: &TtEntry) {
        if node.depth > Depth::QUIESCENCE
            && entry.score >= node.beta
            && let Some(mv) = node.position.unpack_legal_move(entry.best_move)
        {
            if MoveKind::from_move(mv) == MoveKind::Quiet {
                let attacked = node.position.compute_threats().all;
                let context = self.create_history_context(node.position, node.ply, attacked);
                let bonus = get_history_bonus(node.depth) * tt_cutoff_bonus_percent() / 100;
                self.histories.history.update_move_history(&context, mv, bonus);
            }
            self.penalize_refuted_move(node);
        }
    }

    /// Applies a bonus to the previous move, which made this node fail low with `score`. The bonus
    /// grows with each sign that the result was unexpected.
    #[inline(always)]
    pub(super) fn update_history_on_fail_low(
        &mut self,
        node: &Node,
        node_eval: &NodeEvaluation,
        score: Score,
    ) {
        let Some(PlayedMove { context, mv, move_count }) = self.frames[node.ply].played_move else {
            return;
        };
        let is_far_below = |static_eval: Score| score + fail_low_margin() < static_eval;
        let parent_eval = self.frames[node.ply - 1].static_eval;
        let percent = if MoveKind::from_move(mv) == MoveKind::Noisy {
            fail_low_noisy_percent()
        } else {
            sum_terms([
                (node.node_type != NodeType::All, fail_low_node_type_percent()),
                (move_count > 8, fail_low_late_move_percent()),
                (node_eval.static_eval.is_some_and(is_far_below), fail_low_eval_percent()),
                (parent_eval.is_some_and(|eval| is_far_below(-eval)), fail_low_parent_percent()),
            ])
        };
        let bonus = get_history_bonus(node.depth) * percent / 100;
        self.histories.history.update_move_history(&context, mv, bonus);
    }

    /// Updates the butterfly history of the previous quiet move by the change in static eval. A
    /// position with a TT entry has already applied this update.
    #[inline(always)]
    pub(super) fn update_history_from_static_eval(
        &mut self,
        node: &Node,
        node_eval: &NodeEvaluation,
    ) {
        if let Some(PlayedMove { context, mv, .. }) = self.frames[node.ply].played_move
            && let Some(opponent_loss) = node_eval.opponent_loss
            && node_eval.entry.is_none()
            && MoveKind::from_move(mv) == MoveKind::Quiet
        {
            let gain = (eval_history_offset() - opponent_loss)
                .clamp(-eval_history_max_delta(), eval_history_max_delta());
            self.histories.history.update_butterfly_history(
                &context,
                mv,
                eval_history_weight() * gain,
            );
        }
    }
}
