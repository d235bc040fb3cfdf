//! Static exchange evaluation (SEE) and material counts.

use shakmaty::{Bitboard, Color, Move, Position as _, Role, Square, attacks};

use super::Position;

/// Returns the value of `role` in a static exchange, in centipawns.
#[inline(always)]
pub fn get_piece_value(role: Role) -> i32 {
    [100, 320, 320, 500, 950, 0][role as usize - 1]
}

/// The material that a move takes or gains by promotion.
#[inline(always)]
pub fn get_material_gain(mv: Move) -> i32 {
    mv.capture().map_or(0, get_piece_value)
        + mv.promotion().map_or(0, |role| get_piece_value(role) - get_piece_value(Role::Pawn))
}

impl Position {
    /// Returns the material of the side to move minus the opponent's, in centipawns.
    #[inline(always)]
    pub fn get_material_balance(&self) -> i32 {
        let count = |pieces: Bitboard| pieces.count() as i32;
        let get_count_difference =
            |role| count(self.as_chess().our(role)) - count(self.as_chess().their(role));
        Role::ALL.into_iter().map(|role| get_piece_value(role) * get_count_difference(role)).sum()
    }

    /// Static exchange evaluation: returns whether `mv` gains at least `threshold` centipawns when
    /// both sides recapture with their least valuable attacker. Pins are ignored.
    #[inline(always)]
    pub fn is_see_at_least(&self, mv: Move, threshold: i32) -> bool {
        let (Some(from), to, false) = (mv.from(), mv.to(), mv.is_castle()) else {
            return threshold <= 0;
        };
        // The balance above `threshold` for the side that captured last.
        let mut balance = get_material_gain(mv) - threshold;
        let mut next_victim = mv.promotion().unwrap_or(mv.role());
        if balance < 0 || balance >= get_piece_value(next_victim) {
            return balance >= 0;
        }
        let board = self.get_board();
        let mut occupied = board.occupied().without(from);
        if mv.is_en_passant() {
            occupied.discard(Square::from_coords(to.file(), from.rank()));
        }
        let mut side = !self.get_side_to_move();
        let leapers = attacks::knight_attacks(to) & board.knights()
            | attacks::king_attacks(to) & board.kings()
            | attacks::pawn_attacks(Color::White, to) & board.pawns() & board.black()
            | attacks::pawn_attacks(Color::Black, to) & board.pawns() & board.white();
        loop {
            let attackers = occupied
                & (leapers
                    | attacks::bishop_attacks(to, occupied) & board.bishops_and_queens()
                    | attacks::rook_attacks(to, occupied) & board.rooks_and_queens());
            let own_attackers = attackers & board.by_color(side);
            let Some(role) =
                Role::ALL.into_iter().find(|&role| (own_attackers & board.by_role(role)).any())
            else {
                break;
            };
            if role == Role::King && (attackers & board.by_color(!side)).any() {
                break;
            }
            occupied ^= (own_attackers & board.by_role(role)).isolate_first();
            (balance, next_victim) = (get_piece_value(next_victim) - balance - 1, role);
            side = !side;
            if balance >= get_piece_value(next_victim) {
                break;
            }
        }
        // `side` is the first that has no profitable recapture.
        side != self.get_side_to_move()
    }
}

#[cfg(test)]
mod tests {

    use crate::formats::{Castling, parse_fen};

    #[test]
    fn see_returns_expected_values() {
        for (fen, mv, balance) in [
            ("4k3/8/8/3p4/4P3/8/8/4K3 w", "e4d5", 100),
            ("4k3/8/2p5/3p4/8/8/3R4/4K3 w", "d2d5", -400),
            ("3rk3/8/8/3p4/8/8/3R4/3RK3 w", "d2d5", 100),
            ("3rk3/3r4/8/3p4/8/8/3R4/3RK3 w", "d2d5", -400),
            ("8/8/4k3/3p4/8/8/3R4/3QK3 w", "d2d5", 100),
            ("3qk3/8/5n2/3p4/4P3/2N5/8/4K3 w", "e4d5", 0),
            ("r3k3/1P6/8/8/8/8/8/4K3 w", "b7b8q", -100),
            ("3rk3/8/8/3pP3/8/8/8/3RK3 w - d6", "e5d6", 100),
            ("4k3/8/2p5/8/8/2N5/8/4K3 w", "c3d5", -320),
        ] {
            let position = parse_fen(fen, Castling::Detect).unwrap();
            let mv = position.parse_uci_move(mv).unwrap();
            assert!(
                position.is_see_at_least(mv, balance) && !position.is_see_at_least(mv, balance + 1),
                "{fen}"
            );
        }
    }
}
