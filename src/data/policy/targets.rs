//! Policy targets and blunder tests, from shallow searches of each move.

use std::cmp::Reverse;

use shakmaty::Move;

use crate::game::Position;
use crate::search::{RootScorer, Score};

/// The minimum gain of a tactic over the quiescence score, in centipawns.
const TACTIC_GAIN: i32 = 170;
/// A plausible move loses at most this many centipawns in quiescence search.
const PLAUSIBLE_LOSS: i32 = 130;
/// A side that is behind by more than this many centipawns has already lost.
const DECIDED_SCORE: i32 = 450;
/// The minimum centipawn score of a position in a tactic.
const WINNING_SCORE: i32 = 130;

/// The best moves of a position with their scores, in descending order of score.
pub struct ScoredMoves(Vec<(Move, Score)>);

impl ScoredMoves {
    /// Scores every move that is less than `get_margin(best_score)` centipawns below the best.
    pub fn search_moves(
        scorer: &mut dyn RootScorer,
        position: &Position,
        depth: i32,
        get_margin: fn(Score) -> i32,
    ) -> Option<Self> {
        let (best_move, best_score) = scorer.find_best_move(depth)?;
        let threshold = best_score - if best_score.is_mate() { 1 } else { get_margin(best_score) };
        let mut moves = vec![(best_move, best_score)];
        for mv in position.list_legal_moves().into_iter().filter(|&mv| mv != best_move) {
            if scorer.score_move(mv, (depth - 3).max(1), threshold..threshold + 1)? > threshold {
                let score = scorer.score_move(mv, depth - 1, threshold..Score::INFINITE)?;
                moves.extend((score > threshold).then_some((mv, score)));
            }
        }
        moves.sort_by_key(|&(_, score)| Reverse(score));
        Some(Self(moves))
    }

    pub fn get_best(&self) -> (Move, Score) {
        self.0[0]
    }

    /// Whether there is a forced mate, or only one move that wins.
    pub fn is_tactic(&self) -> bool {
        let (_, score) = self.get_best();
        score.is_win() || self.0.len() == 1 && score.get() >= WINNING_SCORE
    }

    /// Returns a softmax of the scores, scaled so that the best move has `u8::MAX`.
    pub fn compute_weights(&self) -> Vec<(Move, u8)> {
        let (_, best_score) = self.get_best();
        let temperature = get_temperature(best_score) as f32;
        let compute_weight = |score: Score| {
            (255.0 * ((score.get() - best_score.get()) as f32 / temperature).exp()).round() as u8
        };
        self.0.iter().map(|&(mv, score)| (mv, compute_weight(score))).collect()
    }
}

/// The softmax temperature, in centipawns.
fn get_temperature(best_score: Score) -> i32 {
    if best_score.is_mate() { 1 } else { 16 + best_score.get().abs() / 16 }
}

/// A move that loses this many centipawns has a target probability of 0.
pub fn get_target_margin(best_score: Score) -> i32 {
    3 * get_temperature(best_score)
}

/// In a tactic, every move but the best loses this many centipawns.
pub fn get_tactic_margin(best_score: Score) -> i32 {
    80 + best_score.get().abs() / 4
}

/// Returns the first of `candidates` that passes quiescence search but is refuted at `depth`.
pub fn find_blunder(scorer: &mut dyn RootScorer, candidates: &[Move], depth: i32) -> Option<Move> {
    let root_score = scorer.score_quiescence().filter(|score| score.get() >= -DECIDED_SCORE)?;
    for &mv in candidates {
        let score = scorer.score_move(mv, 0, -Score::INFINITE..Score::INFINITE)?;
        if score.is_loss() {
            return Some(mv);
        }
        if score.get() >= (root_score.get() - PLAUSIBLE_LOSS).clamp(-DECIDED_SCORE, 0) {
            let threshold = Score::from_centipawns(score.get().min(0) * 3 / 2 - TACTIC_GAIN);
            // A null window would allow the pruning that overlooks sacrifices.
            if scorer.score_move(mv, depth, threshold..threshold + 2)? <= threshold {
                return Some(mv);
            }
        }
    }
    None
}
