//! The limits of a search, as in the UCI `go` command.

use shakmaty::{ByColor, Move};

use super::Score;

/// `go mate` up to this many moves is searched with no pruning, and so proves that there is none.
pub const EXHAUSTIVE_MATE_MOVES: u64 = 3;

/// Any mix of limits. The search ends at the first that is reached. Times are milliseconds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Limits {
    /// Each side's remaining time. It is negative when a GUI allows an overrun.
    pub time: ByColor<Option<i64>>,
    /// Each side's increment.
    pub increment: ByColor<i64>,
    /// Moves until the next time control.
    pub moves_to_go: Option<u64>,
    /// Time for this move.
    pub move_time: Option<i64>,
    /// The maximum depth.
    pub depth: Option<u64>,
    /// The maximum node count.
    pub nodes: Option<u64>,
    /// Stop at a mate in this many moves.
    pub mate: Option<u64>,
    /// Consider only these moves. Empty means all.
    pub search_moves: Vec<Move>,
    /// Search until `stop`.
    pub infinite: bool,
    /// Search on the opponent's time, until `ponderhit` or `stop`.
    pub ponder: bool,
}

impl Limits {
    /// Whether any limit is set.
    pub fn is_bounded(&self) -> bool {
        let has_time_limit = self.time.white.or(self.time.black).or(self.move_time).is_some();
        has_time_limit || self.depth.or(self.nodes).or(self.mate).is_some()
    }

    /// Returns these limits with the node limit capped at `nodes`.
    pub fn with_node_limit(&self, nodes: u64) -> Self {
        Self { nodes: Some(self.nodes.map_or(nodes, |own| own.min(nodes))), ..self.clone() }
    }

    /// Returns the depth limit: `depth`, or `mate_depth(mate)` for an exhaustive mate search.
    pub(super) fn get_max_depth(&self, mate_depth: impl Fn(u64) -> u64) -> u64 {
        let mate_depth = self.mate.filter(|&moves| moves <= EXHAUSTIVE_MATE_MOVES).map(mate_depth);
        [self.depth, mate_depth].into_iter().flatten().fold(u64::MAX, u64::min)
    }

    /// Returns whether the search ends only by finding a mate, which may not exist.
    pub fn is_open_mate_search(&self) -> bool {
        self.mate > Some(EXHAUSTIVE_MATE_MOVES) && !Self { mate: None, ..self.clone() }.is_bounded()
    }

    /// Returns whether `score` is a mate within the `mate` limit.
    pub fn is_mate_limit_reached(&self, score: Score) -> bool {
        let mate = score.get_mate_moves().zip(self.mate);
        mate.is_some_and(|(distance, limit)| u64::from(distance.unsigned_abs()) <= limit)
    }

    /// Whether a legal move may be chosen.
    pub fn is_move_allowed(&self, mv: Move) -> bool {
        self.search_moves.is_empty() || self.search_moves.contains(&mv)
    }
}
