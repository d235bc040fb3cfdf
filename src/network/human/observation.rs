//! What FlyNet and the shallow searches report about a position.

use bytemuck::{Pod, Zeroable};
use shakmaty::Move;

use crate::game::Position;

/// The plies that are searched after each move. At 0 it is quiescence search.
pub const REPLY_DEPTHS: [i32; 3] = [0, 2, 4];

/// The results for one legal move.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct MoveObservation {
    /// The negated natural logarithm of FlyNet's probability, in thousandths.
    pub surprisal: i16,
    /// The mover's score at each of [`REPLY_DEPTHS`]. Far below the best, it is an upper bound.
    pub scores: [i16; REPLY_DEPTHS.len()],
}

/// The inputs from which the features are computed.
#[derive(Clone, Copy, Debug)]
pub struct Observation<'a> {
    /// A position with a legal move.
    pub position: &'a Position,
    /// The opponent's last move, and the side to move's move before that, where they are known.
    pub earlier_moves: [Option<Move>; 2],
    /// The results, in the order of [`Position::list_legal_moves`].
    pub moves: &'a [MoveObservation],
    /// The side to move's rating.
    pub rating: usize,
}
