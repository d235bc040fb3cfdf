//! The data of one search node: its window, its static eval and its moves.

use shakmaty::Move;

use super::depth::Depth;
use super::transposition_table::TtEntry;
use crate::game::{PackedMove, Position};
use crate::search::{Bound, Ply, Score};

/// The expected node type (Knuth and Moore).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeType {
    /// A PV node, which returns an exact score and a principal variation.
    Pv,
    /// A cut node, expected to fail high.
    Cut,
    /// An all node, expected to fail low.
    All,
}

/// The arguments of one alpha-beta call.
#[derive(Clone, Copy)]
pub struct Node<'p> {
    pub position: &'p Position,
    pub ply: Ply,
    pub depth: Depth,
    pub alpha: Score,
    pub beta: Score,
    pub node_type: NodeType,
    /// The move that a singular extension search excludes.
    pub excluded: Option<Move>,
}

impl<'p> Node<'p> {
    /// Returns the root, with an infinite window.
    pub fn new_root(position: &'p Position, depth: Depth) -> Self {
        let (alpha, beta) = (-Score::INFINITE, Score::INFINITE);
        Self { position, ply: 0, depth, alpha, beta, node_type: NodeType::Pv, excluded: None }
    }

    /// Returns the child node at `position`, with the negated window.
    #[inline(always)]
    pub fn create_child<'c>(&self, position: &'c Position, depth: Depth) -> Node<'c> {
        let node_type = match self.node_type {
            NodeType::Pv => NodeType::Pv,
            NodeType::Cut => NodeType::All,
            NodeType::All => NodeType::Cut,
        };
        Node {
            position,
            ply: self.ply + 1,
            depth,
            alpha: -self.beta,
            beta: -self.alpha,
            node_type,
            excluded: None,
        }
    }

    /// Returns this node with the null window (`beta - 1`, `beta`).
    #[inline(always)]
    pub fn with_null_window(self, beta: Score, node_type: NodeType) -> Self {
        Self { alpha: beta - 1, beta, node_type, ..self }
    }

    #[inline(always)]
    pub fn is_pv(&self) -> bool {
        self.node_type == NodeType::Pv
    }

    /// Returns the bound that `score` is for this node's window.
    #[inline(always)]
    pub fn get_bound(&self, score: Score) -> Bound {
        match score {
            _ if score >= self.beta => Bound::Lower,
            _ if score <= self.alpha => Bound::Upper,
            _ => Bound::Exact,
        }
    }
}

/// The transposition table entry and the static eval of a node.
#[derive(Clone, Copy, Default)]
pub struct NodeEvaluation {
    pub entry: Option<TtEntry>,
    /// The network's output, before correction.
    pub raw_static_eval: Score,
    /// The corrected static eval, or `None` in check.
    pub static_eval: Option<Score>,
    /// Whether `static_eval` is higher than at the side to move's previous turn.
    pub improving: bool,
    /// The centipawns of static eval that the opponent's move lost, if both positions have one.
    pub opponent_loss: Option<i32>,
    /// The magnitude of the correction history's term.
    pub uncertainty: i32,
    pub tt_pv: bool,
}

impl NodeEvaluation {
    #[inline(always)]
    pub fn has_tt_move(&self) -> bool {
        self.entry.is_some_and(|entry| entry.best_move != PackedMove::NONE)
    }

    /// Returns the TT move if it is legal in `position`.
    #[inline(always)]
    pub fn unpack_tt_move(&self, position: &Position) -> Option<Move> {
        position.unpack_legal_move(self.entry.filter(|_| self.has_tt_move())?.best_move)
    }

    /// Returns the TT score unless it is decisive.
    #[inline(always)]
    pub fn get_tt_score(&self) -> Option<Score> {
        self.entry.map(|entry| entry.score).filter(|score| !score.is_decisive())
    }

    /// Returns the TT score if it bounds the true score beyond `static_eval`, or else
    /// `static_eval`.
    #[inline(always)]
    pub fn get_adjusted_eval(&self) -> Option<Score> {
        let static_eval = self.static_eval?;
        let better = self
            .entry
            .filter(|entry| !entry.score.is_decisive() && entry.bound_allows_cutoff(static_eval));
        Some(better.map_or(static_eval, |entry| entry.score))
    }

    /// Builds the transposition table entry for a result at this node.
    #[inline(always)]
    pub fn create_tt_entry(
        &self,
        best_move: Option<Move>,
        score: Score,
        bound: Bound,
        depth: Depth,
    ) -> TtEntry {
        let best_move = best_move.map_or(PackedMove::NONE, PackedMove::from);
        TtEntry {
            best_move,
            score,
            bound,
            depth,
            raw_static_eval: self.raw_static_eval,
            tt_pv: self.tt_pv,
        }
    }
}

/// The result of a node's move loop.
pub struct MoveLoopResult {
    pub score: Score,
    /// The best move, if any beat alpha.
    pub best_move: Option<Move>,
}

/// A move about to be searched, with the properties that pruning and reductions use.
#[derive(Clone, Copy)]
pub struct CandidateMove {
    pub mv: Move,
    /// Its 1-based index in the move order.
    pub move_count: i32,
    pub is_quiet: bool,
    /// Whether the opponent attacks neither of its squares, so that it cannot lose material.
    pub is_unattacked: bool,
    pub gives_check: bool,
    pub history: i32,
}
