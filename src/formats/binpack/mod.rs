//! Stockfish's binpack format, through sfbinpack and its own board types.

mod reader;
mod writer;

pub use reader::{Entry, is_decoding, list_chunk_offsets, read_chunk};
use sfbinpack::chess::castling_rights::CastlingRights;
use sfbinpack::chess::color::Color as PackColor;
use sfbinpack::chess::piecetype::PieceType;
use shakmaty::{Color, Role, Square};
pub use writer::{BinpackWriter, LabelledPosition, check_storable};

/// The score that public binpacks give to positions which are there only to keep a chain whole.
pub const UNLABELLED: i16 = 32002;

const RIGHTS: [(CastlingRights, Square); 4] = [
    (CastlingRights::WHITE_KING_SIDE, Square::H1),
    (CastlingRights::WHITE_QUEEN_SIDE, Square::A1),
    (CastlingRights::BLACK_KING_SIDE, Square::H8),
    (CastlingRights::BLACK_QUEEN_SIDE, Square::A8),
];

fn to_pack_color(color: Color) -> PackColor {
    color.fold_wb(PackColor::White, PackColor::Black)
}

fn to_piece_type(role: Role) -> PieceType {
    PieceType::from_ordinal(role as u8 - 1)
}
