//! The share of the main thread's time that goes to the mate solver, between iterations.

use super::evaluator::Evaluator;
use super::root::RootLine;
use super::search_thread::{SearchThread, Selectivity, Stopped};
use crate::search::mate_solver::{MateSolver, ProvenMoves};
use crate::search::{Bound, Ply, Score};

/// From this score on, for either side, the game is decided and the time is cheap.
const DECIDED_CENTIPAWNS: i32 = 300;
/// Alpha-beta nodes for each expansion, which takes as long as two or three nodes.
const NODES_PER_EXPANSION: u64 = 4;
/// Expansions between checks of the limits.
const POLL_INTERVAL: u64 = 64;
/// Shorter searches use the solver only to follow a known mate.
const MIN_NODES: u64 = 2000;

/// The solver, with its best result.
pub struct MateSearch<'a> {
    solver: MateSolver<'a>,
    expansion_count: u64,
    best_line: Option<RootLine>,
}

impl<'a, E: Evaluator> SearchThread<'a, E> {
    /// Returns `None` with MultiPV, and in an exhaustive search.
    pub(super) fn create_mate_search(
        &self,
        proven_moves: &'a mut ProvenMoves,
    ) -> Option<MateSearch<'a>> {
        (self.context.line_count == 1 && self.selectivity > Selectivity::None).then(|| {
            let mut solver =
                MateSolver::new(self.context.game, &self.context.list_root_moves(), proven_moves);
            if let Some(moves) = self.context.limits.mate {
                solver.restrict_length(moves.saturating_mul(2).saturating_sub(1) as Ply);
            }
            MateSearch { solver, expansion_count: 0, best_line: None }
        })
    }

    /// Searches for a mate that is shorter than any known one. Each expansion counts as a node.
    pub(super) fn advance_mate_search(&mut self, search: &mut MateSearch) -> Result<(), Stopped> {
        let (score, own_nodes) = (self.root.lines[0].score, self.nodes - search.expansion_count);
        let is_promising =
            self.context.limits.mate.is_some() || score.get().abs() >= DECIDED_CENTIPAWNS;
        let budget = match () {
            () if score.is_loss() => 0,
            // The game has followed a proof, which alpha-beta may not find.
            () if search.best_line.is_none() && search.solver.has_known_mate() => 16 * own_nodes,
            () if is_promising && own_nodes >= MIN_NODES => own_nodes / NODES_PER_EXPANSION,
            () => 0,
        };
        if let Some(plies) = score.get_mate_plies() {
            search.solver.restrict_length(plies.saturating_sub(2));
        }
        while search.expansion_count < budget {
            let nodes_left = self.check_limits()?;
            let expansion_count = search.solver.expand_nodes(POLL_INTERVAL.min(nodes_left));
            search.expansion_count += expansion_count;
            self.nodes += expansion_count;
            if let Some(moves) = search.solver.get_mating_line() {
                search.solver.restrict_length(moves.len().saturating_sub(2));
                let (score, depth) = (Score::from_mate_ply(moves.len()), self.root.depth);
                search.best_line = Some(RootLine { moves, score, bound: Bound::Exact, depth });
                break;
            } else if expansion_count == 0 {
                break;
            }
        }
        Ok(())
    }

    /// Makes the solver's mate the best line, unless alpha-beta has one as short.
    pub(super) fn adopt_proven_mate(&mut self, search: &MateSearch) {
        let best = &mut self.root.lines[0];
        if let Some(line) = search.best_line.as_ref().filter(|line| line.score > best.score) {
            *best = RootLine { depth: best.depth, ..line.clone() };
        }
    }
}
