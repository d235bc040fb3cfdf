//! The fixed-size record that `scripts/gpu_training/flynet_records.py` decodes.

use bytemuck::{Pod, Zeroable};
use shakmaty::{CastlingMode, CastlingSide, Color, Move, Position as _};

use crate::data::Sample;
use crate::game::Position;
use crate::network::flynet::{ACTION_COUNT, encode_action};

const MAX_TARGETS: usize = 16;
const MAX_ACTIONS: usize = 52;
const NO_SQUARE: u8 = 64;

/// A position with its value and its policy target, in 160 bytes.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct PolicyRecord {
    /// A nibble for each square from a1, low nibble first: 0 empty, 1 to 6 PNBRQK, 7 to 12 pnbrqk.
    board: [u8; 32],
    /// Bit 0 is set if Black is to move. Bits 1 to 4 are the castling rights KQkq.
    flags: u8,
    en_passant_square: u8,
    halfmove_clock: u8,
    fullmove_number: u8,
    /// The side to move's value, multiplied by `i16::MAX`.
    value: i16,
    /// 1 if the position is in a tactic, and otherwise 0.
    is_tactic: u16,
    /// The unnormalized target probabilities of the first actions.
    target_weights: [u8; MAX_TARGETS],
    /// The legal actions, padded with `ACTION_COUNT`. A pseudorandom subset if there are too many.
    actions: [u16; MAX_ACTIONS],
}

impl PolicyRecord {
    /// Returns the record whose only target is the sample's move, if it has one.
    pub fn from_sample(sample: &Sample) -> Option<Self> {
        let position = sample.to_position();
        let best_move = position.unpack_legal_move(sample.best)?;
        Some(Self::new(&position, sample.value, &[(best_move, u8::MAX)], false))
    }

    /// `targets` holds moves with their weights, in descending order of weight.
    pub(super) fn new(
        position: &Position,
        value: f32,
        targets: &[(Move, u8)],
        is_tactic: bool,
    ) -> Self {
        let mut record = Self {
            flags: position.get_side_to_move().is_black().into(),
            en_passant_square: position.get_en_passant_field().map_or(NO_SQUARE, u8::from),
            halfmove_clock: position.get_halfmove_clock().min(100) as u8,
            fullmove_number: position.as_chess().fullmoves().get().min(200) as u8,
            value: (value * f32::from(i16::MAX)) as i16,
            is_tactic: is_tactic.into(),
            actions: [ACTION_COUNT as u16; MAX_ACTIONS],
            ..Self::zeroed()
        };
        for (square, piece) in position.get_board() {
            let code = piece.role as u8 + piece.color.fold_wb(0, 6);
            record.board[square as usize / 2] |= code << (square as u8 % 2 * 4);
        }
        let castles = position.as_chess().castles();
        let rights = Color::ALL.map(|color| CastlingSide::ALL.map(|side| castles.has(color, side)));
        for (bit, &has_right) in (1..).zip(rights.as_flattened()) {
            record.flags |= u8::from(has_right) << bit;
        }
        let mut other_moves = position.list_legal_moves();
        other_moves.retain(|mv| targets.iter().all(|(target, _)| target != mv));
        if targets.len() + other_moves.len() > MAX_ACTIONS {
            let offset = position.get_keys().zobrist_key as usize % other_moves.len().max(1);
            other_moves.rotate_left(offset);
        }
        let mode = CastlingMode::detect(&position.to_setup());
        let moves = targets.iter().map(|&(mv, _)| mv).chain(other_moves);
        for (action, mv) in record.actions.iter_mut().zip(moves) {
            *action = encode_action(mv, mode) as u16;
        }
        for (target_weight, &(_, weight)) in record.target_weights.iter_mut().zip(targets) {
            *target_weight = weight;
        }
        record
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::{Castling, parse_fen};
    use crate::network::flynet::decode_action;

    #[test]
    fn record_holds_the_position_and_lists_the_target_first() {
        let position = parse_fen("r3k3/8/8/8/4P3/8/8/4K2R b Kq e3 0 31", Castling::Detect).unwrap();
        let moves = position.list_legal_moves();
        let castling = moves.iter().copied().find(|mv| mv.is_castle());
        let record = PolicyRecord::from_sample(&Sample::new(&position, -0.5, castling)).unwrap();
        assert_eq!((record.board[2], record.board[3], record.board[28]), (6, 4 << 4, 10));
        assert_eq!((record.flags, record.en_passant_square), (0b10011, 20));
        assert_eq!((record.fullmove_number, record.value), (31, -16383));
        assert_eq!(record.target_weights[..2], [255, 0]);
        let names: Vec<_> =
            record.actions.iter().filter_map(|&action| decode_action(action.into())).collect();
        assert_eq!((names[0].to_string().as_str(), names.len()), ("e8c8", moves.len()));
    }
}
