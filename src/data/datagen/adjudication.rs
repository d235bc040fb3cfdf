//! Ending teacher games early, by resignation or by draw adjudication.

use std::ops::ControlFlow::{self, Break, Continue};

use shakmaty::Color;

use crate::formats::binpack::LabelledPosition;

/// Resign adjudication: in this share of games, a side wins after `RESIGN_PLIES` scores above
/// `RESIGN_SCORE`.
pub const RESIGNING_SHARE: f64 = 0.75;
const RESIGN_SCORE: i16 = 800;
const RESIGN_PLIES: usize = 4;
/// Draw adjudication: from this ply on, a game is drawn after `DRAW_PLIES` scores within
/// `DRAW_SCORE`.
const DRAW_FROM_PLY: usize = 70;
const DRAW_SCORE: i16 = 8;
const DRAW_PLIES: usize = 12;

/// Returns `Break` with the winner, or with `None` for a draw, if the scores in `history` end the
/// game at `ply`.
pub fn adjudicate_game(
    history: &[LabelledPosition],
    ply: usize,
    may_resign: bool,
) -> ControlFlow<Option<Color>> {
    let holds_for = |ply_count: usize, predicate: &dyn Fn(i16) -> bool| {
        let to_white_score = |entry: &LabelledPosition| {
            entry.position.get_side_to_move().fold_wb(entry.score, -entry.score)
        };
        history.len() >= ply_count
            && history.iter().rev().take(ply_count).map(to_white_score).all(predicate)
    };
    let is_winning =
        |side: &Color| holds_for(RESIGN_PLIES, &|score| side.fold_wb(score, -score) > RESIGN_SCORE);
    match Color::ALL.into_iter().find(is_winning) {
        Some(winner) if may_resign => Break(Some(winner)),
        _ if ply >= DRAW_FROM_PLY && holds_for(DRAW_PLIES, &|score| score.abs() <= DRAW_SCORE) => {
            Break(None)
        }
        _ => Continue(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::game::Position;

    fn create_history(white_scores: &[i16]) -> Vec<LabelledPosition> {
        let mut position = Position::default();
        let create_entry = |&score: &i16| {
            position = position.with_null_move().unwrap();
            LabelledPosition {
                position: position.clone(),
                best_move: None,
                score: position.get_side_to_move().fold_wb(score, -score),
            }
        };
        white_scores.iter().map(create_entry).collect()
    }

    #[test]
    fn resignation_needs_four_consecutive_scores_above_the_threshold() {
        for (scores, may_resign, expected) in [
            (&[0, 801, 801, 801, 801][..], true, Break(Some(Color::White))),
            (&[-801; 4], true, Break(Some(Color::Black))),
            (&[801; 4], false, Continue(())),
            (&[801; 3], true, Continue(())),
            (&[801, 801, 800, 801, 801], true, Continue(())),
            (&[801, -801, 801, -801], true, Continue(())),
        ] {
            assert_eq!(
                adjudicate_game(&create_history(scores), 10, may_resign),
                expected,
                "{scores:?}"
            );
        }
    }

    #[test]
    fn draw_needs_twelve_level_scores_from_ply_70() {
        for (scores, ply, expected) in [
            (&[-8; 12][..], 70, Break(None)),
            (&[8; 12], 69, Continue(())),
            (&[8; 11], 70, Continue(())),
            (&[-9; 12], 70, Continue(())),
        ] {
            assert_eq!(adjudicate_game(&create_history(scores), ply, true), expected, "{scores:?}");
        }
    }
}
