//! The evaluation cache, which avoids a forward pass for transpositions.

use bytemuck::{Pod, Zeroable};
use shakmaty::{Bitboard, Position as _};

use super::ring_buffer::{Span, as_items};
use crate::game::Position;
use crate::search::hash::get_slot_index;

/// Halfmove clocks within one interval of this length share an entry.
const HALFMOVE_INTERVAL: u32 = 8;

/// A position's value and the span of its edges, which transposed nodes share.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct CachedEvaluation {
    pub edges: Span,
    pub value: f64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Slot {
    key: u64,
    evaluation: CachedEvaluation,
}

pub struct EvaluationCache<'a> {
    slots: &'a mut [Slot],
    salt: u64,
}

impl<'a> EvaluationCache<'a> {
    /// Entries inserted with one `salt` are not found with another.
    pub fn new(bytes: &'a mut [u8], salt: u64) -> Self {
        Self { slots: as_items(bytes), salt }
    }

    /// Extends the Zobrist key by FlyNet's other inputs: the en passant field exactly, and the
    /// halfmove clock by interval. The move number is omitted, since it has little effect and would
    /// exclude most transpositions.
    fn get_key(&self, position: &Position) -> u64 {
        let rights = position.as_chess().castles().castling_rights();
        let squares = rights | Bitboard::from_iter(position.get_en_passant_field());
        let extra_inputs =
            squares.0 ^ u64::from(position.get_halfmove_clock() / HALFMOVE_INTERVAL) << 24;
        position.get_keys().zobrist_key ^ extra_inputs ^ self.salt
    }

    pub fn get_evaluation(&self, position: &Position) -> Option<CachedEvaluation> {
        let key = self.get_key(position);
        let slot = self.slots[get_slot_index(key, self.slots.len())];
        (slot.key == key).then_some(slot.evaluation)
    }

    pub fn insert_evaluation(&mut self, position: &Position, evaluation: CachedEvaluation) {
        let key = self.get_key(position);
        self.slots[get_slot_index(key, self.slots.len())] = Slot { key, evaluation };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::{Castling, parse_fen};

    #[test]
    fn cache_key_includes_en_passant_and_halfmove_interval() {
        let position = |tail| {
            parse_fen(&format!("4k3/8/8/8/4P3/8/8/4K3 b - {tail}"), Castling::Detect).unwrap()
        };
        let mut words = [0u64; 300];
        let mut cache = EvaluationCache::new(bytemuck::cast_slice_mut(&mut words), 0);
        cache.insert_evaluation(
            &position("- 0 30"),
            CachedEvaluation { edges: Span::EMPTY, value: 0.5 },
        );
        let found = |tail| cache.get_evaluation(&position(tail)).map(|evaluation| evaluation.value);
        assert_eq!(found("- 4 32"), Some(0.5));
        assert_eq!(found("e3 0 30"), None);
        assert_eq!(found("- 60 30"), None);
    }
}
