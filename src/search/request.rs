//! The arguments of a search.

use std::fmt;
use std::time::Duration;

use shakmaty::MoveList;

use super::{Clock, Control, Limits, MoveStatistics, Score, Tablebases};
use crate::backend::Kernels;
use crate::game::{Game, Position};
use crate::network::Network;

/// Whether a tree is searched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// The network's own choice.
    NoSearch,
    /// PUCT for FlyNet, and alpha-beta for the others.
    Search,
}

impl Mode {
    /// [`Self::Search`] if `search`.
    pub fn from_search_flag(search: bool) -> Self {
        if search { Self::Search } else { Self::NoSearch }
    }

    /// What the mode means for `network`, for people.
    pub fn get_description(self, network: &Network) -> impl fmt::Display {
        match (self, network) {
            (Self::NoSearch, Network::FlyNet(_)) => "policy (Search off)",
            (Self::NoSearch, _) => "one ply (Search off)",
            (Self::Search, Network::FlyNet(_)) => "PUCT (Search on)",
            (Self::Search, _) => "alpha-beta (Search on)",
        }
    }
}

/// The arguments of [`Search::choose_move`](super::Search::choose_move).
#[derive(Clone, Copy)]
pub struct SearchRequest<'a> {
    /// The game whose current position is searched.
    pub game: &'a Game,
    /// The limits that end the search.
    pub limits: &'a Limits,
    /// Whether to search a tree.
    pub mode: Mode,
    /// The number of principal variations (MultiPV).
    pub line_count: usize,
    /// Whether FlyNet reports [`MoveStatistics`].
    pub reports_move_statistics: bool,
    /// The time reserved on each move for communication latency.
    pub move_overhead: Duration,
    /// Lets another thread stop the search.
    pub control: Option<&'a Control>,
    /// Syzygy tablebases for the tree searches.
    pub tablebases: Option<&'a Tablebases>,
    /// Called with each position that alpha-beta evaluates, and with its static eval.
    pub on_evaluation: Option<&'a EvaluationObserver<'a>>,
}

/// See [`SearchRequest::on_evaluation`].
pub type EvaluationObserver<'a> = dyn Fn(&Position, Score) + Sync + 'a;

impl<'a> SearchRequest<'a> {
    /// Creates a request for a tree search with one principal variation.
    pub fn new(game: &'a Game, limits: &'a Limits) -> Self {
        Self {
            game,
            limits,
            mode: Mode::Search,
            line_count: 1,
            reports_move_statistics: false,
            move_overhead: Duration::ZERO,
            control: None,
            tablebases: None,
            on_evaluation: None,
        }
    }
}

/// A running search's view of its [`SearchRequest`].
#[derive(Clone, Copy)]
pub struct SearchContext<'a> {
    pub game: &'a Game,
    pub limits: &'a Limits,
    pub clock: &'a Clock<'a>,
    pub kernels: Kernels,
    pub line_count: usize,
    /// The root moves as FlyNet sees them, if their statistics are reported.
    pub move_statistics: Option<&'a [MoveStatistics]>,
    pub tablebases: Option<&'a Tablebases>,
    pub on_evaluation: Option<&'a EvaluationObserver<'a>>,
}

impl SearchContext<'_> {
    /// Returns the legal moves that `limits` allows.
    pub fn list_root_moves(&self) -> MoveList {
        let mut moves = self.game.get_position().list_legal_moves();
        moves.retain(|mv| self.limits.is_move_allowed(*mv));
        moves
    }
}
