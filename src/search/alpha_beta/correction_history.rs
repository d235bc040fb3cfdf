//! Correction history: the mean difference between search results and the static eval, by pawn
//! structure, by sets of other pieces and by the last moves.

use std::iter::zip;

use super::depth::Depth;
use super::history::{MAX_HISTORY, PieceTo, apply_gravity};
use super::parameters::*;
use crate::backend::prefetch_cache_line;
use crate::game::Position;

const TABLE_COUNT: usize = 6;
const INDEX_BITS: u32 = 14;

/// A position's index in each table.
#[derive(Clone, Copy)]
pub struct CorrectionIndices([u16; TABLE_COUNT]);

impl CorrectionIndices {
    /// `earlier` holds the moves one, two and four plies ago.
    #[inline(always)]
    pub fn new(position: &Position, earlier: [PieceTo; 3]) -> Self {
        let (keys, board) = (position.get_keys(), position.get_board());
        // Fibonacci hashing.
        let mix = |key: u64| key.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let [last, second, fourth] = earlier.map(|mv| mv.get_index() as u64);
        let minors = board.knights() | board.bishops() | board.kings();
        let white_minors = mix((minors & board.white()).0);
        let keys = [
            keys.pawns,
            keys.pieces.white,
            keys.pieces.black,
            mix(white_minors.swap_bytes() ^ mix((minors & board.black()).0).rotate_left(32)),
            mix(last << 16 | second),
            mix(last << 16 | fourth),
        ];
        let side = position.get_side_to_move() as u16;
        Self(keys.map(|key| ((key >> (64 - INDEX_BITS)) as u16) << 1 | side))
    }
}

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub struct CorrectionHistory([[i16; 2 << INDEX_BITS]; TABLE_COUNT]);

#[inline(always)]
fn get_slot(index: u16) -> usize {
    usize::from(index) % (2 << INDEX_BITS)
}

impl CorrectionHistory {
    #[inline(always)]
    pub fn prefetch_entries(&self, CorrectionIndices(indices): CorrectionIndices) {
        zip(&self.0, indices)
            .for_each(|(table, index)| prefetch_cache_line(&table[get_slot(index)]));
    }

    /// Returns the centipawns to add to the static eval. Each table contributes at most its weight.
    #[inline(always)]
    pub fn get_correction(&self, CorrectionIndices(indices): CorrectionIndices) -> i32 {
        let weights = [
            correction_pawn_weight(),
            correction_piece_weight(),
            correction_piece_weight(),
            correction_minor_weight(),
            correction_two_ply_weight(),
            correction_four_ply_weight(),
        ];
        let get_term =
            |table: usize| weights[table] * i32::from(self.0[table][get_slot(indices[table])]);
        (0..TABLE_COUNT).map(get_term).sum::<i32>() / MAX_HISTORY
    }

    /// Records that a search of `depth` returned `error` centipawns above the corrected static
    /// eval.
    #[inline(always)]
    pub fn update_correction(
        &mut self,
        CorrectionIndices(indices): CorrectionIndices,
        error: i32,
        depth: Depth,
    ) {
        let bonus = (error * depth.get_plies() * correction_rate() / 16)
            .clamp(-correction_max_bonus(), correction_max_bonus());
        for (table, index) in zip(&mut self.0, indices) {
            apply_gravity(&mut table[get_slot(index)], bonus);
        }
    }
}
