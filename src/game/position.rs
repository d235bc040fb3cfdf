//! A shakmaty position with cached Zobrist keys, checkers and pinned pieces.

use anyhow::{Result, anyhow};
use shakmaty::zobrist::{Zobrist64, ZobristValue};
use shakmaty::{
    Bitboard, Board, ByColor, CastlingMode, CastlingSide, Chess, Color, EnPassantMode, File, Move,
    Position as _, PositionError, Role, Setup, Square, attacks,
};

use super::{BoardDelta, PieceSquare, for_each_piece};

/// Zobrist keys of a position and of parts of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ZobristKeys {
    /// The key of the whole position, equal for positions that the repetition rule identifies.
    pub zobrist_key: u64,
    /// The pawns of both sides.
    pub pawns: u64,
    /// Each side's other pieces, king included.
    pub pieces: ByColor<u64>,
}

impl ZobristKeys {
    #[inline(always)]
    fn toggle_piece(&mut self, piece_square: PieceSquare) {
        let (piece, _) = piece_square;
        match piece.role {
            Role::Pawn => self.pawns ^= get_piece_key(piece_square),
            _ => *self.pieces.get_mut(piece.color) ^= get_piece_key(piece_square),
        }
    }
}

#[inline(always)]
fn get_piece_key((piece, square): PieceSquare) -> u64 {
    Zobrist64::zobrist_for_piece(square, piece).0
}

/// A legal position. The search uses copy-make, since shakmaty cannot unmake a move.
#[derive(Clone, Debug)]
pub struct Position {
    chess: Chess,
    keys: ZobristKeys,
    checkers: Bitboard,
    pinned: Bitboard,
    king: Square,
    en_passant_field: Option<Square>,
}

impl Default for Position {
    fn default() -> Self {
        Self::new(Chess::default(), None)
    }
}

impl Position {
    /// Validates `setup`. GUIs send playable but irregular positions, so extra material, impossible
    /// checks and unusable castling or en passant rights are accepted.
    pub fn from_setup(setup: Setup, mode: CastlingMode) -> Result<Self> {
        let en_passant_field = setup.ep_square;
        let chess = setup
            .position(mode)
            .or_else(ignore_playable_errors)
            .map_err(|error| anyhow!("{error}"))?;
        Ok(Self::new(chess, en_passant_field))
    }

    fn new(chess: Chess, en_passant_field: Option<Square>) -> Self {
        let mut keys = ZobristKeys::default();
        for_each_piece(chess.board(), |piece_square| keys.toggle_piece(piece_square));
        let (checkers, pinned) = (Bitboard::EMPTY, Bitboard::EMPTY);
        let mut position =
            Self { chess, keys, checkers, pinned, king: Square::A1, en_passant_field };
        position.update_derived_state();
        position
    }

    /// Plays a legal move.
    #[inline(always)]
    pub fn make_move(&mut self, mv: Move) {
        BoardDelta::new(self.get_side_to_move(), mv)
            .for_each_change(|piece_square, _| self.keys.toggle_piece(piece_square));
        self.chess.play_unchecked(mv);
        self.en_passant_field = self.chess.maybe_ep_square();
        self.update_derived_state();
    }

    /// The position after a legal move.
    #[inline(always)]
    pub fn with_move(&self, mv: Move) -> Self {
        let mut next = self.clone();
        next.make_move(mv);
        next
    }

    /// Returns the position after a null move with unchanged counters, or `None` when in check.
    pub fn with_null_move(&self) -> Option<Self> {
        let chess = self.chess.clone().swap_turn().or_else(ignore_playable_errors).ok()?;
        let mut next = Self { chess, en_passant_field: None, ..*self };
        next.update_derived_state();
        Some(next)
    }

    /// Returns the position after a null move in a game record, which increments the counters.
    pub fn with_recorded_null_move(&self) -> Option<Self> {
        let mut setup = self.with_null_move()?.to_setup();
        setup.halfmoves = setup.halfmoves.saturating_add(1);
        setup.fullmoves = setup.fullmoves.saturating_add(self.get_side_to_move().is_black().into());
        Self::from_setup(setup, self.get_castling_mode()).ok()
    }

    /// Returns the key after `mv` for prefetching. It is wrong if `mv` changes castling or en
    /// passant rights.
    #[inline(always)]
    pub fn estimate_key_after(&self, mv: Move) -> u64 {
        let mut key = self.keys.zobrist_key ^ Zobrist64::zobrist_for_white_turn().0;
        BoardDelta::new(self.get_side_to_move(), mv)
            .for_each_change(|piece_square, _| key ^= get_piece_key(piece_square));
        key
    }

    #[inline(always)]
    fn update_derived_state(&mut self) {
        let board = self.chess.board();
        let (side_to_move, them) = (self.chess.turn(), self.chess.them());
        let king = board.king_of(side_to_move).expect("a valid position has both kings");
        let leapers = attacks::knight_attacks(king) & board.knights()
            | attacks::pawn_attacks(side_to_move, king) & board.pawns();
        let sliders = attacks::rook_attacks(king, them) & board.rooks_and_queens()
            | attacks::bishop_attacks(king, them) & board.bishops_and_queens();
        self.king = king;
        self.checkers = leapers & them;
        self.pinned = Bitboard::EMPTY;
        for slider in sliders & them {
            let blockers = attacks::between(king, slider) & board.occupied();
            if blockers.is_empty() {
                self.checkers.add(slider);
            } else if !blockers.more_than_one() {
                self.pinned |= blockers;
            }
        }
        let ZobristKeys { pawns, pieces, .. } = self.keys;
        self.keys.zobrist_key = pawns ^ pieces.white ^ pieces.black ^ self.compute_rights_key();
    }

    /// Returns the key of the side to move, the castling rights and any legal en passant capture.
    #[inline(always)]
    fn compute_rights_key(&self) -> u64 {
        let mut key = Zobrist64(0);
        if self.get_side_to_move().is_white() {
            key ^= Zobrist64::zobrist_for_white_turn();
        }
        if self.chess.castles().any() {
            for color in Color::ALL {
                for side in CastlingSide::ALL {
                    if self.chess.castles().has(color, side) {
                        key ^= Zobrist64::zobrist_for_castling_right(color, side);
                    }
                }
            }
        }
        if let Some(target) = self.chess.maybe_ep_square()
            && self.get_en_passant_capturers(target).any()
        {
            key ^= Zobrist64::zobrist_for_en_passant_file(target.file());
        }
        key.0
    }

    /// The underlying shakmaty position.
    pub fn as_chess(&self) -> &Chess {
        &self.chess
    }

    /// The pieces.
    pub fn get_board(&self) -> &Board {
        self.chess.board()
    }

    /// Returns the role on `square`. Unlike `Board::role_at`, it has no unpredictable branches.
    #[inline(always)]
    pub fn get_role_at(&self, square: Square) -> Option<Role> {
        let get_bit = |role: Role| u8::from(self.get_board().by_role(role).contains(square));
        Role::try_from(Role::ALL.into_iter().map(|role| role as u8 * get_bit(role)).sum::<u8>())
            .ok()
    }

    /// The side to move.
    pub fn get_side_to_move(&self) -> Color {
        self.chess.turn()
    }

    /// The hash keys.
    pub fn get_keys(&self) -> &ZobristKeys {
        &self.keys
    }

    /// The king of the side to move.
    pub fn get_king_square(&self) -> Square {
        self.king
    }

    /// The pieces that give check.
    pub fn get_checkers(&self) -> Bitboard {
        self.checkers
    }

    /// Whether the side to move is in check.
    pub fn is_in_check(&self) -> bool {
        self.checkers.any()
    }

    /// Returns the pieces of the side to move that are pinned to their king.
    pub fn get_pinned(&self) -> Bitboard {
        self.pinned
    }

    /// Plies since the last capture or pawn move.
    pub fn get_halfmove_clock(&self) -> u32 {
        self.chess.halfmoves()
    }

    /// The number of the move, from 1.
    pub fn get_fullmove_number(&self) -> u32 {
        self.as_chess().fullmoves().get()
    }

    /// Returns the en passant target after any double push, or as in the FEN, even if no capture is
    /// legal.
    pub fn get_en_passant_field(&self) -> Option<Square> {
        self.en_passant_field
    }

    /// Chess960 if a castling right has its king or rook off the standard squares.
    pub fn get_castling_mode(&self) -> CastlingMode {
        let rooks = self.chess.castles().castling_rights();
        let displaced_king = Color::ALL.into_iter().any(|color| {
            (rooks & color.backrank()).any()
                && self.get_board().king_of(color).is_some_and(|king| king.file() != File::E)
        });
        CastlingMode::from_chess960(displaced_king || !rooks.is_subset(Bitboard::CORNERS))
    }

    /// Everything that a FEN holds.
    pub fn to_setup(&self) -> Setup {
        Setup { ep_square: self.en_passant_field, ..self.chess.to_setup(EnPassantMode::Always) }
    }
}

#[expect(clippy::result_large_err, reason = "shakmaty's error carries the position")]
fn ignore_playable_errors(error: PositionError<Chess>) -> Result<Chess, PositionError<Chess>> {
    error
        .ignore_invalid_castling_rights()
        .or_else(PositionError::ignore_invalid_ep_square)
        .or_else(PositionError::ignore_too_much_material)
        .or_else(PositionError::ignore_impossible_check)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::game::testing::generate_random_positions;

    #[test]
    fn incremental_state_equals_recomputation() {
        for position in generate_random_positions(1, 5000) {
            let chess = position.as_chess();
            let recomputed = Position::new(chess.clone(), None);
            assert_eq!(position.keys, recomputed.keys);
            assert_eq!(
                position.keys.zobrist_key,
                chess.zobrist_hash::<Zobrist64>(EnPassantMode::Legal).0
            );
            assert_eq!(position.checkers, chess.checkers());
        }
    }

    #[test]
    fn null_move_is_legal_exactly_when_not_in_check() {
        for position in generate_random_positions(2, 2000) {
            let after_null_move = position.with_null_move();
            assert_eq!(after_null_move.is_none(), position.is_in_check());
            assert!(
                after_null_move.is_none_or(|after_null_move| after_null_move.get_side_to_move()
                    != position.get_side_to_move())
            );
        }
    }
}
