//! The static eval of a node: the network's output, corrected for the fifty-move rule and by the
//! correction history.

use shakmaty::Move;

use super::depth::Depth;
use super::evaluator::Evaluator;
use super::node::{Node, NodeEvaluation};
use super::search_thread::SearchThread;
use super::transposition_table::TtEntry;
use crate::game::{MoveKind, Position};
use crate::network::Calibration;
use crate::search::endgame::{evaluate_mop_up, get_draw_divisor};
use crate::search::{Bound, Ply, Score};

impl<E: Evaluator> SearchThread<'_, E> {
    #[inline(always)]
    pub(super) fn evaluate_node(&mut self, node: &Node, entry: Option<TtEntry>) -> NodeEvaluation {
        let Node { position, ply, .. } = *node;
        let tt_pv = node.is_pv() || entry.is_some_and(|entry| entry.tt_pv);
        let mut node_eval = NodeEvaluation { entry, tt_pv, ..NodeEvaluation::default() };
        if !position.is_in_check() {
            node_eval.raw_static_eval = match entry {
                Some(entry) => entry.raw_static_eval,
                None => self.compute_raw_static_eval(position),
            };
            if entry.is_none() && node.depth > Depth::QUIESCENCE {
                // A bound that always holds caches the static eval even if the node is pruned.
                let (score, depth) = (Score::from_mate_ply(ply), Depth::QUIESCENCE);
                let entry = node_eval.create_tt_entry(None, score, Bound::Upper, depth);
                self.store_entry(position, ply, entry);
            }
            let (static_eval, correction) =
                self.correct_static_eval(position, ply, node_eval.raw_static_eval);
            let get_earlier = |back: Ply| self.frames[ply.checked_sub(back)?].static_eval;
            node_eval.static_eval = Some(static_eval);
            node_eval.uncertainty = correction.abs();
            node_eval.improving = get_earlier(2)
                .or_else(|| get_earlier(4))
                .is_some_and(|earlier| static_eval > earlier);
            node_eval.opponent_loss = get_earlier(1).map(|earlier| static_eval - -earlier);
        }
        (self.frames[ply].static_eval, self.frames[ply].tt_pv) = (node_eval.static_eval, tt_pv);
        node_eval
    }

    /// Returns the mop-up evaluation, or the network's, scaled down in a known draw.
    #[inline(always)]
    fn compute_raw_static_eval(&mut self, position: &Position) -> Score {
        let has_centipawns = self.evaluator.has_centipawn_output();
        if let Some(score) = evaluate_mop_up(position).filter(|_| has_centipawns) {
            return score;
        }
        let score = self.evaluator.evaluate_position(position);
        self.context.on_evaluation.inspect(|observe| observe(position, score));
        let leader = position.get_side_to_move() ^ (score < Score::DRAW);
        match get_draw_divisor(position, leader) {
            divisor @ 2.. if has_centipawns => Score::from_centipawns(score.get() / divisor),
            _ => score,
        }
    }

    /// Applies the fifty-move scaling, the correction history and the calibration's bias to
    /// `raw_static_eval`. It also returns the correction history's term.
    #[inline(always)]
    fn correct_static_eval(
        &self,
        position: &Position,
        ply: Ply,
        raw_static_eval: Score,
    ) -> (Score, i32) {
        if !self.evaluator.has_centipawn_output() {
            return (raw_static_eval, 0);
        }
        let Calibration { side_to_move_bias, fifty_move_divisor, max_scaled_centipawns, .. } =
            self.shared.calibration;
        // The clamp preserves small differences between very large scores.
        let scaled_part =
            raw_static_eval.get().clamp(-max_scaled_centipawns, max_scaled_centipawns);
        let scaled_eval = raw_static_eval.get()
            - scaled_part * position.get_halfmove_clock().min(100) as i32 / fifty_move_divisor;
        let correction =
            self.histories.correction.get_correction(self.frames[ply].correction_indices);
        (Score::from_centipawns(scaled_eval + correction - side_to_move_bias), correction)
    }

    /// Updates the correction history if `best_move` is quiet or absent, and the bound of `result`
    /// proves the sign of the static eval's error.
    #[inline(always)]
    pub(super) fn update_correction_history(
        &mut self,
        node: &Node,
        node_eval: &NodeEvaluation,
        result: &TtEntry,
        best_move: Option<Move>,
    ) {
        if let Some(static_eval) = node_eval.static_eval
            && best_move.is_none_or(|mv| MoveKind::from_move(mv) == MoveKind::Quiet)
            && result.bound_allows_cutoff(static_eval)
        {
            let indices = self.frames[node.ply].correction_indices;
            self.histories.correction.update_correction(
                indices,
                result.score - static_eval,
                node.depth,
            );
        }
    }
}
