//! How often people played each opening move.

use std::collections::BTreeMap;

use shakmaty::{Move, Position as _};

use crate::game::{Game, Position};

const MAX_FULLMOVES: u32 = 14;
/// Rarer moves count as never played.
const MIN_COUNT: i32 = 3;

/// Counts by a hash of the position and the move.
#[derive(Clone, Debug, Default)]
pub struct OpeningCounts(pub(super) BTreeMap<i32, i32>);

fn compute_key(position: &Position, mv: Move) -> Option<i32> {
    let is_opening = position.as_chess().fullmoves().get() <= MAX_FULLMOVES;
    is_opening.then(|| {
        let key_after = position.with_move(mv).get_keys().zobrist_key;
        (position.get_keys().zobrist_key ^ key_after >> 32) as i32
    })
}

impl OpeningCounts {
    /// Counts the moves of `games`.
    pub fn from_games<'a>(games: impl Iterator<Item = &'a Game>) -> Self {
        let mut counts = BTreeMap::new();
        for game in games {
            for key in game.iter_plies().map_while(|(position, mv)| compute_key(&position, mv?)) {
                *counts.entry(key).or_default() += 1;
            }
        }
        counts.retain(|_, count| *count >= MIN_COUNT);
        Self(counts)
    }

    /// With `is_own_move`, one occurrence is left out, so that a training game does not see itself.
    pub(super) fn get_count(&self, position: &Position, mv: Move, is_own_move: bool) -> i32 {
        let stored = compute_key(position, mv).and_then(|key| self.0.get(&key));
        let count = stored.map(|count| count - i32::from(is_own_move));
        count.filter(|&count| count >= MIN_COUNT).unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn training_game_does_not_count_its_own_move() {
        let (start, mut games) = (Position::default(), Vec::new());
        let [e4, d4, c4] = ["e2e4", "d2d4", "c2c4"].map(|uci| start.parse_uci_move(uci).unwrap());
        for (mv, count) in [(e4, 5), (d4, 3), (c4, 2)] {
            games.extend(vec![Game::default().with_move(mv); count]);
        }
        let counts = OpeningCounts::from_games(games.iter());
        assert_eq!([e4, d4, c4].map(|mv| counts.get_count(&start, mv, false)), [5, 3, 0]);
        assert_eq!([e4, d4, c4].map(|mv| counts.get_count(&start, mv, true)), [4, 0, 0]);
    }
}
