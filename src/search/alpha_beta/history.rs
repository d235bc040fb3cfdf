//! The history heuristic: butterfly, continuation and capture history.

use shakmaty::{Bitboard, Color, Move, Square};

use super::depth::Depth;
use super::parameters::*;
use crate::game::MoveKind;

/// The largest magnitude of a history score.
pub const MAX_HISTORY: i32 = 16_384;

const BUTTERFLY_LENGTH: usize = 2 * 128 * 128;
/// Pieces times squares.
const PIECE_SQUARE_COUNT: usize = 12 * 64;

/// A move's piece, its destination square and whether it captures, as an index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PieceTo(u16);

impl PieceTo {
    pub const COUNT: usize = 2 * PIECE_SQUARE_COUNT + 1;
    /// A null move, or a move before the root.
    pub const NONE: Self = Self(Self::COUNT as u16 - 1);

    #[inline(always)]
    pub fn new(side_to_move: Color, mv: Move) -> Self {
        let piece = side_to_move.fold_wb(0, 6) + mv.role() as u16 - 1;
        Self((12 * u16::from(mv.is_capture()) + piece) * 64 + mv.to() as u16)
    }

    #[inline(always)]
    pub fn has_destination(self, square: Square) -> bool {
        self != Self::NONE && self.0 % 64 == square as u16
    }

    #[inline(always)]
    pub fn get_index(self) -> usize {
        self.0.into()
    }
}

/// The properties of a node that index the quiet histories.
#[derive(Clone, Copy)]
pub struct HistoryContext {
    pub side_to_move: Color,
    /// The squares that the opponent attacks.
    pub attacked: Bitboard,
    /// The moves one, two and four plies ago.
    pub earlier: [PieceTo; 3],
}

impl HistoryContext {
    #[inline(always)]
    fn get_butterfly_index(&self, mv: Move) -> usize {
        let get_index =
            |square: Square| 2 * square as usize + usize::from(self.attacked.contains(square));
        (self.side_to_move as usize * 128 + get_index(mv.from().unwrap_or(mv.to()))) * 128
            + get_index(mv.to())
    }
}

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct MoveHistory {
    /// `[side to move, origin, origin attacked, destination, destination attacked]`
    butterfly: [i16; BUTTERFLY_LENGTH],
    /// `[earlier move][move]`
    continuation: [[i16; PIECE_SQUARE_COUNT]; PieceTo::COUNT],
    /// `[move][captured role]`
    capture: [[i16; 6]; PieceTo::COUNT],
}

/// Returns the history bonus for a beta cutoff at `depth`.
#[inline(always)]
pub fn get_history_bonus(depth: Depth) -> i32 {
    (history_bonus_slope() * depth.get_plies() - history_bonus_offset())
        .clamp(0, history_max_bonus())
}

/// Returns the history malus for a move that failed low before a beta cutoff at `depth`.
#[inline(always)]
pub fn get_history_malus(depth: Depth) -> i32 {
    (history_malus_slope() * depth.get_plies() - history_malus_offset())
        .clamp(0, history_max_malus())
}

/// History gravity: adds `bonus`, scaled down as `score` approaches `MAX_HISTORY`.
#[inline(always)]
pub fn apply_gravity(score: &mut i16, bonus: i32) {
    let bonus = bonus.clamp(-MAX_HISTORY, MAX_HISTORY);
    *score += (bonus - i32::from(*score) * bonus.abs() / MAX_HISTORY) as i16;
}

#[inline(always)]
fn get_victim_index(mv: Move) -> usize {
    mv.capture().map_or(0, |role| role as usize)
}

/// The table rows that score one node's quiet moves.
pub struct QuietScores<'a> {
    context: HistoryContext,
    butterfly: &'a [i16; BUTTERFLY_LENGTH],
    continuations: [&'a [i16; PIECE_SQUARE_COUNT]; 3],
}

impl QuietScores<'_> {
    #[inline(always)]
    pub fn get_score(&self, mv: Move) -> i32 {
        let piece_to = PieceTo::new(self.context.side_to_move, mv).get_index();
        let [one_ply_score, two_ply_score, four_ply_score] =
            self.continuations.map(|row| i32::from(row[piece_to]));
        let butterfly_score = self.butterfly[self.context.get_butterfly_index(mv)];
        (butterfly_weight() * i32::from(butterfly_score)
            + one_ply_weight() * one_ply_score
            + two_ply_weight() * two_ply_score
            + four_ply_weight() * four_ply_score)
            >> 6
    }
}

impl MoveHistory {
    #[inline(always)]
    pub fn get_quiet_scores(&self, context: &HistoryContext) -> QuietScores<'_> {
        let continuations = context.earlier.map(|earlier| &self.continuation[earlier.get_index()]);
        QuietScores { context: *context, butterfly: &self.butterfly, continuations }
    }

    #[inline(always)]
    pub fn get_capture_score(&self, side_to_move: Color, mv: Move) -> i32 {
        self.capture[PieceTo::new(side_to_move, mv).get_index()][get_victim_index(mv)].into()
    }

    #[inline(always)]
    pub fn update_butterfly_history(&mut self, context: &HistoryContext, mv: Move, bonus: i32) {
        apply_gravity(&mut self.butterfly[context.get_butterfly_index(mv)], bonus);
    }

    #[inline(always)]
    pub fn update_continuation_history(&mut self, context: &HistoryContext, mv: Move, bonus: i32) {
        let bonus = bonus * continuation_bonus_percent() / 100;
        let piece_to = PieceTo::new(context.side_to_move, mv).get_index();
        for earlier in context.earlier.into_iter().filter(|&earlier| earlier != PieceTo::NONE) {
            apply_gravity(&mut self.continuation[earlier.get_index()][piece_to], bonus);
        }
    }

    #[inline(always)]
    pub fn update_move_history(&mut self, context: &HistoryContext, mv: Move, bonus: i32) {
        if MoveKind::from_move(mv) == MoveKind::Quiet {
            self.update_butterfly_history(context, mv, bonus);
            self.update_continuation_history(context, mv, bonus);
        } else {
            let scores = &mut self.capture[PieceTo::new(context.side_to_move, mv).get_index()];
            apply_gravity(&mut scores[get_victim_index(mv)], bonus * capture_bonus_percent() / 100);
        }
    }
}
