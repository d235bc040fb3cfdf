//! Lines that start with a FEN: EPD, and the text formats of NNUE trainers.

use anyhow::{Context, Result, bail, ensure};
use shakmaty::{Color, KnownOutcome};

use super::record::parse_result;
use super::{Annotation, Operations, Record, ScoreLabel};
use crate::formats::{Castling, NumberedLine, parse_fen, truncate_for_message};
use crate::game::Position;

/// Returns `None` for a blank line or a comment.
pub fn parse_line((line, text): NumberedLine) -> Option<Record> {
    let content = match text.as_deref().map(str::trim) {
        // Perft suites in blocks have the position on an `epd` line, between `id` and `perft`
        // lines.
        Ok(text)
            if text.is_empty()
                || ["#", "id ", "perft "].iter().any(|prefix| text.starts_with(prefix)) =>
        {
            return None;
        }
        Ok(text) => parse_record(text.strip_prefix("epd ").unwrap_or(text)),
        Err(_) => Err(text.err()?),
    };
    Some(Record { line, content })
}

/// EPD gives its counters as `hmvc` and `fmvn`, but many files have all six fields instead.
fn parse_record(text: &str) -> Result<(Position, Annotation)> {
    ensure!(
        !text.starts_with('{'),
        "expected FEN or EPD, but found JSON; name a file of JSON lines .jsonl"
    );
    let text = ['"', '\'']
        .into_iter()
        .find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote))
        .unwrap_or(text);
    let head = &text[..text.find([';', '|']).unwrap_or(text.len())];
    let is_counter = |word: &str| word.trim_start_matches('-').starts_with(char::is_numeric);
    let (mut rest, mut fields) = (head, Vec::new());
    while let Some(word) = rest.split_whitespace().next()
        && !word.eq_ignore_ascii_case("moves")
        && (fields.len() < 4 || fields.len() < 6 && is_counter(word))
    {
        rest = &rest.trim_start()[word.len()..];
        fields.push(word);
    }
    let (fen, tail) = text.split_at(head.len() - rest.len());
    let (mut position, tail) = (parse_fen(fen, Castling::Detect)?, tail.trim_start());
    ensure!(
        fields.len() != 5 || position.get_halfmove_clock() < 100,
        "`{}` may be a score or a halfmove clock; give all six fields of the FEN",
        fields[4]
    );
    let mut words = tail.split_whitespace();
    let annotation = match words.next() {
        None => Annotation::None,
        Some(word) if word.eq_ignore_ascii_case("moves") => {
            for word in words {
                position.make_move(position.parse_any_notation(word)?);
            }
            Annotation::None
        }
        Some(word) if word.starts_with(['|', '[']) => parse_trainer_label(tail)?,
        Some(_) => {
            let operations = Operations::from_text(tail)?;
            if let (4, counters @ ([Some(_), _] | [_, Some(_)])) =
                (fields.len(), ["hmvc", "fmvn"].map(|opcode| operations.get_operand(opcode)))
            {
                let fen =
                    format!("{fen} {} {}", counters[0].unwrap_or("0"), counters[1].unwrap_or("1"));
                position = parse_fen(&fen, Castling::Detect)?;
            }
            Annotation::Operations(operations)
        }
    };
    Ok((position, annotation))
}

/// Parses bullet's `| SCORE | RESULT` or Ethereal's `[RESULT] SCORE`, in centipawns for White.
fn parse_trainer_label(text: &str) -> Result<Annotation> {
    let fields: Vec<_> = text[1..].split(['|', ']']).map(str::trim).collect();
    let (score, result) = match (text.starts_with('|'), &fields[..]) {
        (true, &[score, result]) | (false, &[result, score]) => (score, result),
        _ => bail!("expected `FEN | SCORE | RESULT` or `FEN [RESULT] SCORE`"),
    };
    let result =
        match result.parse::<f32>() {
            Ok(0.5) => Some(KnownOutcome::Draw),
            Ok(points @ (0.0 | 1.0)) => {
                Some(KnownOutcome::Decisive { winner: Color::from_white(points == 1.0) })
            }
            Ok(0.0..1.0) => None,
            _ => Some(parse_result(result).with_context(|| {
                format!("`{}` is not a game result", truncate_for_message(result))
            })?),
        };
    let centipawns = (!score.is_empty()).then(|| score.parse::<i32>()).transpose();
    let centipawns = centipawns.with_context(|| {
        format!("the score `{}` is not whole centipawns", truncate_for_message(score))
    })?;
    Ok(Annotation::Label(
        centipawns.map(|score| ScoreLabel::Centipawns(score as f32)),
        None,
        result,
    ))
}
