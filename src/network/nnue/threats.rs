//! The attack sets behind the threat features, computed without branches by Kogge-Stone fills.

use shakmaty::{Bitboard, Board};

const FILE_A: u64 = 0x0101_0101_0101_0101;
const NOT_FILE_A: u64 = !FILE_A;
const NOT_FILE_H: u64 = !(FILE_A << 7);
const NOT_FILES_AB: u64 = NOT_FILE_A & !(FILE_A << 1);
const NOT_FILES_GH: u64 = NOT_FILE_H & !(FILE_A << 6);

/// For each attacker, `role + 6 * is_black`, returns the pieces other than kings that it attacks or
/// defends. Pins and en passant are ignored. Each loop over four sets compiles to vector code.
#[inline(always)]
pub fn compute_threats(board: &Board) -> [u64; 12] {
    let (white, black, empty) = (board.white().0, board.black().0, !board.occupied().0);
    let victims = (board.occupied() & !board.kings()).0;
    let split_by_color = |Bitboard(first): Bitboard, Bitboard(second): Bitboard| {
        [first & white, first & black, second & white, second & black]
    };
    let mut diagonal = split_by_color(board.bishops(), board.queens());
    for pieces in &mut diagonal {
        *pieces = victims
            & (compute_ray_attacks::<9>(*pieces, empty, NOT_FILE_A)
                | compute_ray_attacks::<7>(*pieces, empty, NOT_FILE_H)
                | compute_ray_attacks::<-7>(*pieces, empty, NOT_FILE_A)
                | compute_ray_attacks::<-9>(*pieces, empty, NOT_FILE_H));
    }
    let mut orthogonal = split_by_color(board.rooks(), board.queens());
    for pieces in &mut orthogonal {
        *pieces = victims
            & (compute_ray_attacks::<1>(*pieces, empty, NOT_FILE_A)
                | compute_ray_attacks::<-1>(*pieces, empty, NOT_FILE_H)
                | compute_ray_attacks::<8>(*pieces, empty, !0)
                | compute_ray_attacks::<-8>(*pieces, empty, !0));
    }
    let mut threats = [0; 12];
    for (color, pieces) in [white, black].into_iter().enumerate() {
        let beside_pawns = shift_sideways(board.pawns().0 & pieces);
        let pawn_attacks = if color == 0 { beside_pawns << 8 } else { beside_pawns >> 8 };
        threats[6 * color..][..6].copy_from_slice(&[
            victims & pawn_attacks,
            victims & get_knight_attacks(board.knights().0 & pieces),
            diagonal[color],
            orthogonal[color],
            diagonal[2 + color] | orthogonal[2 + color],
            victims & get_king_attacks(board.kings().0 & pieces),
        ]);
    }
    threats
}

/// Returns the attacks of `pieces` in direction `STEP`. `mask` excludes squares reached by
/// wrapping.
#[inline(always)]
fn compute_ray_attacks<const STEP: i32>(mut pieces: u64, empty: u64, mask: u64) -> u64 {
    let shift = |set: u64, steps: i32| match STEP {
        1.. => set << (STEP * steps),
        _ => set >> (-STEP * steps),
    };
    let mut passable = empty & mask;
    for steps in [1, 2, 4] {
        pieces |= passable & shift(pieces, steps);
        passable &= shift(passable, steps);
    }
    shift(pieces, 1) & mask
}

#[inline(always)]
fn shift_sideways(pieces: u64) -> u64 {
    (pieces & NOT_FILE_A) >> 1 | (pieces & NOT_FILE_H) << 1
}

#[inline(always)]
fn get_knight_attacks(knights: u64) -> u64 {
    let one_file = shift_sideways(knights);
    let two_files = (knights & NOT_FILES_AB) >> 2 | (knights & NOT_FILES_GH) << 2;
    one_file << 16 | one_file >> 16 | two_files << 8 | two_files >> 8
}

#[inline(always)]
fn get_king_attacks(king: u64) -> u64 {
    let beside = shift_sideways(king);
    beside | (beside | king) << 8 | (beside | king) >> 8
}
