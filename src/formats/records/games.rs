//! The positions of a PGN game, with its result and the scores in its comments.

use shakmaty::Color;

use super::columns::parse_pawns;
use super::record::{convert_pawns, parse_result};
use super::{Annotation, GamePly, Record, ScoreLabel};
use crate::formats::pgn::PgnError;
use crate::game::{Game, Note};

/// Returns every mainline position. A game with an error gives those before it, and the error.
pub fn list_records((game_number, read): (usize, Result<(usize, Game), PgnError>)) -> Vec<Record> {
    let (line, game, error) = match read {
        Ok((line, game)) => (line, Some(game), None),
        Err(PgnError { line, cause, prefix }) => (line, prefix.map(|game| *game), Some(cause)),
    };
    let mut records = Vec::new();
    if let Some(game) = game {
        let (result, scores) = (game.get_tag("Result").and_then(parse_result), list_scores(&game));
        let plies = game.iter_plies().chain([(game.get_position().clone(), None)]);
        records.reserve(scores.len());
        for (ply, ((position, played_move), score)) in plies.zip(scores).enumerate() {
            let is_final = ply == game.get_moves().len() && error.is_none();
            let context = GamePly { game_number, ply, played_move, is_final, score, result };
            records.push(Record { line, content: Ok((position, Annotation::Played(context))) });
        }
    }
    records.extend(error.map(|cause| Record { line, content: Err(cause) }));
    records
}

/// Returns the score of each position of `game`, the last included.
fn list_scores(game: &Game) -> Vec<Option<ScoreLabel>> {
    let mut scores = vec![None; game.get_moves().len() + 1];
    for &(ply, ref note) in &game.notes {
        let Note::Comment(comment) = note else { continue };
        let mover = game.get_initial_position().get_side_to_move() ^ ply.is_multiple_of(2);
        if let Some(score) = parse_eval_command(comment) {
            scores[ply] = Some(score);
        } else if let Some(score) = parse_engine_comment(comment, mover).filter(|_| ply > 0) {
            scores[ply - 1] = Some(score);
        }
    }
    scores
}

/// Parses `[%eval 0.31]`, which is White's score after the move.
fn parse_eval_command(comment: &str) -> Option<ScoreLabel> {
    parse_pawns(comment.split_once("[%eval ")?.1.split([']', ',']).next()?.trim()).ok()
}

/// Parses a match runner's `+0.31/12` or `-M6/20`, which is the score of `mover` before the move.
/// Its mates count plies.
fn parse_engine_comment(comment: &str, mover: Color) -> Option<ScoreLabel> {
    let (score, depth) = comment.split([' ', ',']).next()?.split_once('/')?;
    depth.parse::<u32>().ok()?;
    Some(match score.split_once('M') {
        Some((sign, plies)) => {
            ScoreLabel::Mate(mover ^ (sign == "-"), plies.parse::<u8>().ok()?.div_ceil(2))
        }
        None => {
            let pawns = score.parse::<f32>().ok().filter(|_| score.contains('.'))?;
            ScoreLabel::Centipawns(convert_pawns(mover.fold_wb(pawns, -pawns)))
        }
    })
}
