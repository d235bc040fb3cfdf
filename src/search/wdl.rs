//! The win, draw and loss (WDL) model.

use super::{Score, Variation};
use crate::game::Game;
use crate::network::WdlParameters;

/// The side to move's chances of winning, drawing and losing, in thousandths.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wdl(pub [u16; 3]);

impl Wdl {
    /// Returns the probabilities for a `line` from the current position of `game`. They are those
    /// of a certain draw if its first move draws by rule, or if it scores as a draw and ends in
    /// one.
    pub fn from_variation(line: &Variation, game: &Game, parameters: &WdlParameters) -> Self {
        let mut end = game.without_record();
        let plies = if line.score == Score::DRAW { line.moves.len() } else { 1 };
        line.moves.iter().take(plies).for_each(|&mv| end.make_move(mv));
        if end.is_over() && !end.get_position().is_checkmate() {
            return Self([0, 1000, 0]);
        }
        Self::from_score(line.score, game.get_position().get_board().occupied().count(), parameters)
    }

    /// Returns the probabilities for `score` with `piece_count` pieces on the board.
    pub fn from_score(score: Score, piece_count: usize, parameters: &WdlParameters) -> Self {
        let phase = (piece_count.clamp(2, 32) - 2) as f32 / 30.0;
        let interpolate = |[empty, full]: [f32; 2]| empty + (full - empty) * phase;
        let wins = |score: Score| {
            let odds_against = ((interpolate(parameters.even_odds) - score.get() as f32)
                / interpolate(parameters.spread))
            .exp();
            (1000.0 / (1.0 + odds_against)).round() as u16
        };
        let (wins, losses) = (wins(score), wins(-score));
        Self([wins, 1000 - wins - losses, losses])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::network::Calibration;

    #[test]
    fn wdl_is_symmetric_and_monotonic() {
        let models = [&Calibration::SEARCH_LABELS.wdl, &Calibration::NNUE.wdl];
        for (piece_count, model) in itertools::iproduct!([2, 10, 32, 40], models) {
            let wins: Vec<_> = (-3000..3000)
                .map(|score| {
                    Wdl::from_score(Score::from_centipawns(score), piece_count, model).0[0]
                })
                .collect();
            assert!(wins.is_sorted());
            let Wdl([wins, draws, losses]) = Wdl::from_score(Score::DRAW, piece_count, model);
            assert!(wins == losses && draws > 0);
            assert_eq!(
                Wdl::from_score(Score::from_mated_ply(9), piece_count, model),
                Wdl([0, 0, 1000])
            );
        }
    }
}
