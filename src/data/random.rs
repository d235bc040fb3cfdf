//! Seeded random number generators.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use sha2::{Digest, Sha256};

/// Returns an independent generator for each `seed`, `purpose` and `stream_index`.
pub fn create_random_stream(seed: u64, purpose: &str, stream_index: [u64; 2]) -> Pcg64 {
    let numbers = [seed, stream_index[0], stream_index[1]].map(u64::to_le_bytes);
    Pcg64::from_seed(
        Sha256::new().chain_update(numbers.as_flattened()).chain_update(purpose).finalize().into(),
    )
}

/// A uniform sample of a stream, in bounded memory (reservoir sampling).
pub struct Reservoir<T> {
    pub items: Vec<T>,
    capacity: usize,
    item_count: usize,
    rng: Pcg64,
}

impl<T> Reservoir<T> {
    pub fn new(capacity: usize) -> Self {
        Self {
            items: Vec::new(),
            capacity,
            item_count: 0,
            rng: create_random_stream(0, "reservoir", [0; 2]),
        }
    }

    pub fn add_item(&mut self, item: T) {
        self.item_count += 1;
        if self.items.len() < self.capacity {
            self.items.push(item);
        } else if let Some(slot) = self.items.get_mut(self.rng.random_range(0..self.item_count)) {
            *slot = item;
        }
    }
}

impl<T> Default for Reservoir<T> {
    /// Enough for ranks, percentiles and plots.
    fn default() -> Self {
        Self::new(50_000)
    }
}
