//! One PUCT thread's loop: collect leaves, evaluate them, and backpropagate their values.

use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use super::leaves::{LeafBatch, LeafEvaluation, detect_terminal_or_mate_in_one};
use super::parameters::visits_per_batched_leaf;
use super::stop_conditions::{get_nominal_depth, should_stop};
use super::tree::{Leaf, Path, PlayoutResult, Tree};
use crate::backend::LANES;
use crate::game::Position;
use crate::platform::threads::yield_now;
use crate::search::stop_flag::StopFlag;
use crate::search::{Bound, MoveChoice, Report, Score, SearchContext, SearchStatistics, Variation};

/// A batch is evaluated after at most this many playouts per requested leaf.
const ATTEMPTS_PER_LEAF: usize = 6;
/// Lines are reported at each new depth, and this often in between.
const REPORT_INTERVAL: Duration = Duration::from_secs(1);

/// What the threads of one search share.
pub struct SharedTree<'a> {
    pub tree: Tree<'a>,
    /// The network's evaluations, the root's included.
    nodes: u64,
    /// Leaves that are being evaluated.
    in_flight: u64,
}

pub fn lock_state<'m, 'a>(shared: &'m Mutex<SharedTree<'a>>) -> MutexGuard<'m, SharedTree<'a>> {
    shared.lock().expect("another search thread panicked")
}

/// The results for one batch of leaves.
#[derive(Default)]
struct EvaluatedBatch {
    proven: Vec<(Path, Score)>,
    evaluated: Vec<(Path, (Position, LeafEvaluation))>,
}

impl<'a> SharedTree<'a> {
    pub fn new(tree: Tree<'a>) -> Self {
        Self { tree, nodes: 1, in_flight: 0 }
    }

    /// Collects the next leaves. The batch size grows with the root's visits, since large batches
    /// distort selection in a small tree.
    fn collect_leaves(&mut self, context: SearchContext) -> Vec<(Path, Position)> {
        let nodes_left =
            context.limits.nodes.unwrap_or(u64::MAX).saturating_sub(self.nodes + self.in_flight);
        let max_batch_size = 1 + self.tree.get_root().visits / visits_per_batched_leaf() as u32;
        let batch_size = nodes_left.min(max_batch_size.into()).min(LANES as u64) as usize;
        let (mut leaves, mut collisions) = (Vec::with_capacity(batch_size), Vec::new());
        for _ in 0..batch_size * ATTEMPTS_PER_LEAF {
            match self.tree.select_leaf() {
                (path, Leaf::Evaluated(result)) => self.tree.backpropagate(&path, result),
                (path, Leaf::Unevaluated(position)) => leaves.push((path, position)),
                // Its virtual losses remain until the batch is complete, and divert the next
                // playouts.
                (path, Leaf::Collision) => collisions.push(path),
            }
            if leaves.len() == batch_size {
                break;
            }
        }
        collisions.iter().for_each(|path| self.tree.cancel_playout(path));
        self.in_flight += leaves.len() as u64;
        leaves
    }

    fn backpropagate_batch(&mut self, EvaluatedBatch { proven, evaluated }: &EvaluatedBatch) {
        self.in_flight -= (proven.len() + evaluated.len()) as u64;
        self.nodes += evaluated.len() as u64;
        for (path, proof) in proven {
            self.tree.backpropagate(path, PlayoutResult::Proof(*proof));
        }
        for (path, (position, LeafEvaluation { value, edges })) in evaluated {
            let result = self.tree.store_expansion(position, *value, edges);
            self.tree.backpropagate(path, result);
        }
    }

    /// Reports the principal variations, and returns the best move.
    pub fn report_lines(
        &self,
        context: SearchContext,
        report: &mut dyn FnMut(Report),
    ) -> MoveChoice {
        let (tree, nodes) = (&self.tree, self.nodes);
        let hashfull = Some(tree.nodes.get_hashfull().max(tree.edges.get_hashfull()));
        let statistics = SearchStatistics {
            nodes,
            elapsed: context.clock.get_elapsed(),
            hashfull,
            ..SearchStatistics::default()
        };
        let lines = tree.extract_lines(context.line_count);
        let move_at = |ply: usize| lines.first()?.1.get(ply).copied();
        let choice = MoveChoice { best_move: move_at(0), ponder_move: move_at(1), nodes };
        if let Some(unsearched) = context.move_statistics {
            report(Report::MoveStatistics(tree.list_move_statistics(unsearched)));
        }
        for ((score, moves), rank) in lines.into_iter().zip(1..) {
            report(Report::Variation(Variation {
                rank,
                depth: get_nominal_depth(tree.playouts) as usize,
                selective_depth: tree.max_depth.max(moves.len()),
                score,
                bound: Bound::Exact,
                moves,
                statistics,
            }));
        }
        choice
    }
}

pub struct PuctWorker<'s, 'a> {
    pub shared: &'s Mutex<SharedTree<'a>>,
    pub stop_flag: &'s StopFlag,
    pub context: SearchContext<'s>,
    pub batch: LeafBatch<'s>,
}

impl PuctWorker<'_, '_> {
    /// Every thread checks the limits, because any thread may be blocked on the lock.
    pub fn run_playouts(mut self, mut report: Option<&mut dyn FnMut(Report)>) {
        let (mut evaluated_batch, mut reported) =
            (EvaluatedBatch::default(), (get_nominal_depth(0), Duration::ZERO));
        loop {
            let mut shared = lock_state(self.shared);
            shared.backpropagate_batch(&evaluated_batch);
            if self.stop_flag.is_set() || should_stop(&shared.tree, shared.nodes, self.context) {
                return;
            }
            if let Some(report) = &mut report {
                let now =
                    (get_nominal_depth(shared.tree.playouts), self.context.clock.get_elapsed());
                if now.0 > reported.0 || now.1 >= reported.1 + REPORT_INTERVAL {
                    shared.report_lines(self.context, report);
                    reported = now;
                }
            }
            let leaves = shared.collect_leaves(self.context);
            let is_waiting = leaves.is_empty() && shared.in_flight > 0;
            drop(shared);
            if is_waiting {
                yield_now();
            }
            evaluated_batch = self.evaluate_batch(leaves);
        }
    }

    fn evaluate_batch(&mut self, leaves: Vec<(Path, Position)>) -> EvaluatedBatch {
        let (mut proven, mut paths) = (Vec::new(), Vec::with_capacity(leaves.len()));
        for (path, position) in leaves {
            let legal = position.list_legal_moves();
            let from_tables = || self.context.tablebases?.probe_position(&position, i32::MAX);
            match detect_terminal_or_mate_in_one(&position, &legal).or_else(from_tables) {
                Some(proof) => proven.push((path, proof)),
                None => {
                    self.batch.push_position(position, &legal);
                    paths.push(path);
                }
            }
        }
        EvaluatedBatch {
            proven,
            evaluated: paths.into_iter().zip(self.batch.evaluate_leaves()).collect(),
        }
    }
}
