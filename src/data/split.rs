//! Assigning related samples to one group, so that validation holds out whole groups.

use anyhow::Result;
use shakmaty::Board;

use super::Sample;

/// A chain of at most this many binpack entries is not a game.
const MAX_NON_GAME_LENGTH: usize = 3;
pub const MAX_GROUP_LENGTH: usize = 400;
/// The `split_key` of a game that is never held out.
const TRAINING_GAME_KEY: u16 = u16::MAX - 1;

/// Returns whether two consecutive positions of a file probably come from one game or search.
pub fn are_related(left: &Board, right: &Board) -> bool {
    let changed = (left.white() ^ right.white()) | (left.black() ^ right.black());
    changed.count() <= (left.occupied().count() / 2).clamp(4, 12)
}

/// The low bit of a `split_key` is 0 for a game, and 1 for any other group.
pub fn is_from_game(sample: &Sample) -> bool {
    sample.split_key.is_multiple_of(2)
}

/// Returns a hash of the pawn structure, which related positions usually share, or `None` if there
/// are too few pawns for it to be distinctive.
pub fn hash_pawn_structure(board: &Board) -> Option<u64> {
    let mixed = (board.pawns() & board.white()).0.wrapping_mul(0x9e37_79b9_7f4a_7c15)
        ^ (board.pawns() & board.black()).0;
    (board.pawns().count() >= 4).then(|| (mixed ^ mixed >> 32).wrapping_mul(0xbf58_476d_1ce4_e5b9))
}

/// Sets the `split_key` of each sample, and passes it on.
pub struct SplitKeyAssigner<'a> {
    visit: &'a mut dyn FnMut(Sample) -> Result<()>,
    /// The samples of the current group, which wait for its key.
    group: Vec<Sample>,
}

impl<'a> SplitKeyAssigner<'a> {
    pub fn new(visit: &'a mut dyn FnMut(Sample) -> Result<()>) -> Self {
        Self { visit, group: Vec::new() }
    }

    /// Adds a sample that is not part of a recorded game. Consecutive related samples form a group.
    pub fn add_sample(&mut self, sample: Sample) -> Result<()> {
        if self.group.len() == MAX_GROUP_LENGTH
            || self
                .group
                .last()
                .is_some_and(|last| !are_related(&last.to_board(), &sample.to_board()))
        {
            self.flush_group()?;
        }
        self.group.push(sample);
        Ok(())
    }

    /// Passes on the current group. Its key comes from its middle, since many games start alike.
    pub fn flush_group(&mut self) -> Result<()> {
        let Some(middle) = self.group.get(self.group.len() / 2) else { return Ok(()) };
        let key = hash_pawn_structure(&middle.to_board())
            .map_or(middle.split_key, |hash| (hash >> 48) as u16)
            | 1;
        self.group.drain(..).try_for_each(|sample| (self.visit)(sample.with_split_key(key)))
    }

    /// Adds a chain of consecutive plies. One that may continue elsewhere is never held out.
    pub fn add_chain(&mut self, chain: &[Sample], is_complete: bool) -> Result<()> {
        if chain.len() <= MAX_NON_GAME_LENGTH {
            return chain.iter().try_for_each(|&sample| self.add_sample(sample));
        }
        self.flush_group()?;
        let hash =
            chain[chain.len() - 1].split_key ^ chain[chain.len() / 3].split_key.rotate_left(8);
        let key = if is_complete { hash & !1 } else { TRAINING_GAME_KEY };
        chain.iter().try_for_each(|sample| (self.visit)(sample.with_split_key(key)))
    }
}
