//! The transposition table (TT), shared by all threads.
//!
//! A slot is two words: the data, and the key XOR the data. A torn write then matches no key, so no
//! lock is needed.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::depth::Depth;
use crate::backend::prefetch_cache_line;
use crate::game::PackedMove;
use crate::search::hash::get_slot_index;
use crate::search::{Bound, Ply, Score};

type Slot = [AtomicU64; 2];
/// One cache line.
type Bucket = [Slot; 4];

const GENERATIONS: u8 = 32;
/// In the replacement scheme, each generation of age costs this much depth.
const AGE_WEIGHT: i32 = 4;
/// A bound replaces a deeper entry for the same key if the depths differ by less than this.
const REPLACEMENT_DEPTH_MARGIN: i32 = 4;

/// The stored result of a position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TtEntry {
    pub best_move: PackedMove,
    pub score: Score,
    pub bound: Bound,
    pub depth: Depth,
    /// The raw static eval. It is meaningless in check.
    pub raw_static_eval: Score,
    /// Whether the position was ever on a principal variation.
    pub tt_pv: bool,
}

impl TtEntry {
    /// True for an exact score, a lower bound >= `threshold`, or an upper bound < `threshold`.
    #[inline(always)]
    pub fn bound_allows_cutoff(&self, threshold: Score) -> bool {
        self.bound != if self.score >= threshold { Bound::Upper } else { Bound::Lower }
    }
}

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct PackedEntry {
    best_move: u16,
    score: i16,
    raw_static_eval: i16,
    depth: u8,
    /// Five bits of generation, one of `tt_pv`, and two of the bound, which is 0 in an empty slot.
    flags: u8,
}

impl PackedEntry {
    fn get_generation(self) -> u8 {
        self.flags >> 3
    }
}

/// The table during one search.
#[derive(Clone, Copy)]
pub struct TranspositionTable<'a> {
    buckets: &'a [Bucket],
    generation: u8,
}

#[inline(always)]
fn read_slot([check, data]: &Slot) -> (u64, PackedEntry) {
    let data = data.load(Relaxed);
    (check.load(Relaxed) ^ data, bytemuck::cast(data))
}

#[inline(always)]
fn write_slot([check, data]: &Slot, key: u64, packed: PackedEntry) {
    let bits: u64 = bytemuck::cast(packed);
    check.store(key ^ bits, Relaxed);
    data.store(bits, Relaxed);
}

impl<'a> TranspositionTable<'a> {
    /// Creates a view of `memory` for the search with the given `generation`.
    pub fn new(memory: &'a mut [u8], generation: u8) -> Self {
        let words = AtomicU64::from_mut_slice(bytemuck::cast_slice_mut(memory));
        let buckets = words.as_chunks().0.as_chunks().0;
        Self { buckets, generation: generation % GENERATIONS }
    }

    #[inline(always)]
    fn get_bucket(&self, key: u64) -> &Bucket {
        &self.buckets[get_slot_index(key, self.buckets.len())]
    }

    #[inline(always)]
    pub fn prefetch_entry(&self, key: u64) {
        prefetch_cache_line(self.get_bucket(key));
    }

    /// Returns the entry for a position at `ply` with `plies_left` before a fifty-move draw.
    #[inline(always)]
    pub fn probe_entry(&self, key: u64, ply: Ply, plies_left: Ply) -> Option<TtEntry> {
        let (_, packed) =
            self.get_bucket(key).iter().map(read_slot).find(|&(slot_key, _)| slot_key == key)?;
        Some(TtEntry {
            best_move: PackedMove(packed.best_move),
            score: Score::from_stored(packed.score, ply, plies_left),
            bound: [None, Some(Bound::Upper), Some(Bound::Lower), Some(Bound::Exact)]
                [usize::from(packed.flags & 3)]?,
            depth: Depth(packed.depth.into()),
            raw_static_eval: Score::from_centipawns(packed.raw_static_eval.into()),
            tt_pv: packed.flags & 4 != 0,
        })
    }

    #[inline(always)]
    pub fn store_entry(&self, key: u64, ply: Ply, mut entry: TtEntry) {
        let bucket = self.get_bucket(key);
        let age = |packed: PackedEntry| {
            i32::from(self.generation.wrapping_sub(packed.get_generation()) % GENERATIONS)
        };
        let (mut target, mut min_priority) = (&bucket[0], i32::MAX);
        for slot in bucket {
            let (slot_key, old) = read_slot(slot);
            if slot_key == key {
                let much_shallower =
                    entry.depth + REPLACEMENT_DEPTH_MARGIN <= Depth(old.depth.into());
                if much_shallower && entry.bound != Bound::Exact && age(old) == 0 {
                    // The deeper result stays, with the newer move.
                    if entry.best_move != PackedMove::NONE {
                        write_slot(slot, key, PackedEntry { best_move: entry.best_move.0, ..old });
                    }
                    return;
                }
                if entry.best_move == PackedMove::NONE {
                    entry.best_move = PackedMove(old.best_move);
                }
                target = slot;
                break;
            }
            let priority = if old.flags == 0 {
                i32::MIN
            } else {
                i32::from(old.depth) - AGE_WEIGHT * age(old)
            };
            if priority < min_priority {
                (target, min_priority) = (slot, priority);
            }
        }
        write_slot(
            target,
            key,
            PackedEntry {
                best_move: entry.best_move.0,
                score: entry.score.to_stored(ply),
                raw_static_eval: entry.raw_static_eval.get() as i16,
                depth: entry.depth.get_plies().clamp(0, u8::MAX.into()) as u8,
                flags: self.generation << 3 | u8::from(entry.tt_pv) << 2 | entry.bound as u8,
            },
        );
    }

    /// Returns `hashfull`: how many of the first 1,000 slots have the current generation.
    pub fn get_hashfull(&self) -> u16 {
        let current = |&(_, packed): &(u64, PackedEntry)| {
            packed.flags != 0 && packed.get_generation() == self.generation
        };
        self.buckets.as_flattened().iter().take(1000).map(read_slot).filter(current).count() as u16
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::game::testing::create_seeded_config;
    use crate::search::hash::HashMemory;

    fn create_entry(depth: i32, bound: Bound) -> TtEntry {
        let (score, raw_static_eval) = (Score::from_centipawns(depth), Score::from_centipawns(-7));
        TtEntry {
            best_move: PackedMove(depth as u16),
            score,
            bound,
            depth: Depth(depth),
            raw_static_eval,
            tt_pv: false,
        }
    }

    /// Runs `check` on the table of one search, for a single bucket.
    fn with_table<T>(
        bucket: &mut [u64; 8],
        generation: u8,
        check: impl Fn(TranspositionTable) -> T,
    ) -> T {
        check(TranspositionTable::new(bytemuck::cast_slice_mut(bucket), generation))
    }

    fn list_stored_keys(table: TranspositionTable) -> Vec<u64> {
        (0..10).filter(|&key| table.probe_entry(key, 0, 100).is_some()).collect()
    }

    #[test]
    fn full_bucket_evicts_the_entry_with_the_lowest_depth_minus_age() {
        let bucket = &mut [0; 8];
        with_table(bucket, 31, |table| {
            assert!(list_stored_keys(table).is_empty());
            for (key, depth) in [(1, 9), (2, 0), (3, 30), (4, 12), (5, 20)] {
                table.store_entry(key, 0, create_entry(depth, Bound::Lower));
            }
            assert_eq!((list_stored_keys(table), table.get_hashfull()), (vec![1, 3, 4, 5], 4));
        });
        with_table(bucket, 32, |table| {
            table.store_entry(6, 0, create_entry(9, Bound::Lower));
            // Key 4 has depth 12, but its age lowers its priority to 8.
            table.store_entry(7, 0, create_entry(1, Bound::Lower));
            assert_eq!((list_stored_keys(table), table.get_hashfull()), (vec![3, 5, 6, 7], 2));
        });
    }

    #[test]
    fn deep_entry_resists_only_a_much_shallower_bound_of_the_same_search() {
        for (generation, depth, bound, expected_depth) in [
            (1, 6, Bound::Upper, 10),
            (1, 7, Bound::Upper, 7),
            (1, 1, Bound::Exact, 1),
            (2, 1, Bound::Lower, 1),
        ] {
            let bucket = &mut [0; 8];
            with_table(bucket, 1, |table| table.store_entry(1, 0, create_entry(10, Bound::Lower)));
            with_table(bucket, generation, |table| {
                table.store_entry(1, 0, create_entry(depth, bound));
                let expected_bound = if expected_depth == 10 { Bound::Lower } else { bound };
                assert_eq!(
                    table.probe_entry(1, 0, 100),
                    Some(TtEntry {
                        best_move: PackedMove(depth as u16),
                        ..create_entry(expected_depth, expected_bound)
                    })
                );
            });
        }
    }

    #[test]
    fn entry_keeps_its_move_and_its_mate_distance_from_the_node() {
        with_table(&mut [0; 8], 1, |table| {
            table.store_entry(1, 0, create_entry(5, Bound::Lower));
            let (best_move, score) = (PackedMove::NONE, Score::from_mate_ply(9));
            table.store_entry(1, 4, TtEntry { best_move, score, ..create_entry(6, Bound::Exact) });
            let entry = table.probe_entry(1, 1, 100).unwrap();
            assert_eq!((entry.best_move, entry.score), (PackedMove(5), Score::from_mate_ply(6)));
        });
    }

    #[test]
    fn torn_write_matches_no_key() {
        let bucket = &mut [0; 8];
        with_table(bucket, 1, |table| table.store_entry(1, 0, create_entry(5, Bound::Lower)));
        bucket[1] ^= 1 << 20;
        assert!(with_table(bucket, 1, list_stored_keys).is_empty());
    }

    #[test]
    fn bound_allows_a_cutoff_only_on_its_own_side_of_the_threshold() {
        for (bound, expected) in [
            (Bound::Lower, [true, true, false]),
            (Bound::Upper, [false, false, true]),
            (Bound::Exact, [true; 3]),
        ] {
            let actual = [4, 5, 6].map(|threshold| {
                create_entry(5, bound).bound_allows_cutoff(Score::from_centipawns(threshold))
            });
            assert_eq!(actual, expected, "{bound:?}");
        }
    }

    proptest! {
        #![proptest_config(create_seeded_config(200))]

        #[test]
        fn stored_entry_is_found_only_by_its_key(
            key: u64, best_move: u16, score in -9000..9000, depth in 0..255, tt_pv: bool,
        ) {
            let mut memory = HashMemory::new(1).unwrap();
            let table = TranspositionTable::new(memory.as_bytes_mut(), 1);
            let (score, depth) = (Score::from_centipawns(score), Depth(depth));
            let (best_move, bound) = (PackedMove(best_move), Bound::Lower);
            let entry = TtEntry { best_move, score, bound, depth, raw_static_eval: -score, tt_pv };
            table.store_entry(key, 3, entry);
            prop_assert_eq!(table.probe_entry(key, 7, 100), Some(entry));
            prop_assert_eq!(table.probe_entry(key ^ 1, 7, 100), None);
        }
    }
}
