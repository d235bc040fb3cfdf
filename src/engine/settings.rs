//! The values of the UCI options.

use std::path::PathBuf;
use std::time::Duration;

use super::strength::{ELO_RANGE, MAX_SKILL_LEVEL, convert_skill_level};
use crate::network::NetworkKind;
use crate::search::Limits;

/// The value of every option.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    /// Which embedded model plays.
    pub network: NetworkKind,
    /// A model that plays instead.
    pub model_path: Option<PathBuf>,
    /// Whether to search a tree, or play the network's own choice.
    pub search: bool,
    /// Whether StockBear's turn input is always 0.
    pub legacy_turn: bool,
    /// Searching threads.
    pub thread_count: usize,
    /// The size of the hash table.
    pub hash_megabytes: usize,
    /// How many of the best moves are reported.
    pub line_count: usize,
    /// Whether the GUI may ask for pondering, and so wants a reply to ponder on.
    pub ponder: bool,
    /// The time reserved on each move for communication latency.
    pub move_overhead: Duration,
    /// Whether castling is king-takes-rook.
    pub chess960: bool,
    /// Whether scores come with chances of winning, drawing and losing.
    pub show_wdl: bool,
    /// Whether the GUI is analysing, so that neither the book nor the strength limit is used.
    pub analyse_mode: bool,
    /// Whether FlyNet shows each root move's policy, visits and values.
    pub move_statistics: bool,
    /// Whether to play at [`Self::elo`] instead of full strength.
    pub limit_strength: bool,
    /// The Lichess rating to play at, when limited.
    pub elo: usize,
    /// Stockfish's scale of strength, which applies unless [`Self::limit_strength`] is set.
    pub skill_level: usize,
    /// Whether to play at the rating in [`Self::opponent`], where it has one.
    pub match_opponent: bool,
    /// The opponent, as `TITLE RATING computer|human NAME`.
    pub opponent: String,
    /// Whether play at a rating takes as long on a clock as a person would.
    pub human_timing: bool,
    /// A human model that replaces the embedded one.
    pub human_model_path: Option<PathBuf>,
    /// The sampling temperature without search, in hundredths. At 0 the best move is played.
    pub temperature: usize,
    /// Fixes all random choices. At 0 they differ from run to run.
    pub seed: usize,
    /// Directories of Syzygy tables, separated as in `PATH`.
    pub syzygy_path: Option<PathBuf>,
    /// The most pieces of a position that is probed.
    pub syzygy_probe_limit: usize,
    /// The remaining depth from which positions with the most pieces are probed.
    pub syzygy_probe_depth: usize,
    /// Whether to play from the book.
    pub own_book: bool,
    /// A Polyglot book.
    pub book_file: Option<PathBuf>,
    /// The file that logs the UCI input and output.
    pub log_file: Option<PathBuf>,
}

impl Settings {
    /// Returns the rating to play at, or `None` for full strength.
    pub(super) fn get_rating(&self) -> Option<usize> {
        let opponent_rating = self
            .opponent
            .split_whitespace()
            .nth(1)
            .filter(|_| self.match_opponent)
            .and_then(|word| word.parse::<usize>().ok());
        opponent_rating
            .map(|rating| rating.clamp(*ELO_RANGE.start(), *ELO_RANGE.end()))
            .or(self.limit_strength.then_some(self.elo))
            .or(convert_skill_level(self.skill_level))
    }

    /// Returns whether a search with `limits` is analysis, which uses no book and no strength
    /// limit.
    pub(super) fn is_analysis(&self, limits: &Limits) -> bool {
        self.analyse_mode
            || self.line_count > 1
            || limits.infinite
            || !limits.is_bounded()
            || limits.mate.is_some()
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            network: NetworkKind::default(),
            model_path: None,
            search: true,
            legacy_turn: false,
            thread_count: 1,
            hash_megabytes: 16,
            line_count: 1,
            ponder: false,
            move_overhead: Duration::from_millis(20),
            chess960: false,
            show_wdl: false,
            move_statistics: false,
            limit_strength: false,
            elo: 1500,
            skill_level: MAX_SKILL_LEVEL,
            match_opponent: false,
            opponent: String::new(),
            human_timing: false,
            human_model_path: None,
            temperature: 0,
            seed: 0,
            syzygy_path: None,
            own_book: false,
            analyse_mode: false,
            syzygy_probe_limit: 7,
            syzygy_probe_depth: 1,
            book_file: None,
            log_file: None,
        }
    }
}
