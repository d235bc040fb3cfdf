//! StockBear as its model card defines it: 65 integer inputs, two ReLU layers and one output.

use anyhow::Result;
use arrayvec::ArrayVec;
use shakmaty::{Board, Color, Move};

use super::tensors::{TensorFile, create_tensor, serialize_tensors};
use super::{ModelFile, WEIGHTS_FILE};
use crate::backend::{Aligned, Backend, LinearLayer, ScaledRow, collect_aligned, vectorized};
use crate::game::{BoardDelta, PieceSquare, for_each_piece};

/// The 64 squares and the turn.
pub const INPUTS: usize = 65;
/// Units in the first hidden layer.
pub const FIRST_LAYER_SIZE: usize = 100;
/// Units in the second hidden layer.
pub const SECOND_LAYER_SIZE: usize = 32;
/// The size of the first layer, padded with zero units to a multiple of the vector length.
pub const PADDED_FIRST_LAYER_SIZE: usize = FIRST_LAYER_SIZE.next_multiple_of(8);

pub(super) const SIGNATURE_TENSOR: &str = "fc1.weight";

const TURN_INPUT: u32 = 64;
const PAWNS_METADATA: (&str, &str) = ("output", "pawns_white");

/// The card's tensors with their shapes.
pub const TENSORS: [(&str, &[usize]); 6] = [
    ("fc1.weight", &[FIRST_LAYER_SIZE, INPUTS]),
    ("fc1.bias", &[FIRST_LAYER_SIZE]),
    ("fc2.weight", &[SECOND_LAYER_SIZE, FIRST_LAYER_SIZE]),
    ("fc2.bias", &[SECOND_LAYER_SIZE]),
    ("fc3.weight", &[1, SECOND_LAYER_SIZE]),
    ("fc3.bias", &[1]),
];

/// The values of [`TENSORS`], in that order.
pub type Weights = [Aligned<f32>; 6];

/// The non-zero inputs of a position.
pub type Features = ArrayVec<ScaledRow, INPUTS>;

/// Squares run from a8 to h1. Black's pieces are coded 9 to 14 and White's 17 to 22.
#[inline(always)]
fn get_piece_input((piece, square): PieceSquare, sign: i8) -> ScaledRow {
    let code = piece.role as i8 + piece.color.fold_wb(16, 8);
    ScaledRow { row: square.flip_vertical().into(), scale: f32::from(sign * code) }
}

/// The hidden units of one position.
pub type FirstLayer = [f32; PADDED_FIRST_LAYER_SIZE];
/// See [`FirstLayer`].
pub type SecondLayer = [f32; SECOND_LAYER_SIZE];

/// The network. Its scores are from White's side.
#[derive(Debug)]
pub struct StockBear {
    weights: Weights,
    has_pawn_output: bool,
    /// Whether the turn input is always 0, as in the original game, and not 1 for White to move.
    pub(super) has_legacy_turn: bool,
    /// The first layer with a row for each input, and its biases as one row more.
    first: Aligned<f32>,
    second: LinearLayer,
}

impl StockBear {
    /// A network whose scores are pawns, or else raw numbers.
    pub fn new(weights: Weights, has_pawn_output: bool) -> Self {
        let [fc1, fc1_bias, fc2, fc2_bias, ..] = &weights;
        let first_weight = |input, unit| match (input, unit) {
            (_, FIRST_LAYER_SIZE..) => 0.0,
            (INPUTS, _) => fc1_bias[unit],
            _ => fc1[unit * INPUTS + input],
        };
        let row = |input| (0..PADDED_FIRST_LAYER_SIZE).map(move |unit| first_weight(input, unit));
        let first = collect_aligned((0..=INPUTS).flat_map(row));
        let second = LinearLayer::new(PADDED_FIRST_LAYER_SIZE, fc2_bias, |unit, input| {
            if input < FIRST_LAYER_SIZE { fc2[unit * FIRST_LAYER_SIZE + input] } else { 0.0 }
        });
        Self { weights, has_pawn_output, has_legacy_turn: false, first, second }
    }

    pub(super) fn read_tensors(tensors: &TensorFile) -> Result<Self> {
        tensors.check_names(&TENSORS.map(|(name, _)| name))?;
        let [a, b, c, d, e, f] = TENSORS.map(|(name, shape)| tensors.read_values(name, shape));
        let has_pawn_output = tensors.get_metadata(PAWNS_METADATA.0) == Some(PAWNS_METADATA.1);
        Ok(Self::new([a?, b?, c?, d?, e?, f?], has_pawn_output))
    }

    /// The model's files, in the card's layout.
    pub fn serialize_files(&self) -> Result<Vec<ModelFile>> {
        let tensors = TENSORS
            .iter()
            .zip(&self.weights)
            .map(|((name, shape), values)| create_tensor(name, shape, values));
        let bytes = serialize_tensors(
            tensors.collect::<Result<_>>()?,
            self.has_pawn_output.then_some(PAWNS_METADATA),
        )?;
        Ok(vec![(WEIGHTS_FILE, bytes)])
    }

    /// The weights, in the card's layout.
    pub fn get_weights(&self) -> &Weights {
        &self.weights
    }

    /// Whether scores are pawns. Otherwise they are raw numbers.
    pub fn has_pawn_output(&self) -> bool {
        self.has_pawn_output
    }

    pub(super) fn describe_architecture(&self) -> Vec<(&'static str, String)> {
        vec![
            (
                "architecture",
                format!("{INPUTS}-{FIRST_LAYER_SIZE}-{SECOND_LAYER_SIZE}-1 dense, ReLU"),
            ),
            (
                "parameters",
                self.weights.iter().map(|tensor| tensor.len()).sum::<usize>().to_string(),
            ),
        ]
    }

    /// Returns the non-zero inputs for `board` with `side_to_move`.
    #[inline(always)]
    pub fn compute_features(&self, board: &Board, side_to_move: Color) -> Features {
        let mut features = Features::new();
        for_each_piece(board, |piece_square| features.push(get_piece_input(piece_square, 1)));
        if side_to_move.is_white() && !self.has_legacy_turn {
            features.push(ScaledRow { row: TURN_INPUT, scale: 1.0 });
        }
        features
    }

    /// The first layer before its ReLU.
    #[inline(always)]
    pub fn compute_first_layer<B: Backend>(
        &self,
        backend: B,
        features: &[ScaledRow],
    ) -> FirstLayer {
        let mut sums = [0.0; PADDED_FIRST_LAYER_SIZE];
        backend.sum_rows(
            &self.first[INPUTS * PADDED_FIRST_LAYER_SIZE..],
            &self.first,
            features,
            &mut sums,
        );
        sums
    }

    /// Computes `scores` from the first layer's sums, and leaves the activations in `first` and
    /// `second`.
    #[inline(always)]
    pub fn compute_outputs<B: Backend>(
        &self,
        backend: B,
        first: &mut [FirstLayer],
        second: &mut [SecondLayer],
        scores: &mut [f32],
    ) {
        let [.., fc3, fc3_bias] = &self.weights;
        apply_relu(first.as_flattened_mut());
        backend.apply_linear_layer(&self.second, first.as_flattened(), second.as_flattened_mut());
        apply_relu(second.as_flattened_mut());
        for (score, units) in scores.iter_mut().zip(second) {
            *score = backend.compute_dot_product(units, &fc3[..SECOND_LAYER_SIZE]) + fc3_bias[0];
        }
    }

    /// Returns the output for one position.
    pub fn evaluate_board<B: Backend>(
        &self,
        backend: B,
        board: &Board,
        side_to_move: Color,
    ) -> f32 {
        let mut score = [0.0];
        vectorized!(backend, {
            let first =
                self.compute_first_layer(backend, &self.compute_features(board, side_to_move));
            self.compute_outputs(
                backend,
                &mut [first],
                &mut [[0.0; SECOND_LAYER_SIZE]],
                &mut score,
            );
        });
        score[0]
    }

    /// The score of the position after each move. A move changes at most four inputs, so the
    /// first layer is summed once and adjusted for each.
    pub fn evaluate_moves<B: Backend>(
        &self,
        backend: B,
        (board, side_to_move): (&Board, Color),

        moves: &[Move],
    ) -> Vec<f32> {
        const BATCH: usize = 12;
        let mut scores = vec![0.0; moves.len()];
        vectorized!(backend, {
            let base_sums =
                self.compute_first_layer(backend, &self.compute_features(board, !side_to_move));
            let (mut first, mut second) =
                ([[0.0; PADDED_FIRST_LAYER_SIZE]; BATCH], [[0.0; SECOND_LAYER_SIZE]; BATCH]);
            for (moves, scores) in moves.chunks(BATCH).zip(scores.chunks_mut(BATCH)) {
                for (&mv, sums) in moves.iter().zip(&mut first) {
                    let mut changed = ArrayVec::<_, 4>::new();
                    BoardDelta::new(side_to_move, mv).for_each_change(|piece_square, sign| {
                        changed.push(get_piece_input(piece_square, sign))
                    });
                    backend.sum_rows(&base_sums, &self.first, &changed, sums);
                }
                self.compute_outputs(
                    backend,
                    &mut first[..moves.len()],
                    &mut second[..moves.len()],
                    scores,
                );
            }
        });
        scores
    }
}

#[inline(always)]
fn apply_relu(values: &mut [f32]) {
    values.iter_mut().for_each(|value| *value = if *value < 0.0 { 0.0 } else { *value });
}
