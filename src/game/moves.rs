//! Staged legal move generation on shakmaty's attack tables.
//!
//! shakmaty generates all moves at once, but most search nodes need only the captures, or only the
//! legality of the transposition table's move.

use shakmaty::{
    Bitboard, CastlingSide, File, Move, MoveList, Position as _, Rank, Role, Square, attacks,
};

use super::Position;

const PROMOTIONS: [Role; 4] = [Role::Queen, Role::Knight, Role::Rook, Role::Bishop];

/// The stage that generates a move.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MoveKind {
    /// Captures and promotions.
    Noisy,
    /// All other moves.
    Quiet,
}

impl MoveKind {
    /// Returns the stage that generates `mv`.
    #[inline(always)]
    pub fn from_move(mv: Move) -> Self {
        if mv.is_capture() || mv.is_promotion() { Self::Noisy } else { Self::Quiet }
    }
}

/// A move in 16 bits: two squares and a promotion. Castling is king-takes-rook.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PackedMove(pub u16);

impl PackedMove {
    /// The absence of a move. It is illegal in every position.
    pub const NONE: Self = Self(0);

    /// Packs the parts of a move.
    #[inline(always)]
    pub fn new(from: Square, to: Square, promotion: Option<Role>) -> Self {
        Self(from as u16 | (to as u16) << 6 | promotion.map_or(0, |role| role as u16) << 12)
    }

    /// The origin, the destination and the promotion.
    #[inline(always)]
    pub fn to_parts(self) -> (Square, Square, Option<Role>) {
        let square = |bits: u16| Square::new(u32::from(bits & 63));
        (square(self.0), square(self.0 >> 6), Role::try_from(self.0 >> 12).ok())
    }

    /// Returns the move with the ranks flipped.
    pub fn to_flipped(self) -> Self {
        if self == Self::NONE {
            return self;
        }
        let (from, to, promotion) = self.to_parts();
        Self::new(from.flip_vertical(), to.flip_vertical(), promotion)
    }
}

impl From<Move> for PackedMove {
    #[inline(always)]
    fn from(mv: Move) -> Self {
        Self::new(mv.from().unwrap_or(mv.to()), mv.to(), mv.promotion())
    }
}

/// Returns the squares horizontally adjacent to `squares`.
#[inline(always)]
pub(super) fn get_adjacent_squares(squares: Bitboard) -> Bitboard {
    (squares & !Bitboard::from(File::A)).shift(-1) | (squares & !Bitboard::from(File::H)).shift(1)
}

impl Position {
    /// All legal moves.
    pub fn list_legal_moves(&self) -> MoveList {
        let mut moves = MoveList::new();
        self.generate_moves(MoveKind::Noisy, |mv| moves.push(mv));
        self.generate_moves(MoveKind::Quiet, |mv| moves.push(mv));
        moves
    }

    /// Returns the length of [`Self::list_legal_moves`], without storing the moves.
    pub fn count_legal_moves(&self) -> u32 {
        let mut move_count = 0;
        self.generate_moves(MoveKind::Noisy, |_| move_count += 1);
        self.generate_moves(MoveKind::Quiet, |_| move_count += 1);
        move_count
    }

    /// Returns whether the side to move is neither mated nor stalemated.
    #[inline(always)]
    pub fn has_legal_move(&self) -> bool {
        let (king, targets) = (self.get_king_square(), !self.as_chess().us());
        self.get_destinations(Role::King, king, targets).any() || self.count_legal_moves() > 0
    }

    /// Visits the legal moves of one kind.
    #[inline(always)]
    pub fn generate_moves(&self, kind: MoveKind, mut visit: impl FnMut(Move)) {
        let (them, empty) = (self.as_chess().them(), !self.get_board().occupied());
        let (targets, pawn_targets) = match kind {
            MoveKind::Noisy => (them, them | Bitboard::BACKRANKS),
            MoveKind::Quiet => (empty, empty & !Bitboard::BACKRANKS),
        };
        let evasion_mask = self.get_evasion_mask();
        self.generate_role_moves(Role::Pawn, pawn_targets & evasion_mask, kind, &mut visit);
        self.generate_role_moves(Role::Knight, targets & evasion_mask, kind, &mut visit);
        self.generate_role_moves(Role::Bishop, targets & evasion_mask, kind, &mut visit);
        self.generate_role_moves(Role::Rook, targets & evasion_mask, kind, &mut visit);
        self.generate_role_moves(Role::Queen, targets & evasion_mask, kind, &mut visit);
        self.generate_role_moves(Role::King, targets, kind, &mut visit);
        if kind == MoveKind::Quiet {
            for side in CastlingSide::ALL {
                if let Some(mv) = self.get_castling_move(side) {
                    visit(mv);
                }
            }
        } else if let Some(to) = self.as_chess().maybe_ep_square() {
            for from in self.get_en_passant_capturers(to) {
                visit(Move::EnPassant { from, to });
            }
        }
    }

    #[inline(always)]
    fn generate_role_moves<V: FnMut(Move)>(
        &self,
        role: Role,
        targets: Bitboard,
        kind: MoveKind,
        visit: &mut V,
    ) {
        let mut origins = self.as_chess().our(role);
        if role == Role::Pawn {
            // Setwise shifts exclude the pawns that have no move of this `kind`.
            let behind = |squares: Bitboard| squares.shift(self.get_side_to_move().fold_wb(-8, 8));
            let pushers = behind(if kind == MoveKind::Noisy {
                Bitboard::BACKRANKS
            } else {
                !self.get_board().occupied()
            });
            origins &= if kind == MoveKind::Noisy {
                pushers | get_adjacent_squares(behind(self.as_chess().them()))
            } else {
                pushers
            };
        }
        for from in origins {
            for to in self.get_destinations(role, from, targets) {
                let capture = if kind == MoveKind::Noisy { self.get_role_at(to) } else { None };
                if kind == MoveKind::Noisy && role == Role::Pawn && Bitboard::BACKRANKS.contains(to)
                {
                    for promotion in PROMOTIONS {
                        visit(Move::Normal { role, from, capture, to, promotion: Some(promotion) });
                    }
                } else {
                    visit(Move::Normal { role, from, capture, to, promotion: None });
                }
            }
        }
    }

    /// The move that `packed` stands for, if it is legal here. Any 16 bits may be given.
    #[inline(always)]
    pub fn unpack_legal_move(&self, packed: PackedMove) -> Option<Move> {
        let (from, to, promotion) = packed.to_parts();
        let us = self.as_chess().us();
        let role = self.get_role_at(from).filter(|_| us.contains(from))?;
        let mv = if us.contains(to) {
            self.get_castling_move(CastlingSide::from_queen_side(to < from))?
        } else if role == Role::Pawn && self.as_chess().maybe_ep_square() == Some(to) {
            self.get_en_passant_capturers(to)
                .contains(from)
                .then_some(Move::EnPassant { from, to })?
        } else {
            let allowed = if role == Role::King { Bitboard::FULL } else { self.get_evasion_mask() };
            self.get_destinations(role, from, allowed & to).first()?;
            let promotes = role == Role::Pawn && Bitboard::BACKRANKS.contains(to);
            let promotion =
                if promotes { Some(promotion.filter(|to| PROMOTIONS.contains(to))?) } else { None };
            Move::Normal { role, from, capture: self.get_role_at(to), to, promotion }
        };
        (PackedMove::from(mv) == packed).then_some(mv)
    }

    /// Returns the destinations at which a piece other than the king blocks or captures the
    /// checker, or all squares when not in check.
    #[inline(always)]
    fn get_evasion_mask(&self) -> Bitboard {
        match self.get_checkers().first() {
            None => Bitboard::FULL,
            Some(_) if self.get_checkers().more_than_one() => Bitboard::EMPTY,
            Some(checker) => attacks::between(self.get_king_square(), checker).with(checker),
        }
    }

    /// Returns the subset of `targets` that the piece on `from` can move to legally.
    #[inline(always)]
    fn get_destinations(&self, role: Role, from: Square, targets: Bitboard) -> Bitboard {
        let (side_to_move, occupied) = (self.get_side_to_move(), self.get_board().occupied());
        let mut reach = targets
            & if role == Role::Pawn {
                let forward = side_to_move.fold_wb(8, -8);
                let single = Bitboard::from(from).shift(forward) & !occupied;
                let double = (single & side_to_move.relative_rank(Rank::Third)).shift(forward);
                single
                    | double & !occupied
                    | attacks::pawn_attacks(side_to_move, from) & self.as_chess().them()
            } else {
                attacks::attacks(from, role.of(side_to_move), occupied)
            };
        if role == Role::King {
            for to in reach {
                if self.get_board().attacks_to(to, !side_to_move, occupied.without(from)).any() {
                    reach.discard(to);
                }
            }
        } else if self.get_pinned().contains(from) {
            reach &= attacks::ray(self.get_king_square(), from);
        }
        reach
    }

    #[inline(always)]
    fn get_castling_move(&self, side: CastlingSide) -> Option<Move> {
        let castles = self.as_chess().castles();
        let blocked =
            (castles.path(self.get_side_to_move(), side) & self.get_board().occupied()).any();
        if !castles.has(self.get_side_to_move(), side) || blocked || self.is_in_check() {
            return None;
        }
        self.as_chess().castling_moves(side).first().copied()
    }

    /// The pawns that may capture en passant on `target`.
    pub(super) fn get_en_passant_capturers(&self, target: Square) -> Bitboard {
        let (board, side_to_move) = (self.get_board(), self.get_side_to_move());
        let candidates =
            self.as_chess().our(Role::Pawn) & attacks::pawn_attacks(!side_to_move, target);
        let leaves_king_safe = |from: &Square| {
            let victim = Square::from_coords(target.file(), from.rank());
            let occupied = board.occupied().without(*from).without(victim).with(target);
            board
                .attacks_to(self.get_king_square(), !side_to_move, occupied)
                .without(victim)
                .is_empty()
        };
        candidates.into_iter().filter(leaves_king_safe).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::game::testing::generate_random_positions;

    fn pack_and_sort(moves: MoveList) -> Vec<u16> {
        let mut bits: Vec<_> = moves.into_iter().map(|mv| PackedMove::from(mv).0).collect();
        bits.sort_unstable();
        bits
    }

    #[test]
    fn staged_generation_matches_shakmaty() {
        for position in generate_random_positions(3, 20_000) {
            assert_eq!(
                pack_and_sort(position.list_legal_moves()),
                pack_and_sort(position.as_chess().legal_moves())
            );
            for kind in [MoveKind::Noisy, MoveKind::Quiet] {
                position.generate_moves(kind, |mv| assert_eq!(MoveKind::from_move(mv), kind));
            }
        }
    }

    #[test]
    fn only_legal_packed_moves_unpack() {
        for position in generate_random_positions(4, 4000).into_iter().step_by(10) {
            let unpacked =
                (0..=u16::MAX).filter_map(|bits| position.unpack_legal_move(PackedMove(bits)));
            let (unpacked, legal): (MoveList, _) =
                (unpacked.collect(), position.list_legal_moves());
            assert!(unpacked.iter().all(|mv| legal.contains(mv)), "{}", position.to_fen());
            assert_eq!(unpacked.len(), legal.len(), "{}", position.to_fen());
        }
    }
}
