//! The rules of chess: positions, legal moves, static exchange evaluation and games.

mod board_delta;
mod history;
mod moves;
mod note;
mod perft;
mod position;
mod static_exchange;
mod threats;

pub use board_delta::{BoardDelta, PieceSquare, for_each_piece};
pub use history::{Game, iter_repetition_distances};
pub use moves::{MoveKind, PackedMove};
pub use note::Note;
pub use perft::{MAX_PERFT_DEPTH, count_leaf_nodes, count_leaf_nodes_by_move};
pub use position::{Position, ZobristKeys};
pub use static_exchange::{get_material_gain, get_piece_value};
pub use threats::{CheckSquares, Threats};

#[cfg(test)]
pub(crate) mod testing;
