//! FlyNet's 851 inputs. The board is never flipped for Black.

use std::num::NonZeroU32;

use arrayvec::ArrayVec;
use shakmaty::{CastlingSide, Color, File, Piece, Position as _, Role, Setup, Square};

use crate::backend::ScaledRow;
use crate::game::{Position, for_each_piece};

/// The number of inputs.
pub const FEATURE_COUNT: usize = 851;

const TURN: usize = 768;
const CASTLING: usize = 769;
const EN_PASSANT: usize = 773;
const HALFMOVES: usize = 837;
const FULLMOVES: usize = 838;
const PIECE_COUNTS: usize = 839;

const HALFMOVES_CAP: u32 = 100;
const FULLMOVES_CAP: u32 = 200;
const PIECE_COUNT_CAP: u32 = 8;

const RIGHTS: [(Color, CastlingSide); 4] = [
    (Color::White, CastlingSide::KingSide),
    (Color::White, CastlingSide::QueenSide),
    (Color::Black, CastlingSide::KingSide),
    (Color::Black, CastlingSide::QueenSide),
];

/// The non-zero inputs of a position: at most a full board and twenty others.
pub type Features = ArrayVec<ScaledRow, 84>;

fn get_plane_index(piece: Piece) -> usize {
    piece.role as usize - 1 + piece.color.fold_wb(0, 6)
}

fn iter_pieces() -> impl Iterator<Item = Piece> {
    Color::ALL.into_iter().flat_map(|color| Role::ALL.map(|role| role.of(color)))
}

/// The inputs for a position.
pub fn compute_features(position: &Position) -> Features {
    let mut features = Features::new();
    let mut set = |index: usize, scale: f32| {
        if scale != 0.0 {
            features.push(ScaledRow { row: index as u32, scale });
        }
    };
    let share = |count: u32, cap: u32| count.min(cap) as f32 / cap as f32;
    for_each_piece(position.get_board(), |(piece, square)| {
        set(64 * get_plane_index(piece) + square as usize, 1.0)
    });
    set(TURN, position.get_side_to_move().fold_wb(1.0, -1.0));
    for (index, (color, side)) in RIGHTS.into_iter().enumerate() {
        set(CASTLING + index, position.as_chess().castles().has(color, side).into());
    }
    if let Some(target) = position.get_en_passant_field() {
        set(EN_PASSANT + target as usize, 1.0);
    }
    set(HALFMOVES, share(position.get_halfmove_clock(), HALFMOVES_CAP));
    set(FULLMOVES, share(position.as_chess().fullmoves().get(), FULLMOVES_CAP));
    for piece in iter_pieces() {
        let count = position.get_board().by_piece(piece).count() as u32;
        set(PIECE_COUNTS + get_plane_index(piece), share(count, PIECE_COUNT_CAP));
    }
    features
}

/// Returns the inputs of `features` minus those of `base`, unless that list would be no shorter.
#[inline(always)]
pub(super) fn subtract_features(features: &Features, base: &Features) -> Option<Features> {
    let mut inputs = [0.0; FEATURE_COUNT];
    features.iter().for_each(|feature| inputs[feature.row as usize] += feature.scale);
    base.iter().for_each(|feature| inputs[feature.row as usize] -= feature.scale);
    let mut difference = Features::new();
    for &ScaledRow { row, .. } in features.iter().chain(base) {
        let scale = std::mem::take(&mut inputs[row as usize]);
        if scale != 0.0 {
            difference.try_push(ScaledRow { row, scale }).ok()?;
        }
    }
    (difference.len() < features.len()).then_some(difference)
}

/// Returns the square of a piece or en passant feature.
pub fn get_feature_square(feature: usize) -> Option<Square> {
    match feature {
        ..TURN => Some(Square::ALL[feature % 64]),
        EN_PASSANT..HALFMOVES => Some(Square::ALL[feature - EN_PASSANT]),
        _ => None,
    }
}

/// Decodes a dense input vector, as FlyNet's datasets store it, to a standard chess position.
pub fn decode_features(inputs: &[f32; FEATURE_COUNT]) -> Setup {
    let squares = |first: usize| {
        Square::ALL.into_iter().filter(move |&square| inputs[first + square as usize] != 0.0)
    };
    let count = |index: usize, cap: u32| (inputs[index] * cap as f32).round() as u32;
    let mut setup = Setup::empty();
    for piece in iter_pieces() {
        squares(64 * get_plane_index(piece))
            .for_each(|square| setup.board.set_piece_at(square, piece));
    }
    for (index, (color, side)) in RIGHTS.into_iter().enumerate() {
        let file = if side.is_king_side() { File::H } else { File::A };
        setup
            .castling_rights
            .set(Square::from_coords(file, color.backrank()), inputs[CASTLING + index] != 0.0);
    }
    setup.turn = Color::from_white(inputs[TURN] > 0.0);
    setup.ep_square = squares(EN_PASSANT).next();
    setup.halfmoves = count(HALFMOVES, HALFMOVES_CAP);
    setup.fullmoves = NonZeroU32::new(count(FULLMOVES, FULLMOVES_CAP)).unwrap_or(NonZeroU32::MIN);
    setup
}
