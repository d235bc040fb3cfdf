//! A playout policy that costs a fraction of a search: safe captures, escapes, and noise.

use rand::{Rng, RngExt};
use shakmaty::{Move, Role};

use crate::game::{MoveKind, Position, get_material_gain, get_piece_value};

/// A capture or promotion that gains this many centipawns by static exchange is winning.
const WINNING_EXCHANGE: i32 = 60;
/// The range of the uniform noise in a move's score, in centipawns.
const NOISE_RANGE: u32 = 64;
/// With more pieces than this on the board, king moves other than castling are penalised.
const ENDGAME_PIECE_COUNT: usize = 14;

/// Returns whether the side to move wins material by static exchange.
#[inline(always)]
pub fn has_winning_capture(position: &Position) -> bool {
    let mut is_found = false;
    position.generate_moves(MoveKind::Noisy, |mv| {
        is_found = is_found || position.is_see_at_least(mv, WINNING_EXCHANGE);
    });
    is_found
}

/// Returns the legal move with the highest noisy heuristic score, or `None` if the game is over.
#[inline(always)]
pub fn choose_playout_move(position: &Position, rng: &mut impl Rng) -> Option<Move> {
    let (threats, board, side_to_move) =
        (position.compute_threats(), position.get_board(), position.get_side_to_move());
    let is_endgame = board.occupied().count() <= ENDGAME_PIECE_COUNT;
    // The centipawns that each attacked piece saves by moving.
    let mut escape_bonuses = [0; 64];
    for square in board.by_color(side_to_move) & threats.all {
        let role = board.role_at(square)?;
        if threats.get_attacks_by_lesser_pieces(role).contains(square)
            || board.attacks_to(square, side_to_move, board.occupied()).is_empty()
        {
            escape_bonuses[square as usize] = get_piece_value(role) * 7 / 10;
        }
    }
    let (mut best_move, mut best_score) = (None, i32::MIN);
    let mut consider_move = |mv: Move| {
        let from = mv.from().unwrap_or(mv.to());
        let is_advance =
            side_to_move.fold_wb(mv.to().rank() > from.rank(), mv.to().rank() < from.rank());
        let role_bonus = match mv.role() {
            Role::Pawn => 12,
            Role::King if mv.is_castle() => 30,
            Role::King if !is_endgame => -25,
            _ => 6 * i32::from(is_advance),
        };
        let mut score =
            role_bonus + escape_bonuses[from as usize] + (rng.random::<u32>() % NOISE_RANGE) as i32;
        let gain = get_material_gain(mv);
        if score + gain <= best_score {
            return;
        }
        score += if !threats.all.contains(mv.to())
            || gain > 0 && position.is_see_at_least(mv, WINNING_EXCHANGE)
        {
            gain
        } else if position.is_see_at_least(mv, 0) {
            22 * gain.signum()
        } else {
            gain - get_piece_value(mv.role())
        };
        if score > best_score {
            (best_move, best_score) = (Some(mv), score);
        }
    };
    for kind in [MoveKind::Noisy, MoveKind::Quiet] {
        position.generate_moves(kind, &mut consider_move);
    }
    best_move
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::random::create_random_stream;
    use crate::formats::{Castling, parse_fen};

    #[test]
    fn playouts_capture_hanging_pieces_and_save_attacked_ones() {
        let rng = &mut create_random_stream(1, "test", [0, 0]);
        let capture = parse_fen("4k3/8/8/3r4/8/2N5/PP6/4K3 w", Castling::Detect).unwrap();
        let escape = parse_fen("4k3/8/8/8/1p6/p1N5/P6P/4K3 w", Castling::Detect).unwrap();
        assert!(has_winning_capture(&capture) && !has_winning_capture(&escape));
        for _ in 0..50 {
            assert_eq!(choose_playout_move(&capture, rng), capture.parse_uci_move("c3d5").ok());
            assert_eq!(choose_playout_move(&escape, rng).unwrap().role(), Role::Knight);
        }
    }
}
