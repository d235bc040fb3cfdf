//! Iterative deepening, with aspiration windows and MultiPV.

use std::cmp::Reverse;
use std::time::Duration;

use shakmaty::Move;

use super::depth::Depth;
use super::evaluator::Evaluator;
use super::node::Node;
use super::parameters::*;
use super::root::RootLine;
use super::search_thread::{SearchThread, Selectivity, Stopped};
use super::time_scaling::TimeScaler;
use crate::search::mate_solver::ProvenMoves;
use crate::search::{Bound, MoveChoice, Report, Score, SearchStatistics, Variation};

/// Fail-high and fail-low results and the current root move are reported only after this much
/// search time.
const PROGRESS_REPORT_DELAY: Duration = Duration::from_secs(2);

impl<'a, E: Evaluator> SearchThread<'a, E> {
    /// Only the main thread has `proven_moves`, and runs the mate solver.
    pub fn run_iterative_deepening(
        &mut self,
        proven_moves: Option<&'a mut ProvenMoves>,
    ) -> MoveChoice {
        let mut mate_search = proven_moves.and_then(|moves| self.create_mate_search(moves));
        let max_depth = self
            .context
            .limits
            .get_max_depth(|moves| 2 * moves)
            .clamp(1, Depth::MAX.get_plies() as u64);
        let mut time_scaler = TimeScaler::default();
        for depth in 1..=max_depth as i32 {
            (self.root.depth, self.selective_depth) = (Depth(depth), 0);
            let _span =
                tracing::debug_span!("iteration", depth, main_thread = self.is_main_thread())
                    .entered();
            let mut result = self.run_iteration();
            if result.is_err() {
                self.finalize_interrupted_iteration();
            }
            if let Some(mate_search) = &mut mate_search {
                result = result.and_then(|()| self.advance_mate_search(mate_search));
                self.adopt_proven_mate(mate_search);
            }
            let best_line = &self.root.lines[0];
            tracing::debug!(nodes = self.nodes, score = best_line.score.get(), bound = ?best_line.bound, "iteration ended");
            self.report_lines();
            if result.is_err()
                || self.is_main_thread() && self.should_stop_iterating(&mut time_scaler)
            {
                break;
            }
        }
        let moves = &self.root.lines[0].moves;
        MoveChoice {
            best_move: moves.first().copied(),
            ponder_move: moves.get(1).copied(),
            nodes: self.nodes,
        }
    }

    pub(super) fn run_iteration(&mut self) -> Result<(), Stopped> {
        let pv_count = if self.is_main_thread() {
            self.context.line_count.min(self.root.nodes_per_move.len())
        } else {
            1
        };
        for index in 0..pv_count {
            self.root.current = index;
            self.search_aspiration_window()?;
            self.root.lines[..=index].sort_by_key(|line| Reverse(line.score));
        }
        self.root.lines.truncate(pv_count);
        Ok(())
    }

    /// Searches the root with an aspiration window around the previous score, and widens the window
    /// until the score is inside it.
    fn search_aspiration_window(&mut self) -> Result<(), Stopped> {
        let (depth, position) = (self.root.depth, self.context.game.get_position());
        let mut node = Node::new_root(position, depth);
        let get_window_bound = |score: Score, margin: i32| match score + margin {
            bound if score.is_decisive() || bound.is_decisive() => {
                if margin > 0 {
                    Score::INFINITE
                } else {
                    -Score::INFINITE
                }
            }
            bound => bound,
        };
        let mut margin = aspiration_window();
        if let Some(line) = self
            .root
            .lines
            .get(self.root.current)
            .filter(|_| depth.get_plies() >= aspiration_depth())
        {
            margin += line.score.get().abs() / aspiration_score_divisor();
            (node.alpha, node.beta) =
                (get_window_bound(line.score, -margin), get_window_bound(line.score, margin));
        }
        loop {
            let score = self.search_node(node)?;
            let bound = node.get_bound(score);
            match bound {
                Bound::Exact => return Ok(()),
                Bound::Upper => {
                    node.beta = node.beta.move_towards(node.alpha, 50).max(node.alpha + 1);
                    (node.alpha, node.depth) = (get_window_bound(score, -margin), depth);
                }
                Bound::Lower if score.is_decisive() || self.selectivity == Selectivity::None => {
                    node.beta = Score::INFINITE
                }
                // After a fail high, the re-search is up to three plies shallower.
                Bound::Lower => {
                    (node.beta, node.depth) = (
                        get_window_bound(score, margin),
                        (node.depth - 1).max(depth - 3).max(Depth::ONE),
                    )
                }
            }
            if self.context.line_count == 1
                && self.context.clock.get_elapsed() > PROGRESS_REPORT_DELAY
            {
                let moves = self.root.lines[0].moves[..1].to_vec();
                self.report_line(
                    1,
                    RootLine { moves, score: Score::from_centipawns(score.get()), bound, depth },
                );
            }
            margin += margin * aspiration_growth_percent() / 100 + 1;
        }
    }

    /// Makes the root's lines valid after an interrupted iteration.
    fn finalize_interrupted_iteration(&mut self) {
        // A loss on the searched moves is only a lower bound while other moves are unsearched.
        let (depth, current) = (self.root.depth, self.root.lines.get_mut(self.root.current));
        if let Some(line) = current.filter(|line| line.depth == depth && line.score.is_loss()) {
            (line.score, line.bound) = (Score::from_centipawns(line.score.get()), Bound::Lower);
        }
        if self.context.line_count > 1 {
            self.root.sort_interrupted_lines(self.context.line_count);
        }
        if self.root.lines.is_empty() {
            let moves = vec![self.root.nodes_per_move[0].0];
            let score = self.frames[0].static_eval.unwrap_or(Score::DRAW);
            self.root.lines.push(RootLine { moves, score, bound: Bound::Exact, depth: Depth::ONE });
        }
    }

    fn should_stop_iterating(&mut self, time_scaler: &mut TimeScaler) -> bool {
        self.time_scale = time_scaler.update_time_scale(&self.root, self.nodes);
        self.context.limits.is_mate_limit_reached(self.root.lines[0].score)
            || self.context.clock.is_soft_limit_reached(self.time_scale)
    }

    /// Reports the root move about to be searched, whose 1-based index in its line is `move_count`.
    #[cold]
    pub(super) fn report_current_move(&mut self, mv: Move, move_count: i32) {
        if self.is_main_thread() && self.context.clock.get_elapsed() > PROGRESS_REPORT_DELAY {
            self.send_report(Report::CurrentMove(mv, self.root.current + move_count as usize));
        }
    }

    fn report_lines(&mut self) {
        for index in 0..self.root.lines.len().min(self.context.line_count) {
            self.report_line(index + 1, self.root.lines[index].clone());
        }
    }

    fn report_line(&mut self, rank: usize, RootLine { moves, score, bound, depth }: RootLine) {
        let nodes = self.publish_node_count();
        if !self.is_main_thread() {
            return;
        }
        if !self.evaluator.has_centipawn_output() && !score.is_mate() {
            let for_white =
                self.context.game.get_position().get_side_to_move().fold_wb(score, -score);
            return self.send_report(Report::RawScore(moves[0], for_white.get() as f32));
        }
        let statistics = SearchStatistics {
            nodes,
            elapsed: self.context.clock.get_elapsed(),
            hashfull: Some(self.shared.table.get_hashfull()),
            ..SearchStatistics::default()
        };
        let (depth, selective_depth) =
            (depth.get_plies() as usize, self.selective_depth.max(moves.len()));
        self.send_report(Report::Variation(Variation {
            rank,
            depth,
            selective_depth,
            score,
            bound,
            moves,
            statistics,
        }));
    }
}
