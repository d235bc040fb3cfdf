//! A position with every label that a data file can hold, without loss of precision.

use anyhow::Result;
use shakmaty::{Color, KnownOutcome, Move};

use super::Sample;
use crate::formats::{Annotation, ScoreLabel};
use crate::game::Position;
use crate::network::{centipawns_to_value, value_to_centipawns};
use crate::search::Score;

/// A score for the side to move, in the unit that its file uses.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RowScore {
    /// Centipawns. A mate is ±(32000 - plies).
    Centipawns(f32),
    /// A value from -1 to 1.
    Value(f32),
}

impl RowScore {
    /// Returns the score in centipawns.
    pub fn to_centipawns(self) -> f32 {
        match self {
            Self::Centipawns(centipawns) => centipawns,
            Self::Value(value) => value_to_centipawns(value),
        }
    }

    /// Returns the score as a value from -1 to 1.
    pub fn to_value(self) -> f32 {
        match self {
            Self::Centipawns(centipawns) => centipawns_to_value(centipawns),
            Self::Value(value) => value,
        }
    }

    /// Returns whether the score stands for a forced mate by either side.
    pub fn is_mate(self) -> bool {
        self.to_centipawns().abs() >= Score::from_mate_ply(1000).get() as f32
    }

    /// Multiplies the centipawns by `scale`. A mate keeps its distance.
    pub(super) fn apply_scale(self, scale: f32) -> Self {
        match self {
            _ if scale == 1.0 || self.is_mate() => self,
            Self::Centipawns(centipawns) => Self::Centipawns(centipawns * scale),
            Self::Value(value) => Self::Value((value.atanh() * scale).tanh()),
        }
    }

    fn from_label(label: ScoreLabel, side_to_move: Color, scale: f32) -> Result<Self> {
        Ok(Self::Centipawns(match label {
            ScoreLabel::Mate(winner, moves) if winner == side_to_move => {
                Score::from_mate_ply((2 * usize::from(moves)).saturating_sub(1)).get() as f32
            }
            ScoreLabel::Mate(_, moves) => {
                Score::from_mated_ply(2 * usize::from(moves)).get() as f32
            }
            _ => label.to_centipawns(side_to_move, scale)?,
        }))
    }
}

/// One position of a data file.
#[derive(Clone, Debug, Default)]
pub struct Row {
    /// The position.
    pub position: Position,
    /// The teacher's move, or the one that was played.
    pub best_move: Option<Move>,
    /// The score.
    pub score: Option<RowScore>,
    /// The result of the position's game.
    pub result: Option<KnownOutcome>,
    /// Whether a PGN file or a binpack begins another game here.
    pub starts_game: bool,
}

impl Row {
    /// Converts a record of a text file, and multiplies its score by `scale`. It returns `None` for
    /// the last position of a game, which has no move.
    pub(super) fn from_record(
        position: Position,
        annotation: Annotation,
        scale: f32,
    ) -> Result<Option<Self>> {
        let mut row = Self { position, ..Self::default() };
        let mut label = None;
        match annotation {
            Annotation::None => {}
            Annotation::Played(ply) if ply.is_final => return Ok(None),
            Annotation::Played(ply) => {
                (label, row.best_move, row.result) = (ply.score, ply.played_move, ply.result);
                row.starts_game = ply.ply == 0;
            }
            Annotation::Label(score, best_move, result) => {
                (label, row.best_move, row.result) = (score, best_move, result)
            }
            Annotation::Puzzle { moves, .. } => {
                let (opening_moves, solution) = moves.split_at(1 - moves.len() % 2);
                opening_moves.iter().for_each(|&mv| row.position.make_move(mv));
                row.best_move = solution.first().copied();
            }
            Annotation::Operations(operations) => {
                row.best_move = operations.parse_moves("bm", &row.position)?.first().copied();
                row.score = operations
                    .parse_centipawns()?
                    .map(|score| RowScore::Centipawns(score as f32).apply_scale(scale));
            }
        }
        if let Some(label) = label {
            row.score = Some(RowScore::from_label(label, row.position.get_side_to_move(), scale)?);
        }
        Ok(Some(row))
    }

    /// Returns the centipawns from White's side, as text formats have them.
    pub fn get_white_centipawns(&self) -> Option<f32> {
        // Adding 0 turns -0 into 0.
        Some(
            self.position.get_side_to_move().fold_wb(1.0, -1.0) * self.score?.to_centipawns() + 0.0,
        )
    }

    /// Returns 1, 0 or -1 if the side to move won, drew or lost.
    pub(super) fn get_result_value(&self) -> Option<f32> {
        let get_sign = |winner| if winner == self.position.get_side_to_move() { 1.0 } else { -1.0 };
        Some(self.result?.winner().map_or(0.0, get_sign))
    }

    /// Returns the training sample, whose value is the score's with `result_weight` of the result
    /// blended in. It returns `None` without a score.
    pub(super) fn to_sample(&self, result_weight: f32) -> Option<Sample> {
        let value = self.score?.to_value();
        let value =
            value + self.get_result_value().map_or(0.0, |result| result_weight * (result - value));
        Some(Sample::new(&self.position, value, self.best_move))
    }
}
