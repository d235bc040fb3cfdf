//! The move loop: principal variation search (PVS) over a node's moves.

use arrayvec::ArrayVec;
use shakmaty::Move;

use super::depth::Depth;
use super::evaluator::Evaluator;
use super::extensions::get_tt_move_depth;
use super::move_picker::{MovePicker, MoveSet, QuietOrdering};
use super::move_pruning::Pruned;
use super::node::{CandidateMove, MoveLoopResult, Node, NodeEvaluation, NodeType};
use super::parameters::*;
use super::reductions::{REDUCTION_SCALE, get_node_reduction};
use super::search_thread::{SearchThread, Selectivity, Stopped};
use super::stack_frame::PlayedMove;
use crate::backend::vectorized;
use crate::game::{MoveKind, PackedMove, Position};
use crate::search::Score;

impl<E: Evaluator> SearchThread<'_, E> {
    /// Returns the next move. One copy of the picker's code serves every caller.
    #[inline(never)]
    pub(super) fn pick_next_move(
        &self,
        picker: &mut MovePicker,
        position: &Position,
        ordering: &QuietOrdering,
    ) -> Option<Move> {
        vectorized!(
            self.evaluator.get_cpu_features(),
            picker.next_move(position, &self.histories.history, ordering)
        )
    }

    #[inline(always)]
    pub(super) fn search_moves(
        &mut self,
        node: &Node,
        node_eval: &NodeEvaluation,
        tt_move: Option<Move>,
        tt_move_extension: i32,
    ) -> Result<MoveLoopResult, Stopped> {
        let (mut node, Node { position, ply, .. }) = (*node, *node);
        (self.frames[ply + 1].killer, self.frames[ply + 2].cutoffs) = (PackedMove::NONE, 0);
        let ordering = self.create_quiet_ordering(position, ply, true);
        let node_reduction = get_node_reduction(&node, node_eval, tt_move);
        let last_best = if ply == 0 { self.root.get_previous_best_move() } else { None };
        let mut picker = MovePicker::new(last_best.or(tt_move), MoveSet::All);
        let mut outcome = MoveLoopResult { score: -Score::INFINITE, best_move: None };
        let (mut failed_moves, mut move_count) = (ArrayVec::<Move, 32>::new(), 0);

        while let Some(mv) = self.pick_next_move(&mut picker, position, &ordering) {
            if Some(mv) == node.excluded || ply == 0 && !self.root.is_move_allowed(mv) {
                continue;
            }
            move_count += 1;
            if ply == 0 {
                self.report_current_move(mv, move_count);
            }
            let candidate = self.create_candidate(&ordering, mv, move_count);
            // Pruning starts only after one move has avoided a decisive loss.
            if !outcome.score.is_loss()
                && let Some(Pruned { bound }) =
                    self.prune_move(&node, node_eval, candidate, &mut picker)
            {
                outcome.score = outcome.score.max(bound);
                continue;
            }

            let nodes_before = self.nodes;
            let after = self.make_move(position, ply, mv)?;
            self.frames[ply + 1].played_move =
                Some(PlayedMove { context: ordering.context, mv, move_count });
            let depth = match Some(mv) == tt_move {
                true => get_tt_move_depth(&node, node_eval, tt_move_extension),
                false => node.depth - 1,
            };
            let reduction = node_reduction + self.get_move_reduction(&node, candidate, &outcome);
            let child = node.create_child(&after, depth);
            let score = self.search_child(&node, child, move_count, reduction, outcome.score)?;
            self.unmake_move();

            outcome.score = outcome.score.max(score);
            if score > node.alpha && node.is_pv() {
                self.update_pv(ply, mv);
            }
            if ply == 0 {
                let (nodes, line) = (self.nodes - nodes_before, &self.frames[0].line);
                self.root.record_move_result(mv, nodes, score, node.get_bound(score), line);
            }
            if score <= node.alpha {
                let _ = failed_moves.try_push(mv);
                continue;
            }
            (outcome.best_move, node.alpha) = (Some(mv), score);
            if score >= node.beta {
                self.frames[ply].cutoffs += 1;
                // A shallow search overestimates the margin by which it fails high.
                if ply > 0 {
                    outcome.score = score.move_towards(
                        node.beta,
                        fail_high_damping() / (node.depth.get_plies() + 1),
                    );
                }
                break;
            }
        }
        if let Some(best_move) = outcome.best_move {
            self.update_history_of_best_move(&node, &ordering.context, best_move, &failed_moves);
        } else if move_count == 0 {
            outcome.score = get_terminal_score(&node);
        }
        Ok(outcome)
    }

    #[inline(always)]
    fn create_candidate(
        &self,
        ordering: &QuietOrdering,
        mv: Move,
        move_count: i32,
    ) -> CandidateMove {
        let context = &ordering.context;
        let (is_quiet, history) =
            (MoveKind::from_move(mv) == MoveKind::Quiet, &self.histories.history);
        let history = if is_quiet {
            history.get_quiet_scores(context).get_score(mv)
        } else {
            history.get_capture_score(context.side_to_move, mv)
        };
        let is_unattacked = !ordering.threats.all.contains(mv.to())
            && mv.from().is_some_and(|from| !ordering.threats.all.contains(from));
        CandidateMove {
            mv,
            move_count,
            is_quiet,
            is_unattacked,
            gives_check: ordering.checks.gives_check(mv),
            history,
        }
    }

    /// Principal variation search: moves after the first are searched with a null window and with
    /// `reduction`, and re-searched at full depth and with the full window if they beat alpha.
    #[inline(always)]
    fn search_child(
        &mut self,
        node: &Node,
        mut child: Node,
        move_count: i32,
        reduction: i32,
        best_score: Score,
    ) -> Result<Score, Stopped> {
        if move_count > 1 {
            let max_plies = (child.depth.get_plies() - 1).max(0);
            let plies = match self.selectivity {
                Selectivity::None => 0,
                _ => (reduction / REDUCTION_SCALE)
                    .clamp(-i32::from(node.is_pv() && self.can_extend(node)), max_plies),
            };
            let node_type =
                if node.node_type == NodeType::Cut { NodeType::All } else { NodeType::Cut };
            let reduced_type = if node.depth > Depth::ONE { NodeType::Cut } else { node_type };
            let reduced = Node {
                depth: child.depth - plies,
                ..child.with_null_window(-node.alpha, reduced_type)
            };
            self.frames[child.ply].reduction = plies;
            let mut score = -self.search_node(reduced)?;
            self.frames[child.ply].reduction = 0;
            if score > node.alpha && plies > 0 {
                if self.selectivity == Selectivity::Full {
                    child.depth += i32::from(score > best_score + deeper_search_margin())
                        - i32::from(score < best_score + shallower_search_margin());
                }
                if child.depth > reduced.depth {
                    score = -self.search_node(Node { depth: child.depth, node_type, ..reduced })?;
                }
            }
            if score <= node.alpha || !node.is_pv() {
                return Ok(score);
            }
        }
        Ok(-self.search_node(child)?)
    }
}

fn get_terminal_score(node: &Node) -> Score {
    match node.excluded {
        Some(_) => node.alpha,
        None if node.position.is_in_check() => Score::from_mated_ply(node.ply),
        None => Score::DRAW,
    }
}
