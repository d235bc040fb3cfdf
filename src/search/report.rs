//! The progress reports and the results of a search.

use std::time::Duration;

use shakmaty::Move;

use super::Score;

/// How a score relates to the true one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bound {
    /// The true score is at most this.
    Upper = 1,
    /// The true score is at least this.
    Lower = 2,
    /// This is the true score.
    Exact = 3,
}

/// The counters of a search.
#[derive(Clone, Copy, Debug, Default)]
pub struct SearchStatistics {
    /// The node count.
    pub nodes: u64,
    /// The time taken.
    pub elapsed: Duration,
    /// `hashfull`, in thousandths, if a hash table is in use.
    pub hashfull: Option<u16>,
    /// `tbhits`, if tablebases are in use.
    pub tablebase_hits: Option<u64>,
}

/// A principal variation (PV).
#[derive(Clone, Debug)]
pub struct Variation {
    /// Its 1-based MultiPV index.
    pub rank: usize,
    /// The nominal depth.
    pub depth: usize,
    /// The furthest ply reached.
    pub selective_depth: usize,
    /// The side to move's score.
    pub score: Score,
    /// Whether the score is exact.
    pub bound: Bound,
    /// The moves.
    pub moves: Vec<Move>,
    /// The counters when it was found.
    pub statistics: SearchStatistics,
}

/// FlyNet's and PUCT's statistics of one root move. Values are for the side to move, from -1 to 1.
#[derive(Clone, Copy, Debug)]
pub struct MoveStatistics {
    /// The move.
    pub mv: Move,
    /// Its probability in FlyNet's policy (P).
    pub policy: f32,
    /// The playouts that began with it (N).
    pub visits: u32,
    /// The mean value of those playouts (Q).
    pub mean_value: f32,
    /// The exploration bonus that selection adds to the mean (U).
    pub exploration: f32,
    /// FlyNet's value of the position after the move (V).
    pub network_value: f32,
}

/// A progress report from a running search.
#[derive(Clone, Debug)]
pub enum Report {
    /// A line with its score.
    Variation(Variation),
    /// The root move being searched, and its 1-based index in the move order.
    CurrentMove(Move, usize),
    /// The moves that FlyNet chose between, with their probabilities, best first.
    Policy(Vec<(Move, f32)>),
    /// FlyNet's root moves, best first.
    MoveStatistics(Vec<MoveStatistics>),
    /// The book's moves with their weights. One of them is played.
    Book(Vec<(Move, u16)>),
    /// A diagnostic message for the user.
    Notice(String),
    /// One of the best moves, with the unitless number that the position after it got.
    RawScore(Move, f32),
}

impl Report {
    /// If this is a variation, stores it at its rank in `lines` and drops all lower ranks.
    pub fn update_lines(&self, lines: &mut Vec<Variation>) {
        if let Self::Variation(line) = self {
            lines.truncate(line.rank - 1);
            lines.push(line.clone());
        }
    }
}

/// The move that a search algorithm selects.
#[derive(Clone, Copy, Debug, Default)]
pub struct MoveChoice {
    /// The move to play, unless there is none.
    pub best_move: Option<Move>,
    /// The expected reply.
    pub ponder_move: Option<Move>,
    /// The node count.
    pub nodes: u64,
}

/// The result of a search.
#[derive(Clone, Debug, Default)]
pub struct SearchResult {
    /// The move to play, or `None` if the limits allow no legal move.
    pub best_move: Option<Move>,
    /// The expected reply.
    pub ponder_move: Option<Move>,
    /// The principal variations, best first. A network with raw outputs has them only for mates.
    pub lines: Vec<Variation>,
    /// The node count.
    pub nodes: u64,
    /// The search time.
    pub elapsed: Duration,
}

impl SearchResult {
    /// Returns the score of the best line, for the side to move.
    pub fn get_score(&self) -> Option<Score> {
        self.lines.first().map(|line| line.score)
    }
}
