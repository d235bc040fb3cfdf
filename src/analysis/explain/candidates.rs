//! The best moves, as the diagram shows them.

use anyhow::{Result, ensure};
use shakmaty::Move;

use crate::game::{Game, Position};
use crate::network::Network;
use crate::search::{Evaluation, Limits, Prediction, Search, SearchRequest, Variation};

/// An arrow halves in weight for each this many pawns that its move is worse than the best.
const HALVING_PAWNS: f32 = 0.25;

const SHOWN_MOVES: usize = 5;
const HASH_MEGABYTES: usize = 16;

/// One of the best moves.
pub struct MoveArrow {
    pub mv: Move,
    pub name: String,
    /// Its probability or its score, as text.
    pub label: String,
    /// From 0 to 1, which is the best move's.
    pub weight: f32,
}

pub fn select_candidates(position: &Position, prediction: &Prediction) -> Vec<MoveArrow> {
    let policy = prediction.compute_policy();
    let (is_policy, moves) =
        (policy.is_some(), policy.unwrap_or_else(|| prediction.list_move_numbers()));
    let (Some(&(_, best)), Some(&(_, worst))) = (moves.first(), moves.last()) else {
        return Vec::new();
    };
    // Raw numbers have no scale but their own spread.
    let halving = match prediction.evaluation {
        Evaluation::RawForWhite(_) => (best - worst).abs().max(1e-6) / 8.0,
        _ => HALVING_PAWNS,
    };
    let candidate = |&(mv, number): &(Move, f32)| {
        let (label, weight) = match is_policy {
            true => (format!("{:.1}%", 100.0 * number), number / best),
            false => (format!("{number:+.2}"), (-(best - number).abs() / halving).exp2()),
        };
        MoveArrow { mv, name: position.format_san(mv), label, weight }
    };
    moves.iter().take(SHOWN_MOVES).map(candidate).collect()
}

/// Returns the best moves by a search, with White's scores.
pub fn search_candidates(
    network: &Network,
    position: &Position,
    limits: &Limits,
) -> Result<Vec<MoveArrow>> {
    ensure!(
        network.has_centipawn_output(),
        "the model has raw outputs, so a search has no scores to show"
    );
    let game = Game::new(position.clone());
    let request = SearchRequest { line_count: SHOWN_MOVES, ..SearchRequest::new(&game, limits) };
    let lines = Search::new(HASH_MEGABYTES)?.choose_move(network, request, &mut |_| {}).lines;
    let to_arrow = |&Variation { score, ref moves, .. }: &Variation| MoveArrow {
        mv: moves[0],
        name: position.format_san(moves[0]),
        label: position.get_side_to_move().fold_wb(score, -score).format_pawns(),
        weight: ((score - lines[0].score) as f32 / 100.0 / HALVING_PAWNS).exp2().min(1.0),
    };
    Ok(lines.iter().map(to_arrow).collect())
}
