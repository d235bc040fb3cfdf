//! How long a person would think about a move.
//!
//! The logarithmic terms are a least-squares fit to 14,337 moves of the training games with clocks.

use std::time::Duration;

use rand::prelude::*;
use shakmaty::Move;

use crate::search::SearchRequest;

/// A typical move takes the increment, and the remaining time divided by this.
const MOVES_TO_GO: f32 = 40.0;
/// The logarithm of the time, relative to a typical move's, with no doubt about the move.
const LOG_TIME_BASE: f32 = -0.88;
/// Its rise for each nat of entropy in the human model's probabilities.
const LOG_TIME_PER_NAT: f32 = 0.42;
/// Its fall on the first move, which fades linearly over `OPENING_MOVES`.
const LOG_TIME_OPENING_DISCOUNT: f32 = 1.77;
const OPENING_MOVES: f32 = 12.0;
/// The half-width of the uniform noise on it.
const LOG_TIME_NOISE: f32 = 1.8;
/// No move takes more than this share of the remaining time.
const MAX_CLOCK_SHARE: f32 = 0.1;

/// Returns zero unless the side to move has a clock.
pub fn draw_thinking_time(
    request: &SearchRequest,
    probabilities: &[(Move, f32)],
    rng: &mut impl Rng,
) -> Duration {
    let (position, limits) = (request.game.get_position(), request.limits);
    let mover = position.get_side_to_move();
    let Some(remaining) = limits.time[mover].filter(|_| limits.move_time.is_none()) else {
        return Duration::ZERO;
    };
    // The overhead of the moves to come is reserved, so that waiting never loses on time.
    let remaining = remaining as f32 - MOVES_TO_GO * request.move_overhead.as_millis() as f32;
    let entropy: f32 = probabilities.iter().map(|&(_, share)| -share * share.max(1e-9).ln()).sum();
    let opening_share =
        (1.0 - (position.get_fullmove_number() - 1) as f32 / OPENING_MOVES).max(0.0);
    let log_time = LOG_TIME_BASE + LOG_TIME_PER_NAT * entropy
        - LOG_TIME_OPENING_DISCOUNT * opening_share
        + rng.random_range(-LOG_TIME_NOISE..LOG_TIME_NOISE);
    let typical = remaining / MOVES_TO_GO + limits.increment[mover] as f32;
    Duration::from_millis((typical * log_time.exp()).min(MAX_CLOCK_SHARE * remaining) as u64)
}

#[cfg(test)]
mod tests {
    use rand_pcg::Pcg64;
    use shakmaty::ByColor;

    use super::*;
    use crate::formats::{Castling, parse_fen};
    use crate::game::Game;
    use crate::search::Limits;

    #[test]
    fn doubt_takes_longer_and_low_time_is_kept() {
        let game =
            Game::new(parse_fen("4k3/8/8/8/8/8/8/R3K3 w - - 0 30", Castling::Detect).unwrap());
        let moves = game.get_position().list_legal_moves();
        let draw_time = |milliseconds, move_count: usize| {
            let time = ByColor { white: milliseconds, black: Some(1) };
            let limits =
                Limits { time, increment: ByColor::new_with(|_| 2000), ..Limits::default() };
            let probabilities = vec![(moves[0], 1.0 / move_count as f32); move_count];
            draw_thinking_time(
                &SearchRequest::new(&game, &limits),
                &probabilities,
                &mut Pcg64::seed_from_u64(1),
            )
        };
        assert!(draw_time(Some(300_000), 10) > 2 * draw_time(Some(300_000), 1));
        assert!(draw_time(Some(1000), 10) <= Duration::from_millis(100));
        assert_eq!([None, Some(-50)].map(|time| draw_time(time, 10)), [Duration::ZERO; 2]);
    }
}
