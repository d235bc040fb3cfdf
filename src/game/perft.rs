//! Move counting, the standard check of a move generator.

use shakmaty::Move;

use super::{MoveKind, Position};

/// The largest depth. Deeper counts could overflow the stack in a position with few moves.
pub const MAX_PERFT_DEPTH: u8 = 32;

/// Returns the number of move sequences of length `depth`, or `None` once `is_cancelled` returns
/// true.
pub fn count_leaf_nodes(
    position: &Position,
    depth: u8,
    is_cancelled: &impl Fn() -> bool,
) -> Option<u64> {
    match depth {
        0 => Some(1),
        1 => {
            let mut count = 0;
            position.generate_moves(MoveKind::Noisy, |_| count += 1);
            position.generate_moves(MoveKind::Quiet, |_| count += 1);
            Some(count)
        }
        _ if is_cancelled() => None,
        _ => {
            let moves = position.list_legal_moves();
            moves
                .iter()
                .map(|&mv| count_leaf_nodes(&position.with_move(mv), depth - 1, is_cancelled))
                .sum()
        }
    }
}

/// [`count_leaf_nodes`] split by first move. `depth` counts that move, so it is at least 1.
pub fn count_leaf_nodes_by_move(
    position: &Position,
    depth: u8,
    is_cancelled: &impl Fn() -> bool,
) -> Option<Vec<(Move, u64)>> {
    let count = |mv| {
        Some((
            mv,
            count_leaf_nodes(&position.with_move(mv), depth.saturating_sub(1), is_cancelled)?,
        ))
    };
    position.list_legal_moves().into_iter().map(count).collect()
}
