//! The search stack: make and unmake, and what depends on the path from the root.

use shakmaty::{Bitboard, Move};

use super::correction_history::CorrectionIndices;
use super::evaluator::Evaluator;
use super::history::{HistoryContext, PieceTo};
use super::move_picker::QuietOrdering;
use super::search_thread::{SearchThread, Stopped};
use crate::game::{Position, iter_repetition_distances};
use crate::search::Ply;

impl<E: Evaluator> SearchThread<'_, E> {
    /// Plays a move at `ply`, and returns the position after it.
    #[inline(always)]
    pub fn make_move(
        &mut self,
        position: &Position,
        ply: Ply,
        mv: Move,
    ) -> Result<Position, Stopped> {
        self.count_node()?;
        self.prefetch_entry_after(position, mv);
        let after = position.with_move(mv);
        self.evaluator.push_move(mv, &after);
        let reversible_plies =
            if mv.is_zeroing() { 0 } else { self.frames[ply].reversible_plies + 1 };
        self.initialize_frame(
            &after,
            ply + 1,
            PieceTo::new(position.get_side_to_move(), mv),
            reversible_plies,
        );

        Ok(after)
    }

    #[inline(always)]
    pub fn unmake_move(&mut self) {
        self.evaluator.pop_move();
        self.keys.pop();
    }

    /// Records a null move at `ply`, which gives the position `after`.
    #[inline(always)]
    pub fn make_null_move(&mut self, after: &Position, ply: Ply) {
        self.shared.table.prefetch_entry(self.get_tt_key(after));
        self.initialize_frame(after, ply + 1, PieceTo::NONE, 0);
    }

    pub fn unmake_null_move(&mut self) {
        self.keys.pop();
    }

    #[inline(always)]
    fn initialize_frame(
        &mut self,
        position: &Position,
        ply: Ply,
        previous_move: PieceTo,
        reversible_plies: usize,
    ) {
        self.keys.push(position.get_keys().zobrist_key);
        self.selective_depth = self.selective_depth.max(ply);
        let frame = &mut self.frames[ply];
        (frame.previous_move, frame.played_move, frame.reduction, frame.reversible_plies) =
            (previous_move, None, 0, reversible_plies);
        let indices = CorrectionIndices::new(position, self.get_earlier_moves(ply));
        self.histories.correction.prefetch_entries(indices);
        self.frames[ply].correction_indices = indices;
    }

    /// Returns whether the position at `ply` is drawn by rule. A twofold repetition after the root
    /// counts as a draw; one that reaches into the game must be threefold.
    #[inline(always)]
    pub fn is_drawn(&self, position: &Position, ply: Ply) -> bool {
        let mut earlier = iter_repetition_distances(&self.keys, self.frames[ply].reversible_plies);
        earlier.next().is_some_and(|back| back < ply || earlier.next().is_some())
            || position.is_drawn_without_history()
    }

    /// Returns whether the side to move at `ply` can repeat a position that follows the root.
    #[inline(always)]
    pub fn can_repeat_position(&self, position: &Position, ply: Ply) -> bool {
        let plies = self.frames[ply].reversible_plies.min(ply - 1);
        plies >= 3 && position.can_reach_earlier_key(&self.keys[self.keys.len() - 1 - plies..])
    }

    /// Sets the PV at `ply` to `mv` followed by the child's PV.
    pub fn update_pv(&mut self, ply: Ply, mv: Move) {
        if let [frame, next, ..] = &mut self.frames[ply..] {
            frame.line.clear();
            frame.line.push(mv);
            frame.line.extend_from_slice(&next.line);
        }
    }

    #[inline(always)]
    pub fn create_history_context(
        &self,
        position: &Position,
        ply: Ply,
        attacked: Bitboard,
    ) -> HistoryContext {
        HistoryContext {
            side_to_move: position.get_side_to_move(),
            attacked,
            earlier: self.get_earlier_moves(ply),
        }
    }

    #[inline(always)]
    fn get_earlier_moves(&self, ply: Ply) -> [PieceTo; 3] {
        // The root frame has `PieceTo::NONE`, which also serves for earlier plies.
        [0, 1, 3].map(|back| self.frames[ply.saturating_sub(back)].previous_move)
    }

    /// Threats and check squares are computed only if `uses_threats`, because captures do not need
    /// them.
    #[inline(always)]
    pub fn create_quiet_ordering(
        &self,
        position: &Position,
        ply: Ply,
        uses_threats: bool,
    ) -> QuietOrdering {
        let (threats, checks) = if uses_threats {
            (position.compute_threats(), position.compute_check_squares())
        } else {
            Default::default()
        };
        let context = self.create_history_context(position, ply, threats.all);
        QuietOrdering { context, threats, checks, killer: self.frames[ply].killer }
    }
}
