//! The steps at each node of the main search.

use std::ops::ControlFlow::{self, Break, Continue};

use super::depth::{Depth, MAX_PLY};
use super::evaluator::Evaluator;
use super::node::{MoveLoopResult, Node, NodeEvaluation, NodeType};
use super::parameters::*;
use super::search_thread::{SearchThread, Selectivity, Stopped};
use super::transposition_table::TtEntry;
use crate::backend::vectorized;
use crate::search::{Bound, Score};

/// The halfmove clock from which no TT cutoff is taken.
const TT_CUTOFF_MAX_HALFMOVES: u32 = 94;
const TABLEBASE_DEPTH_BONUS: i32 = 5;

impl<E: Evaluator> SearchThread<'_, E> {
    /// Fail-soft alpha-beta: returns the node's score, or a bound outside its window.
    #[inline(always)]
    pub fn search_node(&mut self, node: Node) -> Result<Score, Stopped> {
        if node.depth <= Depth::QUIESCENCE {
            self.search_quiescence(Node { depth: Depth::QUIESCENCE, ..node })
        } else {
            self.search_main_node(node)
        }
    }

    #[inline(never)]
    fn search_main_node(&mut self, mut node: Node) -> Result<Score, Stopped> {
        vectorized!(self.evaluator.get_cpu_features(), {
            let entry = match self.probe_for_cutoff(&mut node) {
                Break(score) => return Ok(score),
                Continue(entry) => entry,
            };
            if let Some(score) = self.probe_tablebases(&node) {
                return Ok(score);
            }
            let node_eval = self.evaluate_node(&node, entry);
            self.update_history_from_static_eval(&node, &node_eval);
            self.adjust_depth_in_hindsight(&mut node, &node_eval);
            if let Some(score) = self.prune_node(&node, &node_eval)? {
                return Ok(score);
            }
            self.reduce_without_tt_move(&mut node, &node_eval);
            let tt_move = node_eval.unpack_tt_move(node.position);
            let extension = match self.try_singular_extension(&node, &node_eval, tt_move)? {
                Break(score) => return Ok(score),
                Continue(plies) => plies,
            };
            let outcome = self.search_moves(&node, &node_eval, tt_move, extension)?;
            self.store_search_result(&node, node_eval, &outcome);
            Ok(outcome.score)
        })
    }

    /// Returns `Break` with the score of a draw or a TT cutoff, or else `Continue` with the TT
    /// entry.
    #[inline(always)]
    pub(super) fn probe_for_cutoff(
        &mut self,
        node: &mut Node,
    ) -> ControlFlow<Score, Option<TtEntry>> {
        if let Some(score) = self.check_draw_and_mate_distance(node) {
            return Break(score);
        }
        let entry = self.probe_entry(node.position, node.ply);
        match entry.filter(|entry| allows_tt_cutoff(node, entry)) {
            Some(entry) => {
                self.update_history_on_tt_cutoff(node, &entry);
                Break(entry.score)
            }
            None => Continue(entry),
        }
    }

    /// Returns a score for a draw, at `MAX_PLY`, or by mate distance pruning.
    #[inline(always)]
    fn check_draw_and_mate_distance(&mut self, node: &mut Node) -> Option<Score> {
        self.frames[node.ply].line.clear();
        if node.ply == 0 {
            return None;
        }
        if node.ply >= MAX_PLY || self.is_drawn(node.position, node.ply) {
            return Some(Score::DRAW);
        }
        // Alpha stays one below the worst score, so that a mated PV node keeps its whole line.
        node.alpha = node.alpha.max(Score::from_mated_ply(node.ply) - 1);
        node.beta = node.beta.min(Score::from_mate_ply(node.ply));
        if node.beta <= Score::DRAW && self.can_repeat_position(node.position, node.ply) {
            return Some(Score::DRAW);
        }
        (node.alpha >= node.beta).then_some(node.alpha)
    }

    /// Probes the tablebases. The result is stored with extra depth, because a probe reads a file.
    #[inline(always)]
    fn probe_tablebases(&mut self, node: &Node) -> Option<Score> {
        let tablebases = self.context.tablebases.filter(|_| node.ply > 0)?;
        let score = tablebases
            .probe_position(node.position, node.depth.get_plies())?
            .add_distance(node.ply);
        // WDL tables do not distinguish checkmate from other losses.
        if node.position.is_checkmate() {
            return None;
        }
        let depth = node.depth + TABLEBASE_DEPTH_BONUS;
        let entry =
            self.evaluate_node(node, None).create_tt_entry(None, score, Bound::Exact, depth);
        self.store_entry(node.position, node.ply, entry);
        Some(score)
    }

    /// Corrects the reduction of the previous move, now that its effect on the static eval is
    /// known.
    #[inline(always)]
    fn adjust_depth_in_hindsight(&self, node: &mut Node, node_eval: &NodeEvaluation) {
        let Some(opponent_loss) = node_eval.opponent_loss.filter(|_| node.excluded.is_none())
        else {
            return;
        };
        let reduction = self.frames[node.ply].reduction;
        if reduction >= hindsight_extension_reduction() && opponent_loss < 0 {
            node.depth += 1;
        } else if reduction > 0
            && node.depth > Depth::ONE
            && self.selectivity == Selectivity::Full
            && opponent_loss > hindsight_reduction_margin()
        {
            node.depth += -1;
        }
    }

    /// Internal iterative reduction: reduces a PV or cut node that has no TT move.
    #[inline(always)]
    fn reduce_without_tt_move(&self, node: &mut Node, node_eval: &NodeEvaluation) {
        if node.ply > 0
            && node.node_type != NodeType::All
            && !node_eval.has_tt_move()
            && node.depth.get_plies() >= iterative_reduction_depth()
            && self.selectivity > Selectivity::None
        {
            node.depth += -1;
        }
    }

    /// Stores the result in the transposition table, and updates the correction history and the
    /// history of the previous move.
    #[inline(always)]
    fn store_search_result(
        &mut self,
        node: &Node,
        mut node_eval: NodeEvaluation,
        &MoveLoopResult { score, best_move }: &MoveLoopResult,
    ) {
        if node.excluded.is_some() || node.ply == 0 && self.root.is_restricted() {
            return;
        }
        let bound = node.get_bound(score);
        if bound == Bound::Upper && node.ply > 0 {
            // The previous move was good, so this position is as important as its parent.
            node_eval.tt_pv |= self.frames[node.ply - 1].tt_pv && node.depth.get_plies() > 3;
            self.update_history_on_fail_low(node, &node_eval, score);
        }
        let entry = node_eval.create_tt_entry(best_move, score, bound, node.depth);
        self.store_entry(node.position, node.ply, entry);
        self.update_correction_history(node, &node_eval, &entry, best_move);
    }
}

/// Returns whether the depth and bound of `entry` decide `node`. PV nodes take no cutoffs, so that
/// the principal variation is complete. Near the fifty-move limit a stored score may ignore the
/// draw.
#[inline(always)]
fn allows_tt_cutoff(node: &Node, entry: &TtEntry) -> bool {
    // A shallow result that contradicts the expected node type is searched again.
    let is_expected = (node.node_type == NodeType::Cut) == (entry.score >= node.beta);
    let is_shallow = node.depth > Depth::QUIESCENCE && !entry.score.is_decisive();
    let is_shallow = is_shallow && node.depth.get_plies() < unexpected_cutoff_depth();
    !node.is_pv()
        && entry.depth >= node.depth + i32::from(is_shallow && !is_expected)
        && entry.bound_allows_cutoff(node.beta)
        && node.excluded.is_none()
        && node.position.get_halfmove_clock() < TT_CUTOFF_MAX_HALFMOVES
}
