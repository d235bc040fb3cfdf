//! The root moves and their principal variations.

use std::cmp::Reverse;

use shakmaty::Move;

use super::depth::Depth;
use crate::search::{Bound, Score};

/// A principal variation (PV) with its score.
#[derive(Clone)]
pub struct RootLine {
    pub moves: Vec<Move>,
    pub score: Score,
    pub bound: Bound,
    pub depth: Depth,
}

/// The root's moves and results.
pub struct Root {
    /// The depth of the current iteration.
    pub depth: Depth,
    /// The root moves, each with the nodes spent on it.
    pub nodes_per_move: Vec<(Move, u64)>,
    has_excluded_moves: bool,
    /// The best lines so far, each with its own first move.
    pub lines: Vec<RootLine>,
    /// The MultiPV index being searched. The first moves of earlier lines are excluded.
    pub current: usize,
}

impl Root {
    /// `has_excluded_moves` is whether `moves` lacks any legal move.
    pub fn new(moves: &[Move], has_excluded_moves: bool) -> Self {
        let nodes_per_move = moves.iter().map(|&mv| (mv, 0)).collect();
        Self {
            depth: Depth::ONE,
            has_excluded_moves,
            nodes_per_move,
            lines: Vec::new(),
            current: 0,
        }
    }

    /// Whether the first iteration is over.
    pub fn has_completed_iteration(&self) -> bool {
        self.depth > Depth::ONE
    }

    /// Returns whether some legal moves are excluded, so that the result must not enter the
    /// transposition table.
    pub fn is_restricted(&self) -> bool {
        self.has_excluded_moves || self.current > 0
    }

    pub fn is_move_allowed(&self, mv: Move) -> bool {
        self.nodes_per_move.iter().any(|&(allowed, _)| allowed == mv)
            && self.lines[..self.current].iter().all(|line| line.moves[0] != mv)
    }

    /// Returns the first move of the current line in the previous iteration.
    pub fn get_previous_best_move(&self) -> Option<Move> {
        self.lines.get(self.current).map(|line| line.moves[0])
    }

    /// Sorts the first `line_count` lines after an interrupted iteration. The last line that the
    /// iteration completed is an upper bound on the lines that it did not reach.
    pub fn sort_interrupted_lines(&mut self, line_count: usize) {
        self.lines.truncate(line_count);
        if let Some((completed, remaining)) = self.lines.split_at_mut_checked(self.current)
            && let Some(bound) =
                completed.last().map(|line| line.score).filter(|score| !score.is_decisive())
        {
            for line in remaining
                .iter_mut()
                .filter(|line| line.depth < self.depth && !line.score.is_decisive())
            {
                line.score = line.score.min(bound);
            }
        }
        self.lines.sort_by_key(|line| Reverse(line.score));
    }

    /// Records the result of `mv`. If it beat alpha it becomes the current line, so that an
    /// interrupted iteration still contributes.
    pub fn record_move_result(
        &mut self,
        mv: Move,
        nodes: u64,
        score: Score,
        bound: Bound,
        moves: &[Move],
    ) {
        self.nodes_per_move
            .iter_mut()
            .filter(|(known, _)| *known == mv)
            .for_each(|(_, effort)| *effort += nodes);
        if bound != Bound::Upper {
            // A mate bound has no complete PV, so it is reported in centipawns.
            let score =
                if bound == Bound::Exact { score } else { Score::from_centipawns(score.get()) };
            let moves = moves
                [..if bound == Bound::Exact { moves.len() } else { moves.len().min(2) }]
                .to_vec();
            self.lines.retain(|line| line.moves[0] != mv);
            self.lines.insert(self.current, RootLine { moves, score, bound, depth: self.depth });
        }
    }
}
