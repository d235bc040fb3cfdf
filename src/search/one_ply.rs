//! One-ply selection: the network evaluates the position after each legal move. White takes the
//! highest evaluation, and Black the lowest.

use shakmaty::{Color, Move};

use super::{Evaluation, MoveScore, Prediction};
use crate::backend::{Backend, vectorized};
use crate::game::{BoardDelta, Position};
use crate::network::nnue::AccumulatorCache;
use crate::network::planes::{AccumulatorStack, Planes};
use crate::network::stockbear::StockBear;

pub fn predict_with_stockbear<B: Backend>(
    backend: B,
    network: &StockBear,
    position: &Position,
) -> Prediction {
    let (board, side_to_move, moves) =
        (position.get_board(), position.get_side_to_move(), position.list_legal_moves());
    let to_evaluation =
        if network.has_pawn_output() { Evaluation::PawnsForWhite } else { Evaluation::RawForWhite };
    let outputs = network.evaluate_moves(backend, (board, side_to_move), &moves).into_iter();
    let moves = moves.into_iter().zip(outputs.map(to_evaluation).map(MoveScore::OnePly));
    rank_moves(
        side_to_move,
        to_evaluation(network.evaluate_board(backend, board, side_to_move)),
        moves.collect(),
    )
}

pub fn predict_with_planes<B: Backend>(
    backend: B,
    network: &Planes,
    position: &Position,
) -> Prediction {
    let mut stack = AccumulatorStack::new(network, position.get_board(), 1);
    let (side_to_move, mut moves) = (position.get_side_to_move(), Vec::new());
    vectorized!(backend, {
        let centipawns = stack.evaluate_board(backend, position.get_board(), side_to_move);
        for mv in position.list_legal_moves() {
            let after = position.with_move(mv);
            stack.push_move(BoardDelta::new(side_to_move, mv), after.get_board());
            moves.push((
                mv,
                to_move_score(
                    stack.evaluate_board(backend, after.get_board(), after.get_side_to_move()),
                    &after,
                ),
            ));
            stack.pop_move();
        }
        rank_moves(side_to_move, Evaluation::from_centipawns(centipawns, side_to_move), moves)
    })
}

pub fn predict_with_nnue<B: Backend>(
    backend: B,
    cache: &mut AccumulatorCache,
    position: &Position,
) -> Prediction {
    let (side_to_move, mut moves) = (position.get_side_to_move(), Vec::new());
    vectorized!(backend, {
        let output = cache.evaluate_board(backend, position.get_board(), side_to_move);
        cache.push_ply();
        for mv in position.list_legal_moves() {
            let after = position.with_move(mv);
            let centipawns = cache
                .evaluate_board(backend, after.get_board(), after.get_side_to_move())
                .centipawns;
            moves.push((mv, to_move_score(centipawns, &after)));
        }
        cache.pop_ply();
        let evaluation = Evaluation::from_centipawns(output.centipawns, side_to_move);
        Prediction { parts: output.parts, ..rank_moves(side_to_move, evaluation, moves) }
    })
}

fn to_move_score(centipawns: i32, after: &Position) -> MoveScore {
    MoveScore::OnePly(Evaluation::from_centipawns(centipawns, after.get_side_to_move()))
}

fn rank_moves(
    side_to_move: Color,
    evaluation: Evaluation,
    mut moves: Vec<(Move, MoveScore)>,
) -> Prediction {
    moves.sort_by(|(_, left), (_, right)| {
        let ordering = left.get_number().total_cmp(&right.get_number());
        side_to_move.fold_wb(ordering.reverse(), ordering)
    });
    Prediction { evaluation, moves, parts: None }
}
