//! Policy selection: FlyNet ranks the legal moves by their logits.

use shakmaty::Move;

use super::{Evaluation, MoveScore, Prediction};
use crate::backend::Backend;
use crate::game::Position;
use crate::network::flynet::{self, Activations, FlyNet};

pub fn predict_with_flynet<B: Backend>(
    backend: B,
    network: &FlyNet,
    positions: &[Position],
    activations: &mut Activations,
) -> Vec<Prediction> {
    network.run_forward(
        backend,
        &Vec::from_iter(positions.iter().map(flynet::compute_features)),
        activations,
    );
    let predict = |(index, position): (usize, &Position)| {
        let (heads, legal_moves) =
            (network.get_heads(activations, index), position.list_legal_moves());
        let logits = heads.compute_logits(backend, position, &legal_moves).into_iter();
        let mut moves: Vec<_> = legal_moves.into_iter().zip(logits.map(MoveScore::Logit)).collect();
        // As upstream, ties go to the greatest UCI string.
        let get_action = |mv: Move| flynet::encode_action(mv, position.get_castling_mode());
        moves.sort_unstable_by(|left, right| {
            let by_logit = right.1.get_number().total_cmp(&left.1.get_number());
            by_logit.then_with(|| get_action(right.0).cmp(&get_action(left.0)))
        });
        let evaluation = Evaluation::ValueForSideToMove(heads.compute_value(backend));
        Prediction { evaluation, moves, parts: None }
    };
    positions.iter().enumerate().map(predict).collect()
}
