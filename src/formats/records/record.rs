//! The records that every text format is parsed into.

use anyhow::{Result, ensure};
use shakmaty::{Color, KnownOutcome, Move};

use super::Operations;
use crate::game::Position;

/// A whole number of pawns beyond this is almost certainly centipawns.
const MAX_PLAUSIBLE_PAWNS: f32 = 100.0;

/// A score from a table, from White's side.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ScoreLabel {
    /// Centipawns.
    Centipawns(f32),
    /// A number whose column does not state a unit. It is pawns by default.
    Unlabelled(f32),
    /// A forced mate by this side, in this many moves.
    Mate(Color, u8),
}

impl ScoreLabel {
    /// Returns centipawns for `side_to_move`, times `scale`. A mate is infinite.
    pub fn to_centipawns(self, side_to_move: Color, scale: f32) -> Result<f32> {
        let for_white = match self {
            Self::Centipawns(centipawns) => scale * centipawns,
            Self::Unlabelled(number) => {
                ensure!(
                    (scale * number).abs() <= MAX_PLAUSIBLE_PAWNS || number.fract() != 0.0,
                    "the score {number} is implausible in pawns; name its column `cp` or `pawns`, or pass --score-scale 0.01 for centipawns"
                );
                convert_pawns(number * scale)
            }
            Self::Mate(winner, _) => winner.fold_wb(f32::INFINITY, f32::NEG_INFINITY),
        };
        Ok(side_to_move.fold_wb(for_white, -for_white))
    }
}

/// A position's context in a PGN file.
#[derive(Clone, Copy, Debug)]
pub struct GamePly {
    /// The 1-based number of the game in its file.
    pub game_number: usize,
    /// The half-moves since the game's first position.
    pub ply: usize,
    /// The move that was played, unless it was a null move or invalid, or the game ended.
    pub played_move: Option<Move>,
    /// Whether the game ended here, without an error.
    pub is_final: bool,
    /// The score in an adjacent comment.
    pub score: Option<ScoreLabel>,
    /// The game's result.
    pub result: Option<KnownOutcome>,
}

/// The annotation of a position in a file.
#[derive(Clone, Debug, Default)]
pub enum Annotation {
    /// Nothing, as for a bare FEN.
    #[default]
    None,
    /// A position of a game.
    Played(GamePly),
    /// Any of a score, a best move and the game's result.
    Label(Option<ScoreLabel>, Option<Move>, Option<KnownOutcome>),
    /// A puzzle. If the number of moves is even, the first is the opponent's, as on Lichess.
    Puzzle {
        /// The moves of both sides.
        moves: Vec<Move>,
        /// The puzzle's rating.
        rating: Option<u32>,
    },
    /// The operations of an EPD record.
    Operations(Operations),
}

/// A position from a file, or a parse error, with its line number.
#[derive(Debug)]
pub struct Record {
    /// The 1-based line number.
    pub line: usize,
    /// The position and its annotation.
    pub content: Result<(Position, Annotation)>,
}

/// Returns the centipawns in `pawns`, without the rounding error that makes 0.3 into 30.000002.
pub(super) fn convert_pawns(pawns: f32) -> f32 {
    let whole = (100.0 * pawns).round();
    if whole / 100.0 == pawns { whole } else { 100.0 * pawns }
}

/// Parses a result as PGN writes it. Numbers are not results, because 0 can be a loss or a draw.
pub(super) fn parse_result(text: &str) -> Option<KnownOutcome> {
    text.replace('½', "1/2").parse().ok()
}
