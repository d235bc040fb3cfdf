//! The pieces that a move removes and adds, for incremental updates.

use shakmaty::{Board, CastlingSide, Color, Move, Piece, Role, Square};

/// A piece on a square.
pub type PieceSquare = (Piece, Square);

/// The difference between the boards before and after one move.
#[derive(Clone, Copy, Debug)]
pub struct BoardDelta {
    /// The moving piece on its origin square.
    pub removed: PieceSquare,
    /// The moving or promoted piece on its destination square.
    pub added: PieceSquare,
    /// The captured piece, or the castling rook on its origin square.
    pub also_removed: Option<PieceSquare>,
    /// The castling rook on its destination square.
    pub also_added: Option<PieceSquare>,
}

impl BoardDelta {
    /// Returns the delta when `side_to_move` plays `mv`.
    #[inline(always)]
    pub fn new(side_to_move: Color, mv: Move) -> Self {
        match mv {
            Move::Normal { role, from, capture, to, promotion } => Self {
                removed: (role.of(side_to_move), from),
                added: (promotion.unwrap_or(role).of(side_to_move), to),
                also_removed: capture.map(|victim| (victim.of(!side_to_move), to)),
                also_added: None,
            },
            Move::EnPassant { from, to } => Self {
                removed: (side_to_move.pawn(), from),
                added: (side_to_move.pawn(), to),
                also_removed: Some((
                    (!side_to_move).pawn(),
                    Square::from_coords(to.file(), from.rank()),
                )),
                also_added: None,
            },
            Move::Castle { king, rook } => {
                let side = CastlingSide::from_queen_side(rook < king);
                Self {
                    removed: (side_to_move.king(), king),
                    added: (side_to_move.king(), side.king_to(side_to_move)),
                    also_removed: Some((side_to_move.rook(), rook)),
                    also_added: Some((side_to_move.rook(), side.rook_to(side_to_move))),
                }
            }
            Move::Put { .. } => unreachable!("chess has no drops"),
        }
    }

    /// Visits each removed piece with -1 and each added piece with 1.
    #[inline(always)]
    pub fn for_each_change(&self, mut visit: impl FnMut(PieceSquare, i8)) {
        visit(self.removed, -1);
        visit(self.added, 1);
        if let Some(piece_square) = self.also_removed {
            visit(piece_square, -1);
        }
        if let Some(piece_square) = self.also_added {
            visit(piece_square, 1);
        }
    }
}

/// Visits every piece. Iterating by role avoids `Board::iter`'s lookup of each square's role.
#[inline(always)]
pub fn for_each_piece(board: &Board, mut visit: impl FnMut(PieceSquare)) {
    for role in Role::ALL {
        for square in board.by_role(role) {
            visit((role.of(Color::from_white(board.white().contains(square))), square));
        }
    }
}
