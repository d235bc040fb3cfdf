//! Material that cannot win, and fortresses.

use shakmaty::{Bitboard, Board, Color, File, Rank, Square, attacks};

use crate::game::Position;

/// Divides the evaluation in a drawn ending. The remainder still guides the choice of a move.
const DRAW_DIVISOR: i32 = 32;
/// Files c to f.
const CENTRAL_FILES: Bitboard = Bitboard(0x3c3c_3c3c_3c3c_3c3c);

/// Returns [`DRAW_DIVISOR`] if `leader`, whom the evaluation favours, cannot force a win, or else
/// 1.
#[inline(always)]
pub fn get_draw_divisor(position: &Position, leader: Color) -> i32 {
    let board = position.get_board();
    let pieces = board.by_color(leader) & !board.kings();
    let is_drawn = if (pieces & board.rooks_and_queens()).any() {
        !pieces.more_than_one()
            && pieces.is_subset(board.queens())
            && has_rook_fortress(board, !leader)
    } else if (pieces & board.pawns()).is_empty() {
        // Two knights can win against a pawn, whose moves prevent stalemate.
        !pieces.more_than_one()
            || pieces.count() == 2 && pieces.is_subset(board.knights()) && board.pawns().is_empty()
    } else {
        (pieces & (board.knights() | board.pawns() & CENTRAL_FILES)).is_empty()
            && [(File::A, File::B), (File::H, File::G)].into_iter().any(
                |(rook_file, knight_file)| {
                    has_wrong_bishop(board, leader, rook_file)
                        || has_blocked_knight_pawn(board, leader, rook_file, knight_file)
                },
            )
    };
    if is_drawn { DRAW_DIVISOR } else { 1 }
}

/// Returns the squares that a bishop on `square` never reaches.
fn get_opposite_squares(square: Square) -> Bitboard {
    if square.is_dark() { Bitboard::LIGHT_SQUARES } else { Bitboard::DARK_SQUARES }
}

/// Rook pawns, with bishops that do not control the corner that the defending king holds.
fn has_wrong_bishop(board: &Board, leader: Color, rook_file: File) -> bool {
    let corner = Square::from_coords(rook_file, leader.other().backrank());
    let allowed =
        board.pawns() & Bitboard::from(rook_file) | board.bishops() & get_opposite_squares(corner);
    board.by_color(leader).is_subset(allowed | board.kings())
        && board.king_of(!leader).is_some_and(|king| king.distance(corner) <= 1)
}

/// A knight pawn that is blocked by an unmoved pawn, which the defending king stays near
/// and no bishop can attack. A rook pawn must be blocked too.
fn has_blocked_knight_pawn(
    board: &Board,
    leader: Color,
    rook_file: File,
    knight_file: File,
) -> bool {
    let get_square = |file, rank| Square::from_coords(file, leader.relative_rank(rank));
    let (blocker, defending_pawns) =
        (get_square(knight_file, Rank::Seventh), board.by_piece(leader.other().pawn()));
    let mut allowed = board.kings()
        | board.bishops() & get_opposite_squares(blocker)
        | board.pawns() & Bitboard::from(knight_file);
    if defending_pawns.contains(get_square(rook_file, Rank::Sixth)) {
        allowed |= board.pawns() & get_square(rook_file, Rank::Fifth);
    }
    board.by_color(leader).is_subset(allowed)
        && defending_pawns.contains(blocker)
        && board.by_piece(leader.pawn()).contains(get_square(knight_file, Rank::Sixth))
        && board.king_of(!leader).is_some_and(|king| {
            king.distance(blocker) <= 2 && leader.relative_rank(king.rank()) >= Rank::Seventh
        })
}

/// Against a lone queen: an unmoved pawn, other than a rook pawn, that protects a rook and has its
/// king beside or behind it, while the rook keeps the other king out.
fn has_rook_fortress(board: &Board, defender: Color) -> bool {
    let get_rank = |side| board.king_of(side).map(|king| defender.relative_rank(king.rank()));
    let king_zone = board.king_of(defender).map_or_default(attacks::king_attacks);
    let rook_files = Bitboard::from(File::A) | Bitboard::from(File::H);
    let pawns = board.by_piece(defender.pawn())
        & defender.relative_rank(Rank::Second)
        & king_zone
        & !rook_files;
    get_rank(defender) <= Some(Rank::Second)
        && get_rank(!defender) >= Some(Rank::Fourth)
        && pawns.into_iter().any(|pawn| {
            (attacks::pawn_attacks(defender, pawn) & board.by_piece(defender.rook())).any()
        })
}

#[cfg(test)]
mod tests {
    use shakmaty::CastlingMode;

    use super::*;
    use crate::formats::{Castling, parse_fen};

    #[test]
    fn draw_rules_hold_only_with_every_condition_and_in_every_reflection() {
        for (fen, is_drawn) in [
            ("8/7k/B7/7P/8/8/3K4/8 w", true),
            ("8/7k/1B6/7P/8/8/3K4/8 w", false),
            ("8/8/B3k3/7P/8/8/3K4/8 w", false),
            ("8/7k/B7/6PP/8/8/3K4/8 w", false),
            ("5k2/1K4p1/6Pp/7P/6B1/8/8/8 w", true),
            ("5k2/1K4p1/6P1/7P/6B1/8/8/8 w", false),
            ("5k2/1K4p1/6Pp/7P/5B2/8/8/8 w", false),
            ("3k4/1K4p1/6Pp/7P/6B1/8/8/8 w", false),
            ("6k1/6p1/5r2/8/8/3Q4/4K3/8 w", true),
            ("6k1/4K1p1/5r2/8/8/3Q4/8/8 w", false),
            ("6k1/7p/6r1/8/8/3Q4/4K3/8 w", false),
            ("6k1/6p1/4r3/8/8/3Q4/3K4/8 w", false),
            ("6k1/6p1/5r2/8/8/3Q4/P3K3/8 w", false),
        ] {
            let mut setup = parse_fen(fen, Castling::Detect).unwrap().to_setup();
            for reflection in 0..4 {
                let position = Position::from_setup(setup.clone(), CastlingMode::Standard).unwrap();
                assert_eq!(
                    get_draw_divisor(&position, setup.turn) > 1,
                    is_drawn,
                    "{}",
                    position.to_fen()
                );
                if reflection % 2 == 0 { setup.mirror() } else { setup.board.flip_horizontal() }
            }
        }
    }
}
