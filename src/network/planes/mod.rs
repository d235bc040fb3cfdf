//! `stockbear-planes`: a small NNUE, with piece-square inputs in four king buckets, one hidden
//! layer and integer arithmetic.

mod accumulator;

use std::iter::zip;

pub use accumulator::AccumulatorStack;
use anyhow::{Result, bail, ensure};
use shakmaty::{Board, Color, File, Square};

use super::tensors::{TensorFile, create_tensor, serialize_tensors};
use super::{CENTIPAWN_SCALE, ModelFile, WEIGHTS_FILE};
use crate::backend::{Aligned, Backend};
use crate::game::PieceSquare;

/// Twelve kinds of piece on 64 squares.
pub const PIECE_SQUARE_COUNT: usize = 768;
/// King buckets. Each has its own feature transformer weights.
pub const KING_BUCKET_COUNT: usize = 4;
/// Rows of hidden weights.
pub const INPUTS: usize = KING_BUCKET_COUNT * PIECE_SQUARE_COUNT;
/// Output buckets, selected by the piece count.
pub const OUTPUT_BUCKET_COUNT: usize = 8;
/// The widest hidden layer that is accepted.
pub const MAX_WIDTH: usize = 4096;
/// The integer that stands for 1.0 in the hidden layer, where the activation saturates.
pub const ACCUMULATOR_SCALE: i16 = 255;
/// The integer that stands for 1.0 in the output weights.
pub const OUTPUT_WEIGHT_SCALE: i16 = 128;
/// The integer that stands for 1.0 in the output biases and sums.
pub const OUTPUT_SCALE: i32 = (ACCUMULATOR_SCALE as i32).pow(2) * OUTPUT_WEIGHT_SCALE as i32;

/// Each king bucket, for each side, mirrored or not.
const PERSPECTIVE_COUNT: usize = 4 * KING_BUCKET_COUNT;

pub(super) const SIGNATURE_TENSOR: &str = "planes.weight";
const TENSORS: [&str; 4] = ["planes.weight", "planes.bias", "output.weight", "output.bias"];
const FORMAT: (&str, &str) = ("format", "bearfly.stockbear-planes/v2");

/// One side's orientation of the board: its first rank at the bottom, and its king on files a to d.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Perspective {
    side: Color,
    square_flip: u8,
    king_bucket: u8,
}

impl Perspective {
    /// Returns the perspective of `side`.
    #[inline(always)]
    pub fn new(board: &Board, side: Color) -> Self {
        let king = board.king_of(side).unwrap_or(Square::A1);
        let square_flip = side.fold_wb(0, 56) | if king.file() >= File::E { 7 } else { 0 };
        // King buckets: a1 and b1, c1 and d1, the second rank, and all other ranks.
        let king_bucket = match king as u8 ^ square_flip {
            0..2 => 0,
            2..8 => 1,
            8..16 => 2,
            _ => 3,
        };
        Self { side, square_flip, king_bucket }
    }

    /// Returns a unique index below `PERSPECTIVE_COUNT`.
    #[inline(always)]
    fn get_cache_index(self) -> usize {
        usize::from(4 * self.king_bucket + 2 * self.side as u8 + self.square_flip % 2)
    }

    /// Returns the feature index of a piece: own pawn to own king, then the opponent's.
    #[inline(always)]
    pub fn get_feature_index(self, (piece, square): PieceSquare) -> usize {
        let plane = piece.role as usize - 1 + if piece.color == self.side { 0 } else { 6 };
        usize::from(self.king_bucket) * PIECE_SQUARE_COUNT
            + plane * 64
            + usize::from(square as u8 ^ self.square_flip)
    }
}

/// The output layer that scores `board`.
#[inline(always)]
pub fn get_output_bucket(board: &Board) -> usize {
    (board.occupied().count().saturating_sub(1) / 4).min(OUTPUT_BUCKET_COUNT - 1)
}

/// The quantised weights.
#[derive(Clone, Debug)]
pub struct Weights {
    /// `[INPUTS][width]`
    pub hidden: Aligned<i16>,
    /// `[width]`
    pub hidden_bias: Aligned<i16>,
    /// `[BUCKETS][2][width]`, the side to move's view first.
    pub output: Aligned<i16>,
    /// `[BUCKETS]`
    pub output_bias: Aligned<i32>,
}

/// The network. Its scores are the side to move's centipawns.
#[derive(Debug)]
pub struct Planes {
    weights: Weights,
}

impl Planes {
    /// Accepts weights that no position can drive to an overflow.
    pub fn new(weights: Weights) -> Result<Self> {
        let width = weights.hidden_bias.len();
        let mut magnitude_bounds: Vec<_> =
            weights.hidden_bias.iter().map(|&bias| i32::from(bias).abs()).collect();
        for square in 0..64 {
            let mut largest = vec![0; width];
            for row in weights.hidden.chunks(width).skip(square).step_by(64) {
                zip(&mut largest, row).for_each(|(max, weight)| {
                    *max = weight.unsigned_abs().max(*max);
                });
            }
            zip(&mut magnitude_bounds, largest)
                .for_each(|(magnitude_bound, max)| *magnitude_bound += i32::from(max));
        }
        if let Some(unit) =
            magnitude_bounds.iter().position(|&magnitude_bound| magnitude_bound > i16::MAX.into())
        {
            bail!("hidden unit {unit} could overflow 16 bits");
        }
        for half in weights.output.chunks(width) {
            let total = |sign: i64| {
                half.iter().map(|&weight| (sign * i64::from(weight)).max(0)).sum::<i64>()
            };
            let magnitude_bound = total(1).max(total(-1)) * i64::from(ACCUMULATOR_SCALE).pow(2);
            let products_fit =
                half.iter().all(|weight| weight.checked_mul(ACCUMULATOR_SCALE).is_some());
            ensure!(
                products_fit && magnitude_bound <= i32::MAX.into(),
                "the output layer could overflow"
            );
        }
        Ok(Self { weights })
    }

    pub(super) fn read_tensors(tensors: &TensorFile) -> Result<Self> {
        tensors.check_format(FORMAT)?;
        tensors.check_names(&TENSORS)?;
        let [hidden, hidden_bias, output, output_bias] = TENSORS;
        let [width] = tensors.get_shape(hidden_bias)?;
        if !(1..=MAX_WIDTH).contains(&width) {
            return Err(tensors
                .create_error(format!("width {width} is outside the limits 1 to {MAX_WIDTH}")));
        }
        let weights = Weights {
            hidden: tensors.read_values(hidden, &[INPUTS, width])?,
            hidden_bias: tensors.read_values(hidden_bias, &[width])?,
            output: tensors.read_values(output, &[OUTPUT_BUCKET_COUNT, 2 * width])?,
            output_bias: tensors.read_values(output_bias, &[OUTPUT_BUCKET_COUNT])?,
        };
        Self::new(weights).map_err(|cause| tensors.create_error(cause))
    }

    /// The model's files.
    pub fn serialize_files(&self) -> Result<Vec<ModelFile>> {
        let ([hidden, hidden_bias, output, output_bias], width) = (TENSORS, self.get_width());
        let tensors = vec![
            create_tensor(hidden, &[INPUTS, width], &self.weights.hidden)?,
            create_tensor(hidden_bias, &[width], &self.weights.hidden_bias)?,
            create_tensor(output, &[OUTPUT_BUCKET_COUNT, 2 * width], &self.weights.output)?,
            create_tensor(output_bias, &[OUTPUT_BUCKET_COUNT], &self.weights.output_bias)?,
        ];
        Ok(vec![(WEIGHTS_FILE, serialize_tensors(tensors, Some(FORMAT))?)])
    }

    /// The weights.
    pub fn get_weights(&self) -> &Weights {
        &self.weights
    }

    /// Returns the length of one accumulator.
    #[inline(always)]
    pub fn get_width(&self) -> usize {
        self.weights.hidden_bias.len()
    }

    pub(super) fn describe_architecture(&self) -> Vec<(&'static str, String)> {
        let width = self.get_width();
        let shape = format!(
            "({KING_BUCKET_COUNT}x{PIECE_SQUARE_COUNT}-{width})x2-1, squared clipped ReLU, {OUTPUT_BUCKET_COUNT} output buckets"
        );
        vec![
            ("architecture", format!("{shape}, 16-bit integers")),
            (
                "parameters",
                ((INPUTS + 1 + 2 * OUTPUT_BUCKET_COUNT) * width + OUTPUT_BUCKET_COUNT).to_string(),
            ),
        ]
    }

    #[inline(always)]
    fn get_row(&self, perspective: Perspective, piece_square: PieceSquare) -> &[i16] {
        &self.weights.hidden[perspective.get_feature_index(piece_square) * self.get_width()..]
            [..self.get_width()]
    }

    /// Returns centipawns from the accumulators of the side to move and of the opponent.
    #[inline(always)]
    fn compute_output<B: Backend>(
        &self,
        backend: B,
        bucket: usize,
        [own, opponent]: [&[i16]; 2],
    ) -> i32 {
        let width = self.get_width();
        let (ours, theirs) = self.weights.output[bucket * 2 * width..][..2 * width].split_at(width);
        let sum = i64::from(backend.compute_screlu_dot(own, ours, ACCUMULATOR_SCALE))
            + i64::from(backend.compute_screlu_dot(opponent, theirs, ACCUMULATOR_SCALE))
            + i64::from(self.weights.output_bias[bucket]);
        (sum * CENTIPAWN_SCALE as i64 / i64::from(OUTPUT_SCALE)) as i32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn king_bucket_uses_the_oriented_square() {
        use Square::*;
        for (square, seen_as, king_bucket) in
            [(G1, B1, 0), (E1, D1, 1), (C1, C1, 1), (H2, A2, 2), (D3, D3, 3)]
        {
            for (side, square) in [(Color::White, square), (Color::Black, square.flip_vertical())] {
                let mut board = Board::empty();
                board.set_piece_at(square, side.king());
                let input = Perspective::new(&board, side).get_feature_index((side.king(), square));
                assert_eq!(input, 768 * king_bucket + 5 * 64 + seen_as as usize);
            }
        }
    }
}
