//! Attacked squares, checks and mates in one.

use shakmaty::{Bitboard, Move, Position as _, Role, Square, attacks};

use super::Position;
use super::moves::get_adjacent_squares;

/// The squares that the side not to move attacks.
#[derive(Clone, Copy, Debug, Default)]
pub struct Threats {
    by_pawns: Bitboard,
    by_minors_or_less: Bitboard,
    by_rooks_or_less: Bitboard,
    /// By any piece.
    pub all: Bitboard,
}

impl Threats {
    /// Returns the squares on which a piece of `role` is attacked by a less valuable piece.
    #[inline(always)]
    pub fn get_attacks_by_lesser_pieces(&self, role: Role) -> Bitboard {
        let none = Bitboard::EMPTY;
        [none, self.by_pawns, self.by_pawns, self.by_minors_or_less, self.by_rooks_or_less, none]
            [role as usize - 1]
    }
}

/// The squares from which the side to move gives check.
#[derive(Clone, Copy, Debug, Default)]
pub struct CheckSquares {
    /// For each role, the squares from which it attacks the opponent's king.
    by_role: [Bitboard; 6],
    /// The pieces that alone shield the opponent's king from a slider.
    blockers: Bitboard,
    king: Option<Square>,
}

impl CheckSquares {
    /// Returns whether `mv` gives a direct or a discovered check. It can be wrong for castling, en
    /// passant and a promotion that checks through the pawn's origin.
    #[inline(always)]
    pub fn gives_check(&self, mv: Move) -> bool {
        let is_discovered = |(from, king): (Square, Square)| {
            self.blockers.contains(from) && !attacks::aligned(from, mv.to(), king)
        };
        self.by_role[mv.promotion().unwrap_or(mv.role()) as usize - 1].contains(mv.to())
            || self.blockers.any() && mv.from().zip(self.king).is_some_and(is_discovered)
    }
}

impl Position {
    /// Returns whether the piece that `mv` moves attacks the opponent's king from its destination.
    #[inline(always)]
    pub fn gives_direct_check(&self, mv: Move) -> bool {
        let piece = mv.role().of(self.get_side_to_move());
        (attacks::attacks(mv.to(), piece, self.get_board().occupied())
            & self.as_chess().their(Role::King))
        .any()
    }

    /// Where the side to move's pieces would give check.
    #[inline(always)]
    pub fn compute_check_squares(&self) -> CheckSquares {
        let Some(king) = self.get_board().king_of(!self.get_side_to_move()) else {
            return CheckSquares::default();
        };
        let occupied = self.get_board().occupied();
        let (bishop, rook) =
            (attacks::bishop_attacks(king, occupied), attacks::rook_attacks(king, occupied));
        let (pawn, knight) =
            (attacks::pawn_attacks(!self.get_side_to_move(), king), attacks::knight_attacks(king));
        let (board, us) = (self.get_board(), self.as_chess().us());
        let sliders = attacks::bishop_attacks(king, occupied & !(bishop & us))
            & board.bishops_and_queens()
            | attacks::rook_attacks(king, occupied & !(rook & us)) & board.rooks_and_queens();
        let mut blockers = Bitboard::EMPTY;
        for slider in sliders & us {
            blockers |= attacks::between(king, slider) & us;
        }
        let by_role = [pawn, knight, bishop, rook, bishop | rook, Bitboard::EMPTY];
        CheckSquares { by_role, blockers, king: Some(king) }
    }

    /// Whether the side to move is mated.
    pub fn is_checkmate(&self) -> bool {
        self.is_in_check() && !self.has_legal_move()
    }

    /// One of the `legal` moves that mates.
    pub fn find_mate_in_one(&self, legal: &[Move]) -> Option<Move> {
        let checks = self.compute_check_squares();
        let may_check = |mv: Move| match mv {
            Move::Normal { promotion: None, .. } => checks.gives_check(mv),
            _ => true,
        };
        legal.iter().copied().find(|&mv| may_check(mv) && self.with_move(mv).is_checkmate())
    }

    /// The squares that the side not to move attacks.
    #[inline(always)]
    pub fn compute_threats(&self) -> Threats {
        let (chess, occupied) = (self.as_chess(), self.get_board().occupied());
        let pawns = chess.their(Role::Pawn).shift(self.get_side_to_move().fold_wb(-8, 8));
        let by_pawns = get_adjacent_squares(pawns);
        let mut all = by_pawns;
        let mut add = |role: Role| {
            chess.their(role).for_each(|from| {
                all |= attacks::attacks(from, role.of(!self.get_side_to_move()), occupied)
            });
            all
        };
        add(Role::Knight);
        let (by_minors_or_less, by_rooks_or_less) = (add(Role::Bishop), add(Role::Rook));
        add(Role::Queen);
        Threats { by_pawns, by_minors_or_less, by_rooks_or_less, all: add(Role::King) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::{Castling, parse_fen};
    use crate::game::testing::generate_random_positions;

    #[test]
    fn mate_in_one_matches_brute_force() {
        let uncovered = parse_fen("k7/p1K5/8/3N4/8/8/8/7B w", Castling::Detect).unwrap();
        let mut mates = 0;
        for position in generate_random_positions(13, 20_000).into_iter().chain([uncovered]) {
            let legal = position.list_legal_moves();
            let mate =
                legal.iter().copied().find(|&mv| position.with_move(mv).as_chess().is_checkmate());
            assert_eq!(position.find_mate_in_one(&legal), mate, "{}", position.to_fen());
            mates += usize::from(mate.is_some());
        }
        assert!(mates > 20);
    }

    #[test]
    fn check_squares_find_direct_and_discovered_checks() {
        let mut discovered_count = 0;
        for position in generate_random_positions(14, 5000) {
            let checks = position.compute_check_squares();
            for mv in position
                .list_legal_moves()
                .into_iter()
                .filter(|mv| matches!(mv, Move::Normal { promotion: None, .. }))
            {
                let checkers = position.with_move(mv).get_checkers();
                assert_eq!(checks.gives_check(mv), checkers.any(), "{} {mv}", position.to_fen());
                assert_eq!(position.gives_direct_check(mv), checkers.contains(mv.to()));
                discovered_count += checkers.without(mv.to()).count();
            }
        }
        assert!(discovered_count > 20);
    }

    #[test]
    fn threats_are_the_attacked_squares() {
        for position in generate_random_positions(12, 2000) {
            let board = position.get_board();
            let attacked = |&square: &Square| {
                board.attacks_to(square, !position.get_side_to_move(), board.occupied()).any()
            };
            assert_eq!(
                position.compute_threats().all,
                Square::ALL.into_iter().filter(attacked).collect()
            );
        }
    }
}
