//! The search stack's entry for one ply.

use shakmaty::Move;

use super::correction_history::CorrectionIndices;
use super::history::{HistoryContext, PieceTo};
use crate::game::{Game, PackedMove};
use crate::search::Score;

/// A move of the main search, with the indices of its histories.
#[derive(Clone, Copy)]
pub struct PlayedMove {
    pub context: HistoryContext,
    pub mv: Move,
    /// Its 1-based index in the move order.
    pub move_count: i32,
}

/// The search stack entry of one ply.
#[derive(Clone)]
pub struct StackFrame {
    /// The corrected static eval, or `None` in check.
    pub static_eval: Option<Score>,
    /// The move that led here.
    pub previous_move: PieceTo,
    /// That move, if the move loop of the main search made it.
    pub played_move: Option<PlayedMove>,
    pub correction_indices: CorrectionIndices,
    /// Whether the position is or was on a principal variation.
    pub tt_pv: bool,
    /// The plies by which that move's search was reduced.
    pub reduction: i32,
    /// Plies since the last null move, capture or pawn move, which bounds repetition detection.
    pub reversible_plies: usize,
    pub killer: PackedMove,
    /// Beta cutoffs among the nodes at this ply that share a grandparent.
    pub cutoffs: i32,
    /// The principal variation from this ply.
    pub line: Vec<Move>,
}

impl StackFrame {
    /// Creates the frame of the root of `game`.
    pub fn new(game: &Game) -> Self {
        Self {
            static_eval: None,
            previous_move: PieceTo::NONE,
            played_move: None,
            correction_indices: CorrectionIndices::new(game.get_position(), [PieceTo::NONE; 3]),
            tt_pv: true,
            reduction: 0,
            reversible_plies: game.get_earlier_keys().len(),
            killer: PackedMove::NONE,
            cutoffs: 0,
            line: Vec::new(),
        }
    }
}
