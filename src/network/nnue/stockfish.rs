//! What a Stockfish network adds to the shared forward pass: a PSQT term and its own score scale.

use std::iter::zip;

use anyhow::{Result, ensure};
use shakmaty::{Board, Color, Role};

use super::{FeatureList, NnueOutput, STACK_COUNT, get_stack_index};
use crate::platform::HugePageBuffer;

/// Network output units in one of Stockfish's internal score units.
const OUTPUT_DIVISOR: i64 = 16;
/// Stockfish 17.1's internal score units in one pawn of Bearfly's scale.
const UNITS_PER_PAWN: i64 = 380;
/// The piece values by which Stockfish 17.1 scales a score up with the material on the board.
const MATERIAL_VALUES: [(Role, i64); 5] = [
    (Role::Pawn, 535),
    (Role::Knight, 781),
    (Role::Bishop, 825),
    (Role::Rook, 1276),
    (Role::Queen, 2538),
];
/// With PSQT values up to this magnitude, no conversion overflows.
const MAX_PSQT_VALUE: u32 = 1 << 24;
const MAX_PIECE_COUNT: usize = 32;

/// The feature transformer of a `.nnue` file.
#[derive(Debug)]
pub struct StockfishTransformer {
    /// `[feature][width]`
    pub weights: HugePageBuffer<i16>,
    /// `[feature][stack]`
    psqt_values: Vec<i32>,
}

impl StockfishTransformer {
    /// Accepts weights whose sum with `biases` fits in 16 bits for any placement of 32 pieces.
    pub fn new(
        weights: HugePageBuffer<i16>,
        biases: &[i16],
        psqt_values: Vec<i32>,
    ) -> Result<Self> {
        let width = biases.len();
        for king_bucket in weights.chunks(11 * 64 * width) {
            // `[square][unit]`: the largest magnitude over the 11 piece planes.
            let mut maxima = vec![0; 64 * width];
            for plane in king_bucket.chunks(64 * width) {
                zip(&mut maxima, plane)
                    .for_each(|(max, weight)| *max = weight.unsigned_abs().max(*max));
            }
            for (unit, bias) in biases.iter().enumerate() {
                let mut by_square: [u32; 64] =
                    std::array::from_fn(|square| maxima[square * width + unit].into());
                let (_, _, largest) = by_square.select_nth_unstable(63 - MAX_PIECE_COUNT);
                let bound = largest.iter().sum::<u32>() + u32::from(bias.unsigned_abs());
                ensure!(bound <= i16::MAX as u32, "accumulator unit {unit} could overflow 16 bits");
            }
        }
        ensure!(
            psqt_values.iter().all(|value| value.unsigned_abs() <= MAX_PSQT_VALUE),
            "a piece-square value beyond ±{MAX_PSQT_VALUE} could overflow"
        );
        Ok(Self { weights, psqt_values })
    }

    /// Combines the layer stack's `output` with the PSQT values of the active `features`, and
    /// scales the sum as Stockfish 17.1 does, without its optimism and fifty-move terms.
    #[inline(always)]
    pub fn convert_output(
        &self,
        output: i32,
        board: &Board,
        side_to_move: Color,
        features: &FeatureList,
    ) -> NnueOutput {
        let stack_index = get_stack_index(board);
        let [white_sum, black_sum]: [i64; 2] = [0, 1].map(|side| {
            let get_value =
                |&feature: &u16| self.psqt_values[usize::from(feature) * STACK_COUNT + stack_index];
            features.get_indices(side).iter().map(get_value).map(i64::from).sum()
        });
        let psqt = side_to_move.fold_wb(1, -1) * (white_sum - black_sum) / 2 / OUTPUT_DIVISOR;
        let positional = i64::from(output) / OUTPUT_DIVISOR;

        let mut score = (125 * psqt + 131 * positional) / 128;
        score -= score * (psqt - positional).abs() / 18_000;
        let material: i64 = MATERIAL_VALUES
            .iter()
            .map(|&(role, value)| value * board.by_role(role).count() as i64)
            .sum();
        let centipawns = score * (77_777 + material) / 77_777 * 100 / UNITS_PER_PAWN;
        NnueOutput {
            centipawns: centipawns.clamp(-i64::from(i16::MAX), i16::MAX.into()) as i32,
            parts: Some([psqt as i32, positional as i32]),
        }
    }
}
