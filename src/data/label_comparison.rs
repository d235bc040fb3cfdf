//! A network's predictions compared with labels, without search.

use shakmaty::Move;

use crate::backend::Kernels;
use crate::game::Position;
use crate::network::Network;
use crate::network::flynet::{self, ACTION_COUNT};
use crate::search::{Prediction, Predictor};

/// A prediction with its agreement with a label.
#[derive(Clone, Copy, Debug, Default)]
pub struct LabelComparison {
    /// The side to move's centipawns, or a hundred times a raw number.
    pub centipawns: Option<f32>,
    /// The move that would be played.
    pub best_move: Option<Move>,
    /// How many legal moves outrank the label's move.
    pub rank: Option<usize>,
    /// How many of all FlyNet's actions do.
    pub unmasked_rank: Option<usize>,
    /// Whether the highest of all FlyNet's logits is a legal move's.
    pub unmasked_is_legal: Option<bool>,
}

/// Compares the prediction for each position with its move in `labels`.
pub fn compare_predictions(
    kernels: Kernels,
    network: &Network,

    positions: &[Position],
    labels: &[Option<Move>],
) -> Vec<LabelComparison> {
    let mut predictor = Predictor::new(kernels);
    let predictions = predictor.predict_batch(network, positions);
    let all_logits = predictor.compute_unmasked_logits(network);
    let compare = |(index, prediction): (usize, Prediction)| {
        let (position, label, evaluation) =
            (&positions[index], labels[index], prediction.evaluation);
        let scaled_raw_output =
            position.get_side_to_move().fold_wb(100.0, -100.0) * evaluation.get_number();
        let mut comparison = LabelComparison {
            centipawns: evaluation
                .to_centipawns(position.get_side_to_move())
                .or(Some(scaled_raw_output)),
            best_move: prediction.get_best_move(),
            rank: prediction.moves.iter().position(|&(mv, _)| Some(mv) == label),
            ..LabelComparison::default()
        };
        if let Some(all_logits) = &all_logits {
            let logits = &all_logits[index * ACTION_COUNT..][..ACTION_COUNT];
            let rank = |mv| {
                let action = flynet::encode_action(mv, position.get_castling_mode());
                // Ties go to the greater action, as in play.
                let (own, (earlier, later)) = (logits[action], logits.split_at(action));
                earlier.iter().filter(|&&other| other > own).count()
                    + later[1..].iter().filter(|&&other| other >= own).count()
            };

            comparison.unmasked_rank = label.map(rank);
            comparison.unmasked_is_legal = comparison.best_move.map(|best| rank(best) == 0);
        }
        comparison
    };
    predictions.into_iter().enumerate().map(compare).collect()
}
