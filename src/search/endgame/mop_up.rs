//! The mop-up evaluation: it drives a bare king, or a king and rook against a queen, to a corner
//! until the search finds the win.

use shakmaty::{Bitboard, Board, Color, Square};

use crate::game::Position;
use crate::search::Score;

/// Exceeds every network's static eval, so that capturing the last piece raises the score.
const BARE_KING_BASE: i32 = 3000;
const QUEEN_AGAINST_ROOK_BASE: i32 = 1030;
/// The cap on the score of an `nnue`, which keeps it below every score against a bare king.
pub const MAX_STATIC_EVAL: i32 = BARE_KING_BASE - MAX_PENALTY;
const CORNER_DISTANCE_WEIGHT: i32 = 30;
const KING_DISTANCE_WEIGHT: i32 = 12;
const ROOK_DISTANCE_WEIGHT: i32 = 10;
const MAX_PENALTY: i32 = 7 * CORNER_DISTANCE_WEIGHT + 14 * KING_DISTANCE_WEIGHT;
/// The part of the progress that ends with the capture of the rook.
const ROOK_PHASE_PROGRESS: f32 = 0.2;

/// A won ending.
struct MopUp {
    winner: Color,
    has_bare_king: bool,
    /// The centipawns by which the position falls short of the winning one.
    penalty: i32,
}

/// Returns the score for the side to move in a mop-up, or a draw for at most two knights alone.
#[inline(always)]
pub fn evaluate_mop_up(position: &Position) -> Option<Score> {
    let board = position.get_board();
    let Some(MopUp { winner, has_bare_king, penalty }) = find_mop_up(board) else {
        let only_knights = board.occupied() == board.kings() | board.knights();
        return (only_knights && board.knights().count() <= 2).then_some(Score::DRAW);
    };
    let base = match has_bare_king {
        true => BARE_KING_BASE + position.get_material_balance().abs(),
        false => QUEEN_AGAINST_ROOK_BASE,
    };
    let score = Score::from_centipawns(base - penalty);
    Some(if position.get_side_to_move() == winner { score } else { -score })
}

/// Returns the winning side of a mop-up, and its progress from 0 to 1.
pub fn get_mop_up_progress(position: &Position) -> Option<(Color, f32)> {
    let MopUp { winner, has_bare_king, penalty } = find_mop_up(position.get_board())?;
    let (start, end) =
        if has_bare_king { (ROOK_PHASE_PROGRESS, 1.0) } else { (0.0, ROOK_PHASE_PROGRESS) };
    Some((winner, end - (end - start) * penalty as f32 / MAX_PENALTY as f32))
}

#[inline(always)]
fn find_mop_up(board: &Board) -> Option<MopUp> {
    let bare_side = Color::ALL.into_iter().find(|&side| !board.by_color(side).more_than_one());
    let (loser, penalty) = match bare_side {
        Some(loser) => (loser, get_bare_king_penalty(board, board.king_of(loser)?)?),
        None if board.occupied().count() == 4 && board.queens().any() => {
            let rook = board.rooks().first()?;
            let loser = board.color_at(rook)?;
            (loser, get_rook_defence_penalty(board.king_of(loser)?, rook))
        }
        None => return None,
    };
    let king_distance = get_manhattan_distance(board.kings().first()?, board.kings().last()?);
    let penalty = penalty + KING_DISTANCE_WEIGHT * king_distance;
    Some(MopUp { winner: !loser, has_bare_king: bare_side.is_some(), penalty })
}

fn get_manhattan_distance(from: Square, to: Square) -> i32 {
    (from.file().distance(to.file()) + from.rank().distance(to.rank())) as i32
}

/// Returns a penalty for the distance from `king` to a mating corner, or `None` if mate cannot be
/// forced.
fn get_bare_king_penalty(board: &Board, king: Square) -> Option<i32> {
    let (dark, light) = (
        (board.bishops() & Bitboard::DARK_SQUARES).any(),
        (board.bishops() & Bitboard::LIGHT_SQUARES).any(),
    );
    let corners = if board.rooks_and_queens().any() || dark && light {
        Bitboard::CORNERS
    } else if board.knights().any() && dark {
        Bitboard::CORNERS & Bitboard::DARK_SQUARES
    } else if board.knights().any() && light {
        Bitboard::CORNERS & Bitboard::LIGHT_SQUARES
    } else {
        return None;
    };
    let distances = corners.into_iter().map(|corner| get_manhattan_distance(king, corner));
    Some(CORNER_DISTANCE_WEIGHT * distances.min()?)
}

/// Returns a penalty for the distances from `king` to the nearer and the farther edge, and for a
/// `rook` that is close enough to its king to escape forks.
fn get_rook_defence_penalty(king: Square, rook: Square) -> i32 {
    let [file, rank] = [king.file() as i32, king.rank() as i32].map(|index| index.min(7 - index));
    CORNER_DISTANCE_WEIGHT * (2 * file.min(rank) + file.max(rank)) / 2
        + ROOK_DISTANCE_WEIGHT * (3 - king.distance(rook).min(3) as i32)
}
