//! The memory of the `Hash` option, which holds the transposition table or the PUCT tree.

use anyhow::{Context, Result};

use crate::platform::HugePageBuffer;

/// Zeroed pages.
pub struct HashMemory(HugePageBuffer<u8>);

impl HashMemory {
    pub fn new(megabytes: usize) -> Result<Self> {
        let pages = HugePageBuffer::new(megabytes.saturating_mul(1 << 20));
        let mut pages = pages.with_context(|| format!("cannot allocate {megabytes} MB"))?;
        // Commit the pages now, so that page faults do not occur during a timed search.
        pages.fill(0);
        Ok(Self(pages))
    }

    pub fn get_megabytes(&self) -> usize {
        self.0.len() >> 20
    }

    pub fn as_bytes_mut(&mut self) -> &mut [u8] {
        &mut self.0
    }
}

/// Maps `key` uniformly onto `0..slot_count`.
#[inline(always)]
pub fn get_slot_index(key: u64, slot_count: usize) -> usize {
    ((u128::from(key) * slot_count as u128) >> 64) as usize
}
