//! Searching every position of a game, and the suspected mistakes again for longer.

use anyhow::Result;
use rayon::prelude::*;
use shakmaty::Move;

use super::winning_chances::compute_loss;
use crate::game::Game;
use crate::network::Network;
use crate::search::{Limits, Score, Search, SearchRequest, Variation};

/// The consecutive positions that share one hash table. They are searched from last to first, so
/// that each search knows how the game went on.
const CHUNK_LENGTH: usize = 6;
const HASH_MEGABYTES: usize = 4;
/// A move that loses this many percentage points in the first pass is searched again.
const SUSPICIOUS_LOSS: f32 = 5.0;
/// The second pass has this many times the nodes or the time, or `EXTRA_DEPTH` more plies.
const EFFORT_FACTOR: u8 = 3;
const EXTRA_DEPTH: u64 = 2;
/// A shorter line, such as an interrupted iteration leaves, is continued by a search of
/// `EXTENSION_NODES`.
const MIN_LINE_PLIES: usize = 6;
const EXTENSION_NODES: u64 = 1500;

/// The side to move's score, and the best line.
#[derive(Clone, Debug, Default)]
pub struct PositionEvaluation {
    pub score: Score,
    pub line: Vec<Move>,
}

/// Evaluates each position of `game`, the last included.
pub fn evaluate_positions(
    network: &Network,
    game: &Game,
    limits: &Limits,
    is_judged: impl Fn(usize) -> bool,
) -> Result<Vec<PositionEvaluation>> {
    let all_plies = Vec::from_iter(0..=game.get_moves().len());
    let mut evaluations = search_plies(network, game, &all_plies, limits)?;
    let is_suspicious = |&ply: &usize| {
        is_judged(ply)
            && compute_loss(evaluations[ply].score, -evaluations[ply + 1].score) >= SUSPICIOUS_LOSS
    };
    let mut plies = Vec::from_iter(
        (0..game.get_moves().len()).filter(is_suspicious).flat_map(|ply| [ply, ply + 1]),
    );
    plies.dedup();
    let longer_limits = Limits {
        nodes: limits.nodes.map(|nodes| nodes.saturating_mul(EFFORT_FACTOR.into())),
        move_time: limits.move_time.map(|time| time.saturating_mul(EFFORT_FACTOR.into())),
        depth: limits.depth.map(|depth| depth.saturating_add(EXTRA_DEPTH)),
        ..Limits::default()
    };
    for (&ply, evaluation) in plies.iter().zip(search_plies(network, game, &plies, &longer_limits)?)
    {
        evaluations[ply] = evaluation;
    }
    Ok(evaluations)
}

/// Returns an evaluation for each of the ascending `plies`.
fn search_plies(
    network: &Network,
    game: &Game,
    plies: &[usize],
    limits: &Limits,
) -> Result<Vec<PositionEvaluation>> {
    let runs = plies.chunk_by(|&ply, &next| ply + 1 == next);
    let chunks = Vec::from_iter(runs.flat_map(|run| run.chunks(CHUNK_LENGTH)));
    let search_chunk = |chunk: &[usize]| {
        let mut search = Search::new(HASH_MEGABYTES)?;
        let search_ply = |&ply: &usize| {
            let game_so_far = game.truncate_moves(ply);
            let position = game_so_far.get_position();
            if position.is_checkmate() {
                return PositionEvaluation { score: Score::from_mated_ply(0), line: Vec::new() };
            } else if game_so_far.is_over() && ply == game.get_moves().len() {
                return PositionEvaluation { score: Score::DRAW, line: Vec::new() };
            }
            let result =
                search.choose_move(network, SearchRequest::new(&game_so_far, limits), &mut |_| {});
            let Some(Variation { score, moves, .. }) = result.lines.into_iter().next() else {
                return PositionEvaluation::default();
            };
            PositionEvaluation {
                score,
                line: extend_line(&mut search, network, game_so_far, moves),
            }
        };
        let mut evaluations = Vec::from_iter(chunk.iter().rev().map(search_ply));
        evaluations.reverse();
        Ok(evaluations)
    };
    Ok(chunks
        .into_par_iter()
        .with_max_len(1)
        .map(search_chunk)
        .collect::<Result<Vec<_>>>()?
        .concat())
}

fn extend_line(
    search: &mut Search,
    network: &Network,
    mut game: Game,
    mut line: Vec<Move>,
) -> Vec<Move> {
    let (limits, mut played_count) = (Limits::default().with_node_limit(EXTENSION_NODES), 0);
    while (played_count + 1..MIN_LINE_PLIES).contains(&line.len()) {
        line[played_count..].iter().for_each(|&mv| game.make_move(mv));
        played_count = line.len();
        if !game.is_over() {
            let result =
                search.choose_move(network, SearchRequest::new(&game, &limits), &mut |_| {});
            line.extend(result.lines.into_iter().take(1).flat_map(|line| line.moves));
        }
    }
    line
}
