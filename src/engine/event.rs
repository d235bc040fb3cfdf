//! The engine's output events.

use std::sync::Arc;

use shakmaty::{CastlingMode, Move};

use crate::game::Position;
use crate::search::{Prediction, Report, Wdl};

/// One output event. Moves come with the castling notation at the time of their command.
#[derive(Debug)]
pub enum Event {
    /// The response to `uci`.
    Identification,
    /// The response to `isready`.
    Ready,
    /// A diagnostic message, such as the cause of a rejected input.
    Notice(String),
    /// A progress report from a search, with the probabilities of its score if they are shown.
    Report(Report, Option<Wdl>, CastlingMode),
    /// There is no legal move.
    GameOver {
        /// Whether it is mate or stalemate.
        is_checkmate: bool,
    },
    /// The end of a search: the move if there is one, and the expected reply.
    BestMove(Option<Move>, Option<Move>, CastlingMode),
    /// The response to `help`.
    Help,
    /// A position to draw.
    Board(Box<Position>),
    /// A network's prediction, and a description of its unit.
    Prediction(Prediction, &'static str, CastlingMode),
    /// The number of move sequences that start with each move.
    Perft(Vec<(Move, u64)>, CastlingMode),
    /// The worker has terminated with this error.
    Failed(anyhow::Error),
}

/// Receives the engine's events, on the worker's thread or on the caller's.
pub type EventSink = Arc<dyn Fn(Event) + Send + Sync>;
