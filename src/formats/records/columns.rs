//! The meaning of a table's columns.

use anyhow::{Context, Result, ensure};
use shakmaty::Color;
use shakmaty::uci::UciMove;

use super::record::{convert_pawns, parse_result};
use super::{Annotation, ScoreLabel};
use crate::formats::fen::is_board;
use crate::formats::{Castling, parse_fen, truncate_for_message};
use crate::game::Position;

#[derive(Clone, Copy, PartialEq)]
enum ScoreUnit {
    Unlabelled,
    Pawns,
    Centipawns,
    /// Whole centipawns, as in Kaggle's tables.
    WholeCentipawns,
}

const SCORE_COLUMNS: [(&[&str], ScoreUnit); 4] = [
    (&["cp", "centipawns", "score_cp", "eval_cp"], ScoreUnit::Centipawns),
    (&["pawns"], ScoreUnit::Pawns),
    (&["score", "eval"], ScoreUnit::Unlabelled),
    (&["evaluation"], ScoreUnit::WholeCentipawns),
];

/// The index of each column that is read.
#[derive(Clone, Copy, Default)]
pub struct Columns {
    fen: usize,
    score: Option<(usize, ScoreUnit)>,
    mate: Option<usize>,
    moves: Option<usize>,
    rating: Option<usize>,
    result: Option<usize>,
    /// A longer row usually has an unquoted decimal comma.
    max_count: Option<usize>,
}

pub fn is_fen(field: &str) -> bool {
    field.split_whitespace().next().is_some_and(is_board)
}

pub fn is_score(field: &str) -> bool {
    field.trim_start_matches(['#', '-', '−', '+', '.']).starts_with(|c: char| c.is_ascii_digit())
        && !is_fen(field)
}

pub fn is_move_list(field: &str) -> bool {
    field.split(' ').all(|word| matches!(word.parse(), Ok(UciMove::Normal { .. })))
}

impl Columns {
    /// Returns `None` unless `header` names a FEN column. NumPy starts a header with `#`.
    pub fn from_header(header: &[&str]) -> Option<Self> {
        let find = |names: &[&str]| {
            header.iter().position(|field| {
                names
                    .iter()
                    .any(|name| field.trim_start_matches(['#', ' ']).eq_ignore_ascii_case(name))
            })
        };
        Some(Self {
            fen: find(&["fen", "epd"]).filter(|_| !header.iter().copied().any(is_fen))?,
            score: SCORE_COLUMNS.into_iter().find_map(|(names, unit)| Some((find(names)?, unit))),
            mate: find(&["mate"]),
            moves: find(&["moves", "move", "best", "bestmove", "best_move"]),
            rating: find(&["rating"]),
            result: find(&["result"]),
            max_count: Some(header.len()),
        })
    }

    /// Without a header, a rating is the number beside the moves, and a score is the field after
    /// the FEN. A number before the FEN may be an index or a result, so it is not read.
    pub fn from_row(row: &[&str]) -> Option<Self> {
        let fen = row.iter().copied().position(is_fen)?;
        let is_number = |&index: &usize| row.get(index).is_some_and(|field| is_score(field));
        Some(match row.iter().copied().position(is_move_list) {
            Some(moves) if row[moves].contains(' ') => {
                let rating = [moves + 1, moves.wrapping_sub(1)].into_iter().find(is_number);
                Self { fen, moves: Some(moves), rating, ..Self::default() }
            }
            Some(moves) => Self { fen, moves: Some(moves), ..Self::default() },
            None => {
                let score = (fen + 1 < row.len()).then_some((fen + 1, ScoreUnit::Unlabelled));
                Self { fen, score, max_count: Some(fen + 2), ..Self::default() }
            }
        })
    }

    pub fn parse_row(self, row: &[&str]) -> Result<(Position, Annotation)> {
        if let Some(count) = self.max_count {
            let has_extra_columns = row.iter().skip(count).any(|field| !field.is_empty());
            ensure!(
                !has_extra_columns,
                "more than {count} columns; a header can name `fen` and `score`"
            );
        }
        let get_field =
            |index: Option<usize>| row.get(index?).copied().filter(|field| !field.is_empty());
        let position = parse_fen(
            get_field(Some(self.fen)).context("the `fen` column is empty")?,
            Castling::Detect,
        )?;
        let score = match (
            get_field(self.mate),
            self.score.and_then(|(index, unit)| Some((get_field(Some(index))?, unit))),
        ) {
            (_, Some((text, unit))) => Some(parse_score(text, unit)?),
            (Some(moves), None) => Some(parse_mate(moves)?),
            (None, None) => None,
        };
        let mut current = position.clone();
        let play = |word| current.parse_any_notation(word).inspect(|&mv| current.make_move(mv));
        let moves = get_field(self.moves)
            .unwrap_or_default()
            .split_whitespace()
            .map(play)
            .collect::<Result<Vec<_>>>()?;
        let result = get_field(self.result).and_then(parse_result);
        let annotation = match (score, moves.len()) {
            (None, 0) if result.is_none() => Annotation::None,
            (None, 2..) => Annotation::Puzzle {
                moves,
                rating: get_field(self.rating).map(parse_rating).transpose()?,
            },
            _ => Annotation::Label(score, moves.first().copied(), result),
        };
        Ok((position, annotation))
    }
}

fn parse_number(name: &str, text: &str) -> Result<f32> {
    let number = text
        .replace(',', ".")
        .replace('−', "-")
        .parse()
        .ok()
        .filter(|number: &f32| number.is_finite());
    number.with_context(|| format!("the {name} `{}` is not a number", truncate_for_message(text)))
}

fn parse_mate(moves: &str) -> Result<ScoreLabel> {
    let moves = parse_number("mate distance", moves)?;
    Ok(ScoreLabel::Mate(Color::from_white(moves.is_sign_positive()), moves.abs() as u8))
}

/// Parses pawns, or a mate such as `#-2`.
pub fn parse_pawns(text: &str) -> Result<ScoreLabel> {
    parse_score(text, ScoreUnit::Pawns)
}

fn parse_score(text: &str, unit: ScoreUnit) -> Result<ScoreLabel> {
    if let Some(moves) = text.strip_prefix('#') {
        return parse_mate(moves);
    }
    let number = parse_number("score", text)?;
    ensure!(
        unit != ScoreUnit::WholeCentipawns || number.fract() == 0.0,
        "the evaluation {number} is not whole centipawns; name its column `pawns` or `cp`"
    );
    Ok(match unit {
        ScoreUnit::Unlabelled => ScoreLabel::Unlabelled(number),
        ScoreUnit::Pawns => ScoreLabel::Centipawns(convert_pawns(number)),
        ScoreUnit::Centipawns | ScoreUnit::WholeCentipawns => ScoreLabel::Centipawns(number),
    })
}

fn parse_rating(text: &str) -> Result<u32> {
    // 1.500 may be 1,500 with a thousands separator.
    let rating = parse_number("rating", text)?;
    ensure!(rating >= 0.0 && rating.fract() == 0.0, "the rating is not a whole number");
    Ok(rating as u32)
}
