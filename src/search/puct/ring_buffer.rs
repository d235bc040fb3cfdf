//! A ring buffer allocator: new items overwrite the oldest.
//!
//! Items in use are copied to the front before they are overwritten, which approximates
//! least-recently-used eviction without garbage collection pauses.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

/// No position has this many moves.
const LENGTH_BITS: u32 = 10;

/// A range of items: its offset in the sequence of all items ever written, and its length.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(transparent)]
pub struct Span(u64);

impl Span {
    pub const EMPTY: Self = Self(0);

    fn new(start: u64, length: usize) -> Self {
        Self(start << LENGTH_BITS | length as u64)
    }

    fn get_start(self) -> u64 {
        self.0 >> LENGTH_BITS
    }

    pub fn len(self) -> usize {
        (self.0 % (1 << LENGTH_BITS)) as usize
    }

    pub fn is_empty(self) -> bool {
        self.len() == 0
    }
}

/// As many items as fit in `bytes`.
pub fn as_items<T: Pod>(bytes: &mut [u8]) -> &mut [T] {
    let usable_bytes = bytes.len() - bytes.len() % size_of::<T>();
    bytemuck::cast_slice_mut(&mut bytes[..usable_bytes])
}

pub struct RingBuffer<'a, T> {
    pub items: &'a mut [T],
    /// The number of items ever written. It persists between searches, like the items.
    written: &'a mut u64,
}

impl<'a, T: Pod> RingBuffer<'a, T> {
    pub fn new(bytes: &'a mut [u8], written: &'a mut u64) -> Self {
        Self { items: as_items(bytes), written }
    }

    fn get_capacity(&self) -> u64 {
        self.items.len() as u64
    }

    fn get_age(&self, span: Span) -> u64 {
        *self.written - span.get_start()
    }

    pub fn get_hashfull(&self) -> u16 {
        (1000 * *self.written / self.get_capacity()).min(1000) as u16
    }

    /// The indices of a span's items: none if it has been overwritten.
    pub fn get_slots(&self, span: Span) -> Range<usize> {
        let first = (span.get_start() % self.get_capacity()) as usize;
        if self.get_age(span) > self.get_capacity() { 0..0 } else { first..first + span.len() }
    }

    pub fn get_items(&self, span: Span) -> &[T] {
        &self.items[self.get_slots(span)]
    }

    /// Reserves a span that can grow to `reserved_length` items without wrapping around.
    fn reserve_span(&mut self, length: usize, reserved_length: usize) -> Span {
        let remaining_capacity = self.get_capacity() - *self.written % self.get_capacity();
        let start = *self.written
            + if remaining_capacity < reserved_length as u64 { remaining_capacity } else { 0 };
        *self.written = start + reserved_length as u64;
        Span::new(start, length)
    }

    pub fn push_items(&mut self, items: &[T]) -> Span {
        let span = self.reserve_span(items.len(), items.len());
        let slots = self.get_slots(span);
        self.items[slots].copy_from_slice(items);
        span
    }

    fn move_to_front(&mut self, span: Span, reserved_length: usize) -> Span {
        let from = self.get_slots(span);
        let moved = self.reserve_span(from.len(), reserved_length);
        let to = self.get_slots(moved).start;
        self.items.copy_within(from, to);
        moved
    }

    /// Moves `span` to the front if it is older than half the capacity. Returns an empty span if it
    /// has been overwritten.
    pub fn retain_span(&mut self, span: Span, reserved_length: usize) -> Span {
        match self.get_age(span) {
            age if span.is_empty() || age > self.get_capacity() => Span::EMPTY,
            age if age > self.get_capacity() / 2 => self.move_to_front(span, reserved_length),
            _ => span,
        }
    }

    /// Appends `item` to `span`, whose reserved length is its length rounded up to a power of two.
    pub fn append_item(&mut self, mut span: Span, item: T) -> Span {
        if span.is_empty() || span.len().is_power_of_two() {
            span = self.move_to_front(span, (span.len() + 1).next_power_of_two());
        }
        let end = self.get_slots(span).end;
        self.items[end] = item;
        Span::new(span.get_start(), span.len() + 1)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::game::testing::create_seeded_config;

    proptest! {
        #![proptest_config(create_seeded_config(200))]

        #[test]
        fn retained_span_survives_and_evicted_spans_are_empty(
            lengths in prop::collection::vec(1..20usize, 1..60),
        ) {
            let (mut bytes, mut written) = ([0; 400], 0);
            let mut ring = RingBuffer::<u8>::new(&mut bytes, &mut written);
            let (mut retained, mut contents, mut others) = (Span::EMPTY, Vec::new(), Vec::new());
            for (length, item) in lengths.into_iter().zip(1..) {
                retained = ring.retain_span(retained, retained.len().next_power_of_two());
                retained = ring.append_item(retained, item);
                contents.push(item);
                others.push((ring.push_items(&vec![item; length]), vec![item; length]));
                prop_assert_eq!(ring.get_items(retained), &contents);
                for (span, items) in &others {
                    prop_assert!(ring.get_items(*span) == items || ring.get_age(*span) > 400);
                    prop_assert!(ring.get_items(*span).is_empty() || ring.get_age(*span) <= 400);
                }
            }
        }
    }
}
