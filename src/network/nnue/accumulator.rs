//! Incremental updates of the feature transformer's output.
//!
//! An update applies the feature difference between two boards, so any earlier accumulator is a
//! valid base. The ply only predicts which one is closest.

use std::hint::select_unpredictable;
use std::mem::swap;

use shakmaty::{Board, Color};

use super::features::{EncodedBoard, FeatureList, Perspective};
use super::{Nnue, NnueOutput, get_stack_index};
use crate::backend::{Aligned, Backend, allocate_zeros, vectorized};

/// A refresh takes about as long as an update with this many changed squares.
const REFRESH_COST: usize = 4;

/// A board with White's and Black's accumulators.
struct Entry {
    board: EncodedBoard,
    perspectives: [Perspective; 2],
    accumulators: [Aligned<i16>; 2],
}

impl Entry {
    fn new(network: &Nnue) -> Self {
        let accumulators = [network.biases.clone(), network.biases.clone()];
        Self { board: EncodedBoard::EMPTY, perspectives: [Perspective::NONE; 2], accumulators }
    }

    /// Returns whether `side` has the same perspective in `other`, so that it needs no refresh.
    #[inline(always)]
    fn has_same_perspective(&self, other: &Self, side: usize) -> bool {
        self.perspectives[side].cache_index == other.perspectives[side].cache_index
    }

    /// Returns the cost of an update to `other`, in changed squares.
    #[inline(always)]
    fn estimate_distance(&self, other: &Self) -> usize {
        let refresh_count = usize::from(!self.has_same_perspective(other, 0))
            + usize::from(!self.has_same_perspective(other, 1));
        self.board.find_changed_squares(&other.board).count() + REFRESH_COST * refresh_count
    }
}

/// The board that last refreshed one perspective, with its accumulator (a Finny table entry).
struct RefreshEntry {
    board: EncodedBoard,
    accumulator: Aligned<i16>,
}

/// Evaluates boards with one network, and caches the accumulators last computed at each ply.
pub struct AccumulatorCache<'a> {
    network: &'a Nnue,
    /// Indexed by ply, and extended on demand. Boxes make the swap with `scratch` cheap.
    #[expect(clippy::vec_box)]
    entries: Vec<Box<Entry>>,
    /// The target of the next update.
    scratch: Box<Entry>,
    /// For each ply, the ply of the nearest evaluated ancestor.
    base_plies: Vec<usize>,
    refresh_entries: [Option<Box<RefreshEntry>>; Perspective::COUNT],
    /// The added features and the removed ones.
    changes: Box<[FeatureList; 2]>,
    layer_inputs: Aligned<i8>,
}

impl<'a> AccumulatorCache<'a> {
    /// Creates an empty cache at ply 0.
    pub fn new(network: &'a Nnue) -> Self {
        Self {
            network,
            entries: vec![Box::new(Entry::new(network))],
            scratch: Box::new(Entry::new(network)),
            base_plies: vec![0],
            refresh_entries: [const { None }; Perspective::COUNT],
            changes: Box::default(),
            layer_inputs: allocate_zeros(network.get_width()),
        }
    }

    /// Enters a child position.
    #[inline(always)]
    pub fn push_ply(&mut self) {
        self.base_plies.push(self.base_plies[self.base_plies.len() - 1]);
        if self.entries.len() < self.base_plies.len() {
            self.add_entry();
        }
    }

    #[cold]
    fn add_entry(&mut self) {
        self.entries.push(Box::new(Entry::new(self.network)));
    }

    /// Returns to the parent position.
    #[inline(always)]
    pub fn pop_ply(&mut self) {
        self.base_plies.pop();
    }

    /// Evaluates `board` for `side_to_move`.
    #[inline(never)]
    pub fn evaluate_board<B: Backend>(
        &mut self,
        backend: B,
        board: &Board,
        side_to_move: Color,
    ) -> NnueOutput {
        vectorized!(backend, self.update_and_propagate(backend, board, side_to_move))
    }

    #[inline(always)]
    fn update_and_propagate<B: Backend>(
        &mut self,
        backend: B,
        board: &Board,
        side_to_move: Color,
    ) -> NnueOutput {
        let (network, ply) = (self.network, self.base_plies.len() - 1);
        let feature_set = network.get_feature_set();
        self.scratch.board = EncodedBoard::new(backend, feature_set, board);
        self.scratch.perspectives = feature_set.get_perspectives(board);

        let base_ply = self.select_base(ply);
        let (base, target) = (&self.entries[base_ply], &mut *self.scratch);
        list_changes(network, &base.board, target, &mut self.changes);
        let is_updatable =
            [base.has_same_perspective(target, 0), base.has_same_perspective(target, 1)];
        for side in (0..2).filter(|&side| is_updatable[side]) {
            let (source, sum) = (&base.accumulators[side], &mut target.accumulators[side]);
            network.apply_changes(backend, source, &self.changes, side, sum);
        }
        for side in (0..2).filter(|&side| !is_updatable[side]) {
            self.refresh_accumulator(backend, side);
        }
        swap(&mut self.entries[ply], &mut self.scratch);
        self.base_plies[ply] = ply;

        let Entry { board: encoded, accumulators, .. } = &*self.entries[ply];
        let side = usize::from(side_to_move.is_black());
        let accumulators = [&accumulators[side][..], &accumulators[1 - side][..]];
        let stack = &network.stacks[get_stack_index(board)];
        let output = stack.run_forward(backend, accumulators, &mut self.layer_inputs).output;
        network.convert_output(output, (board, encoded), side_to_move, &mut self.changes[0])
    }

    /// Returns the ply of the entry that is closer to `self.scratch`: its nearest evaluated
    /// ancestor's, or that of the last position evaluated at `ply`.
    #[inline(always)]
    fn select_base(&self, ply: usize) -> usize {
        let (ancestor, target) = (self.base_plies[ply], &*self.scratch);
        let is_sibling_closer = self.entries[ply].estimate_distance(target)
            < self.entries[ancestor].estimate_distance(target);
        select_unpredictable(is_sibling_closer, ply, ancestor)
    }

    /// Computes one accumulator of `self.scratch` from the last board with the same perspective.
    #[inline(always)]
    fn refresh_accumulator<B: Backend>(&mut self, backend: B, side: usize) {
        let (network, target) = (self.network, &mut *self.scratch);
        let cache_index = usize::from(target.perspectives[side].cache_index);
        let cached = self.refresh_entries[cache_index].get_or_insert_with(|| {
            Box::new(RefreshEntry {
                board: EncodedBoard::EMPTY,
                accumulator: network.biases.clone(),
            })
        });
        list_changes(network, &cached.board, target, &mut self.changes);
        let sum = &mut target.accumulators[side];
        network.apply_changes(backend, &cached.accumulator, &self.changes, side, sum);
        cached.accumulator.copy_from_slice(sum);
        cached.board = target.board.clone();
    }
}

#[inline(always)]
fn list_changes(
    network: &Nnue,
    base: &EncodedBoard,
    target: &Entry,
    changes: &mut [FeatureList; 2],
) {
    let ([added, removed], feature_set) = (changes, network.get_feature_set());
    target.board.list_features(base, feature_set, target.perspectives, added);
    base.list_features(&target.board, feature_set, target.perspectives, removed);
}
