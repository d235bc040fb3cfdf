//! One position as a picture: what a network would play, and what lies behind that.

mod board;
mod candidates;
mod panel;

use anyhow::Result;
use candidates::{search_candidates, select_candidates};
use maud::html;
use shakmaty::{Board, Color, Role, Square};

use crate::backend::{Backend, Kernels, dispatch};
use crate::game::Position;
use crate::network::nnue::AccumulatorCache;
use crate::network::planes::AccumulatorStack;
use crate::network::{Model, Network};
use crate::search::{Evaluation, Limits, Predictor};

const WIDTH: f32 = 800.0;
const HEIGHT: f32 = 540.0;

/// An SVG of `position` as `model` sees it. With `limits`, a search ranks the moves.
pub fn draw_explanation(
    model: &Model,
    position: &Position,
    limits: Option<&Limits>,
) -> Result<String> {
    let (network, kernels) = (&model.network, Kernels::select_fastest());
    let prediction = Predictor::default().predict_position(network, position);
    let candidates = match limits {
        Some(limits) => search_candidates(network, position, limits)?,
        None => select_candidates(position, &prediction),
    };
    let piece_values =
        dispatch!(kernels, backend => compute_piece_values(backend, network, position));
    let details = match network {
        Network::FlyNet(network) => {
            panel::draw_activity(&network.compute_activity(kernels, position))
        }
        _ => panel::draw_value_legend(network.has_centipawn_output()),
    };
    let title = format!("{} ({})", network.get_kind(), model.origin.replace(char::is_control, " "));

    let picture = html! {
        svg xmlns="http://www.w3.org/2000/svg" width=(WIDTH) height=(HEIGHT)
            viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } font-family="sans-serif" font-size="13" {
            title { (title) ": " (position.to_fen()) }
            rect width=(WIDTH) height=(HEIGHT) fill="#fff" {}
            g transform="translate(24 14)"
                { (board::draw_board(position, &candidates, &piece_values, network.has_centipawn_output())) }
            text x="24" y=(HEIGHT - 10.0) font-size="11" fill="#666" { (position.to_fen()) }
            g transform="translate(528 30)" {
                (panel::draw_heading(network.get_kind().into(), position.get_side_to_move(), prediction.evaluation.get_number(), network.describe_output()))
                g transform="translate(0 76)" { (panel::draw_move_list(&candidates, limits.is_some())) }
                g transform="translate(0 240)" { (details) }
            }
        }
    };
    Ok(picture.into_string() + "\n")
}

/// What each piece's owner would lose, by the network's score, if it were taken off the board.
fn compute_piece_values<B: Backend>(
    backend: B,
    network: &Network,
    position: &Position,
) -> Vec<(Square, f32)> {
    let side_to_move = position.get_side_to_move();
    let for_white = |board: &Board| match network {
        Network::StockBear(network) => Some(network.evaluate_board(backend, board, side_to_move)),
        Network::Planes(network) => {
            let centipawns = AccumulatorStack::new(network, board, 0).evaluate_board(
                backend,
                board,
                side_to_move,
            );
            Some(Evaluation::from_centipawns(centipawns, side_to_move).get_number())
        }
        Network::Nnue(network) => {
            let evaluation =
                AccumulatorCache::new(network).evaluate_board(backend, board, side_to_move);
            Some(Evaluation::from_centipawns(evaluation.centipawns, side_to_move).get_number())
        }
        Network::FlyNet(_) => None,
    };
    let piece_value = |square: Square| {
        let mut without = position.get_board().clone();
        let piece = without.remove_piece_at(square).filter(|piece| piece.role != Role::King)?;
        let difference = for_white(position.get_board())? - for_white(&without)?;
        Some((square, if piece.color == Color::White { difference } else { -difference }))
    };
    Square::ALL.into_iter().filter_map(piece_value).collect()
}
