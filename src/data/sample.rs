//! A labelled position in 48 bytes.

use std::num::NonZeroU32;

use shakmaty::{
    Bitboard, Board, ByColor, ByRole, CastlingMode, Color, Move, Position as _, Setup, Square,
};

use crate::game::{MoveKind, PackedMove, Position};
use crate::network::nnue::get_bit_planes;

/// A position with its label.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sample {
    /// The three bits of each square's role, and Black's squares.
    planes: [u64; 4],
    /// Castling rooks on the first and the last rank.
    castling: [u8; 2],
    en_passant: Option<Square>,
    halfmoves: u8,
    fullmoves: u16,
    /// The side to move.
    pub side_to_move: Color,
    /// The side to move's value, from -1 to 1.
    pub value: f32,
    /// The teacher's move, where the data has one.
    pub best: PackedMove,
    /// Not in check, and the teacher's move is no capture or promotion.
    pub quiet: bool,
    /// A hash that all samples of a game share. The lowest are held out for validation.
    pub split_key: u16,
}

impl Sample {
    /// Creates a sample whose `split_key` comes from its position.
    pub fn new(position: &Position, value: f32, best: Option<Move>) -> Self {
        let rights = position.as_chess().castles().castling_rights().0.to_le_bytes();
        Self {
            planes: get_bit_planes(position.get_board()),
            castling: [rights[0], rights[7]],
            en_passant: position.get_en_passant_field(),
            halfmoves: position.get_halfmove_clock().try_into().unwrap_or(u8::MAX),
            fullmoves: position.as_chess().fullmoves().get().try_into().unwrap_or(u16::MAX),
            side_to_move: position.get_side_to_move(),
            value,
            best: best.map_or(PackedMove::NONE, PackedMove::from),
            quiet: !position.is_in_check()
                && best.is_none_or(|mv| MoveKind::from_move(mv) == MoveKind::Quiet),
            split_key: position.get_keys().zobrist_key as u16,
        }
    }

    /// Returns the sample with another `split_key`.
    pub fn with_split_key(self, split_key: u16) -> Self {
        Self { split_key, ..self }
    }

    /// The pieces.
    #[inline(always)]
    pub fn to_board(&self) -> Board {
        let [one, two, four, black] = self.planes.map(Bitboard);
        let by_role = ByRole {
            pawn: one & !two & !four,
            knight: two & !one & !four,
            bishop: one & two,
            rook: four & !one & !two,
            queen: one & four,
            king: two & four,
        };
        let by_color = ByColor { black, white: (one | two | four) & !black };
        Board::try_from_bitboards(by_role, by_color).expect("a sample holds a valid board")
    }

    /// Returns the board's bit planes, with ranks and colours flipped if Black is to move.
    pub fn get_oriented_planes(&self) -> [u64; 4] {
        if self.side_to_move.is_white() { self.planes } else { self.to_flipped().planes }
    }

    /// The whole position.
    pub fn to_position(&self) -> Position {
        let [first, last] = self.castling.map(u64::from);
        let setup = Setup {
            board: self.to_board(),
            turn: self.side_to_move,
            castling_rights: Bitboard(first | last << 56),
            ep_square: self.en_passant,
            halfmoves: self.halfmoves.into(),
            fullmoves: NonZeroU32::new(self.fullmoves.into()).unwrap_or(NonZeroU32::MIN),
            ..Setup::empty()
        };
        Position::from_setup(setup, CastlingMode::Chess960)
            .expect("a sample holds a valid position")
    }

    /// Returns the sample with the ranks flipped and the colours exchanged.
    pub fn to_flipped(self) -> Self {
        let [one, two, four, black] = self.planes.map(u64::swap_bytes);
        Self {
            planes: [one, two, four, (one | two | four) & !black],
            castling: [self.castling[1], self.castling[0]],
            en_passant: self.en_passant.map(Square::flip_vertical),
            side_to_move: !self.side_to_move,
            best: self.best.to_flipped(),
            ..self
        }
    }
}

const _: () = assert!(size_of::<Sample>() == 48);

#[cfg(test)]
mod tests {
    use super::*;
    use crate::game::testing::generate_random_positions;

    #[test]
    fn packing_keeps_the_position_and_flipping_mirrors_it() {
        for position in generate_random_positions(8, 3000) {
            let best = position.list_legal_moves().last().copied();
            let sample = Sample::new(&position, 0.5, best);
            assert_eq!(sample.to_position().to_setup(), position.to_setup());
            let flipped = sample.to_flipped();
            assert_eq!(flipped.to_position().to_setup(), position.to_setup().into_mirrored());
            assert_eq!(
                flipped.to_position().unpack_legal_move(flipped.best),
                best.map(Move::to_mirrored)
            );
        }
    }
}
