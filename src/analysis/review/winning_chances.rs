//! Winning chances, the marks for losing them, and accuracy, as Lichess defines them.

use shakmaty::Color;

use crate::search::Score;

/// The slope of the logistic curve, for each centipawn.
const SLOPE: f32 = 0.003_682_08;
const MAX_CENTIPAWNS: i32 = 1000;
/// A longer mate is found by one search and missed by the next too often to be marked for itself.
const MAX_MARKED_MATE_MOVES: i32 = 3;

/// How bad a move is. Its discriminant is its numeric annotation glyph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::VariantArray)]
pub enum Judgement {
    /// It loses 5 percentage points, or misses or allows a short mate.
    Inaccuracy = 6,
    /// It loses 10.
    Mistake = 2,
    /// It loses 15.
    Blunder = 4,
}

impl Judgement {
    /// Judges a move from the mover's scores before and after it.
    pub(super) fn from_scores(before: Score, after: Score) -> Option<Self> {
        let is_short_mate =
            |score: Score| matches!(score.get_mate_moves(), Some(1..=MAX_MARKED_MATE_MOVES));
        let changes_mate =
            is_short_mate(before) && !after.is_win() || is_short_mate(-after) && !before.is_loss();
        match compute_loss(before, after) {
            15.0.. => Some(Self::Blunder),
            10.0.. => Some(Self::Mistake),
            loss => (loss >= 5.0 || changes_mate).then_some(Self::Inaccuracy),
        }
    }

    /// Returns `?!`, `?` or `??`.
    pub fn get_symbol(self) -> &'static str {
        match self {
            Self::Inaccuracy => "?!",
            Self::Mistake => "?",
            Self::Blunder => "??",
        }
    }
}

/// Returns the winning chances from 0 to 100.
pub fn compute_win_percent(score: Score) -> f32 {
    100.0 / (1.0 + (-SLOPE * score.get().clamp(-MAX_CENTIPAWNS, MAX_CENTIPAWNS) as f32).exp())
}

/// Returns the percentage points between a mover's scores `before` and `after` a move, or 0.
pub fn compute_loss(before: Score, after: Score) -> f32 {
    (compute_win_percent(before) - compute_win_percent(after)).max(0.0)
}

/// Returns the accuracy of `color` from White's `scores` in each position: the average of the
/// harmonic mean of its moves' accuracies, and of their mean weighted by the game's volatility.
pub fn compute_accuracy(scores: &[Score], first_mover: Color, color: Color) -> Option<f32> {
    let percents = Vec::from_iter(
        scores.iter().map(|&score| compute_win_percent(color.fold_wb(score, -score))),
    );
    let window_length = ((percents.len() - 1) / 10).clamp(2, 8).min(percents.len());
    let (mut weighted_sum, mut weight_sum, mut reciprocal_sum, mut move_count) =
        (0.0, 0.0, 0.0, 0.0);
    for ply in (usize::from(color != first_mover)..percents.len() - 1).step_by(2) {
        let loss = (percents[ply] - percents[ply + 1]).max(0.0);
        let accuracy = (103.1668 * (-0.04354 * loss).exp() - 2.1669).clamp(0.0, 100.0);
        let window =
            ndarray::aview1(&percents[(ply + 2).saturating_sub(window_length)..][..window_length]);
        let weight = window.std(0.0).clamp(0.5, 12.0);
        (weighted_sum, weight_sum) = (weighted_sum + weight * accuracy, weight_sum + weight);
        (reciprocal_sum, move_count) =
            (reciprocal_sum + accuracy.max(1.0).recip(), move_count + 1.0);
    }
    (move_count > 0.0).then(|| (weighted_sum / weight_sum + move_count / reciprocal_sum) / 2.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_follow_the_loss_in_winning_chances() {
        let judge = |before, after| {
            Judgement::from_scores(Score::from_centipawns(before), Score::from_centipawns(after))
        };
        let expected =
            [None, Some(Judgement::Inaccuracy), Some(Judgement::Mistake), Some(Judgement::Blunder)];
        assert_eq!([-54, -55, -111, -169].map(|after| judge(0, after)), expected);
        assert_eq!(judge(2000, 900), None);
        let judge_missed_mate = |plies| {
            Judgement::from_scores(Score::from_mate_ply(plies), Score::from_centipawns(2000))
        };
        assert_eq!([5, 7].map(judge_missed_mate), [Some(Judgement::Inaccuracy), None]);
    }

    #[test]
    fn only_the_side_that_blunders_loses_accuracy() {
        let scores = [0, 0, 0, -500, -500].map(Score::from_centipawns);
        let accuracy = Color::ALL.map(|color| compute_accuracy(&scores, Color::White, color));
        std::assert_matches!(accuracy, [Some(20.0..35.0), Some(99.9..)]);
        assert_eq!(compute_accuracy(&scores[..2], Color::White, Color::Black), None);
    }
}
