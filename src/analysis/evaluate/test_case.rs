//! A test case: a position with its labels and its task.

use anyhow::Result;
use shakmaty::Move;

use crate::data::Sample;
use crate::formats::Annotation;
use crate::game::{MoveKind, Position};
use crate::network::value_to_centipawns;

#[derive(Clone, Debug, Default)]
pub struct TestCase {
    pub position: Position,
    /// The teacher's move, or the one that a game went on with.
    pub best: Option<Move>,
    /// The teacher's centipawns for the side to move.
    pub centipawns: Option<f32>,
    pub task: SuiteTask,
}

/// The expected results from a test suite. Those that the record lacks are empty.
#[derive(Clone, Debug, Default)]
pub struct SuiteTask {
    pub best_moves: Vec<Move>,
    pub avoid_moves: Vec<Move>,
    pub points: Vec<(Move, u32)>,
    /// The fastest known mate in moves, negative if the side to move is mated.
    pub mate: Option<i32>,
    /// A puzzle's moves from this position on, the opponent's included.
    pub solution: Vec<Move>,
    pub rating: Option<u32>,
}

/// Clamps a score to the centipawns of a value of ±1, as in training data. Unclamped mate scores
/// would dominate a correlation.
pub fn clamp_centipawns(centipawns: i32) -> f32 {
    (centipawns as f32).clamp(value_to_centipawns(-1.0), value_to_centipawns(1.0))
}

impl TestCase {
    pub fn from_sample(sample: &Sample) -> Self {
        let position = sample.to_position();
        Self {
            best: position.unpack_legal_move(sample.best),
            centipawns: Some(value_to_centipawns(sample.value)),
            position,
            task: SuiteTask::default(),
        }
    }

    pub fn from_record(position: Position, note: Annotation, score_scale: f32) -> Result<Self> {
        let mut case = Self { position, ..Self::default() };
        let (position, task) = (&mut case.position, &mut case.task);
        match note {
            Annotation::None => {}
            Annotation::Played(ply) => case.best = ply.played_move,
            Annotation::Label(score, best_move, _) => {
                let centipawns = score
                    .map(|score| score.to_centipawns(position.get_side_to_move(), score_scale))
                    .transpose()?;
                let replace_mate = |score: f32| {
                    if score.is_finite() { score } else { value_to_centipawns(score.signum()) }
                };
                (case.centipawns, case.best) = (centipawns.map(replace_mate), best_move);
            }
            Annotation::Puzzle { mut moves, rating } => {
                if moves.len() % 2 == 0 {
                    position.make_move(moves.remove(0));
                }
                (task.solution, task.rating) = (moves, rating);
            }
            Annotation::Operations(operations) => {
                task.best_moves = operations.parse_moves("bm", position)?;
                task.avoid_moves = operations.parse_moves("am", position)?;
                task.points = operations.parse_points(position).unwrap_or_default();
                task.mate = operations.parse_mate()?;
                case.centipawns = operations
                    .parse_centipawns()?
                    .map(|score| score_scale * clamp_centipawns(score));
            }
        }

        Ok(case)
    }

    /// Not in check, and the teacher's move is no capture or promotion.
    pub fn is_quiet(&self) -> bool {
        !self.position.is_in_check()
            && self.best.is_none_or(|mv| MoveKind::from_move(mv) == MoveKind::Quiet)
    }

    /// The length in moves of a puzzle that ends in mate.
    pub fn get_puzzle_mate_length(&self) -> Option<usize> {
        let solution = &self.task.solution;
        let end =
            solution.iter().fold(self.position.clone(), |position, &mv| position.with_move(mv));
        end.is_checkmate().then_some(solution.len().div_ceil(2))
    }
}
