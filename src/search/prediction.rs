//! A network's output for one position, with its unit and side in the type.

use shakmaty::{Color, Move};

use crate::backend::{Backend, Kernels, dispatch};
use crate::network::value_to_centipawns;

/// A network's evaluation of a position.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Evaluation {
    /// Pawns, positive if White is better.
    PawnsForWhite(f32),
    /// The unitless output of the archived StockBear, higher if White is better.
    RawForWhite(f32),
    /// FlyNet's value, from -1 if the side to move loses to 1 if it wins.
    ValueForSideToMove(f32),
}

impl Evaluation {
    /// Converts `centipawns` for `side_to_move` to [`Self::PawnsForWhite`].
    pub fn from_centipawns(centipawns: i32, side_to_move: Color) -> Self {
        Self::PawnsForWhite(side_to_move.fold_wb(centipawns, -centipawns) as f32 / 100.0)
    }

    /// Returns centipawns for `side_to_move`, or `None` for a raw output.
    pub fn to_centipawns(self, side_to_move: Color) -> Option<f32> {
        match self {
            Self::PawnsForWhite(pawns) => Some(side_to_move.fold_wb(100.0, -100.0) * pawns),
            Self::RawForWhite(_) => None,
            Self::ValueForSideToMove(value) => Some(value_to_centipawns(value)),
        }
    }

    /// Returns the number without its unit, for display.
    pub fn get_number(self) -> f32 {
        let (Self::PawnsForWhite(number)
        | Self::RawForWhite(number)
        | Self::ValueForSideToMove(number)) = self;
        number
    }
}

/// A network's score for one legal move.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MoveScore {
    /// FlyNet's policy logit.
    Logit(f32),
    /// The probability that a person plays the move.
    Probability(f32),
    /// The evaluation of the position after the move.
    OnePly(Evaluation),
}

impl MoveScore {
    /// Returns the number without its unit, for display.
    pub fn get_number(self) -> f32 {
        match self {
            Self::Logit(number) | Self::Probability(number) => number,
            Self::OnePly(evaluation) => evaluation.get_number(),
        }
    }
}

/// A network's output for one position, with no mate rule, draw rule or tablebase.
#[derive(Clone, Debug, PartialEq)]
pub struct Prediction {
    /// The evaluation of the position.
    pub evaluation: Evaluation,
    /// The legal moves, best first.
    pub moves: Vec<(Move, MoveScore)>,
    /// `[psqt, positional]` for the side to move, from a Stockfish network.
    pub parts: Option<[i32; 2]>,
}

impl Prediction {
    /// Returns the move that the network ranks first.
    pub fn get_best_move(&self) -> Option<Move> {
        self.moves.first().map(|&(mv, _)| mv)
    }

    /// Returns [`Self::moves`] with each score as a plain number.
    pub fn list_move_numbers(&self) -> Vec<(Move, f32)> {
        self.moves.iter().map(|&(mv, score)| (mv, score.get_number())).collect()
    }

    /// Returns the probability of each legal move, if the moves have logits or probabilities.
    pub fn compute_policy(&self) -> Option<Vec<(Move, f32)>> {
        if let [(_, MoveScore::Probability(_)), ..] = self.moves[..] {
            return Some(self.list_move_numbers());
        }
        let Evaluation::ValueForSideToMove(_) = self.evaluation else { return None };
        let (moves, mut logits): (Vec<_>, Vec<_>) = self.list_move_numbers().into_iter().unzip();
        dispatch!(Kernels::select_fastest(), backend => backend.apply_softmax(&mut logits));
        Some(moves.into_iter().zip(logits).collect())
    }
}
