//! Quiescence search: resolves captures, so that leaves are quiet positions.

use std::ops::ControlFlow::{Break, Continue};

use shakmaty::Move;

use super::depth::Depth;
use super::evaluator::Evaluator;
use super::move_picker::{MovePicker, MoveSet};
use super::move_pruning::Pruned;
use super::node::{Node, NodeEvaluation};
use super::parameters::*;
use super::pruning::has_non_pawn_material;
use super::search_thread::{SearchThread, Selectivity, Stopped};
use crate::backend::vectorized;
use crate::search::{Bound, Score};

impl<E: Evaluator> SearchThread<'_, E> {
    #[inline(never)]
    pub(super) fn search_quiescence(&mut self, mut node: Node) -> Result<Score, Stopped> {
        vectorized!(self.evaluator.get_cpu_features(), {
            let entry = match self.probe_for_cutoff(&mut node) {
                Break(score) => return Ok(score),
                Continue(entry) => entry,
            };
            // Stalemate is detected only in pawn endings, where it often decides the result.
            if !has_non_pawn_material(node.position)
                && !node.position.is_in_check()
                && !node.position.has_legal_move()
            {
                return Ok(Score::DRAW);
            }
            let node_eval = self.evaluate_node(&node, entry);
            // Stand pat: outside check, the side to move may decline every capture.
            let stand_pat =
                node_eval.get_adjusted_eval().unwrap_or(Score::from_mated_ply(node.ply));
            let (score, best_move) = if stand_pat >= node.beta {
                (stand_pat, None)
            } else {
                self.search_captures(node, &node_eval, stand_pat)?
            };
            let is_fail_high = score >= node.beta;
            let score = if is_fail_high {
                score.move_towards(node.beta, quiescence_damping())
            } else {
                score
            };
            if stand_pat >= node.beta && entry.is_some() {
                return Ok(score);
            }
            let bound = if is_fail_high { Bound::Lower } else { Bound::Upper };
            self.store_entry(
                node.position,
                node.ply,
                node_eval.create_tt_entry(best_move, score, bound, Depth::QUIESCENCE),
            );
            Ok(score)
        })
    }

    /// Searches the noisy moves that pass the SEE threshold. In check it searches all evasions
    /// until one avoids mate.
    #[inline(always)]
    fn search_captures(
        &mut self,
        mut node: Node,
        node_eval: &NodeEvaluation,
        mut best_score: Score,
    ) -> Result<(Score, Option<Move>), Stopped> {
        let Node { position, ply, .. } = node;
        let ordering = self.create_quiet_ordering(position, ply, position.is_in_check());
        let move_set = if position.is_in_check() { MoveSet::All } else { MoveSet::Noisy };
        let mut picker = MovePicker::new(node_eval.unpack_tt_move(position), move_set);
        let (mut best_move, mut move_count) = (None, 0);
        node.alpha = node.alpha.max(best_score);
        while let Some(mv) = self.pick_next_move(&mut picker, position, &ordering) {
            if !best_score.is_loss()
                && let Some(Pruned { bound }) = self.prune_capture(&node, node_eval, mv, move_count)
            {
                best_score = best_score.max(bound);
                continue;
            }
            move_count += 1;
            let after = self.make_move(position, ply, mv)?;
            let score = -self.search_quiescence(node.create_child(&after, Depth::QUIESCENCE))?;
            self.unmake_move();
            best_score = best_score.max(score);
            if score > node.alpha {
                (best_move, node.alpha) = (Some(mv), score);
                if node.is_pv() {
                    self.update_pv(ply, mv);
                }
                if score >= node.beta {
                    break;
                }
            }
            if !best_score.is_loss() {
                picker.skip_quiets();
            }
        }
        Ok((best_score, best_move))
    }

    /// Prunes a move that loses material. Unless it is forcing, it is also pruned if enough moves
    /// were searched or if its gain cannot raise alpha.
    #[inline(always)]
    fn prune_capture(
        &self,
        node: &Node,
        node_eval: &NodeEvaluation,
        mv: Move,
        searched_count: i32,
    ) -> Option<Pruned> {
        let is_forcing = mv.is_promotion()
            || self.frames[node.ply].previous_move.has_destination(mv.to())
            || node.position.gives_direct_check(mv);
        let mut see_threshold = -quiescence_see_margin();
        let mut pruned = Pruned::WITHOUT_BOUND;
        if let Some(static_eval) = node_eval.static_eval.filter(|_| !is_forcing) {
            if searched_count >= quiescence_moves() {
                return Some(pruned);
            }
            let bound = static_eval + quiescence_futility_margin();
            if self.selectivity == Selectivity::Full && bound <= node.alpha {
                see_threshold = 1 + (node.alpha - bound) * 100 / material_percent();
                pruned = Pruned { bound };
            }
        }
        (!node.position.is_see_at_least(mv, see_threshold)).then_some(pruned)
    }
}
