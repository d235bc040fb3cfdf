//! Parsing a UCI teacher's output.

use std::collections::BTreeMap;
use std::io::{BufReader, Read};
use std::mem::take;

use crossbeam_channel::Sender;

use crate::formats::LineReader;

/// These limits bound the memory that a teacher's output takes.
const MAX_RESPONSE_BYTES: usize = 4096;
const MAX_RANK: u16 = 500;
/// Other lines are discarded.
const RESPONSE_PREFIXES: [&str; 5] = ["id ", "option ", "uciok", "readyok", "bestmove"];
const MATE: i32 = 32_000;
/// Scores of greater magnitude are mates.
pub const MAX_CENTIPAWNS: i32 = 30_000;

/// A line that is not `info`, and what the `info` lines before it ended on, by rank from 1.
pub type Response = (String, BTreeMap<u16, InfoLine>);

/// What an `info` line says of one line of play.
#[derive(Default)]
pub struct InfoLine {
    pub score: Option<i16>,
    pub is_exact: bool,
    pub moves: String,
}

/// Forwards the teacher's responses. `info` lines are aggregated here, so that the receiver wakes
/// once per search.
pub fn forward_responses(output: impl Read, responses: &Sender<Response>) {
    let (mut variations, mut rank) = (BTreeMap::<u16, InfoLine>::new(), 1);
    for line in LineReader::new(BufReader::new(output)).map_while(Result::ok) {
        let line = line.text.trim();
        let line = &line[..line.floor_char_boundary(MAX_RESPONSE_BYTES)];
        if line.starts_with("info") {
            merge_info(line, &mut variations, &mut rank);
        } else if RESPONSE_PREFIXES.iter().any(|prefix| line.starts_with(prefix)) {
            let final_lines =
                if line.starts_with("bestmove") { take(&mut variations) } else { BTreeMap::new() };
            rank = 1;
            if responses.send((line.into(), final_lines)).is_err() {
                return;
            }
        }
    }
}

/// Merges an `info` line into `variations`. Its attributes may come in any order, and a PV may be
/// on a separate line from its score, in which case it has the `rank` last named.
fn merge_info(info: &str, variations: &mut BTreeMap<u16, InfoLine>, rank: &mut u16) {
    let words: Vec<_> =
        info.split_ascii_whitespace().take_while(|&word| word != "string").collect();
    let get_arguments =
        |key| words.iter().position(|&word| word == key).map(|index| &words[index + 1..]);
    let score = get_arguments("score").and_then(parse_score);
    let is_move = |word: &&str| word.as_bytes().get(1).is_some_and(u8::is_ascii_digit);
    let moves = get_arguments("pv")
        .map(|words| Vec::from_iter(words.iter().copied().take_while(is_move)).join(" "));
    let named_rank = get_arguments("multipv").and_then(|words| words.first()?.parse().ok());
    *rank = named_rank.or(score.and(moves.as_ref()).map(|_| 1)).unwrap_or(*rank);
    let is_exact = !words.iter().any(|word| word.ends_with("bound"));
    if (score.is_some() || moves.is_some()) && *rank <= MAX_RANK {
        let line = variations.entry(*rank).or_default();
        if is_exact || !line.is_exact {
            line.is_exact = if score.is_some() { is_exact } else { line.is_exact };
            line.score = score.or(line.score);
            line.moves = moves.unwrap_or(take(&mut line.moves));
        }
    }
}

fn parse_score(words: &[&str]) -> Option<i16> {
    Some(match (*words.first()?, words.get(1)?.parse::<i32>().ok()?) {
        ("cp", centipawns) => centipawns.clamp(-MAX_CENTIPAWNS, MAX_CENTIPAWNS),
        ("mate", moves @ 1..) => MATE - (2 * moves.min(500) - 1),
        ("mate", moves) => -MATE - 2 * moves.max(-500),
        _ => return None,
    } as i16)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scores_are_centipawns_or_count_plies_to_mate() {
        for (info, score) in [
            ("info depth 5 multipv 1 score cp -37 nodes 9 pv e2e4", Some(-37)),
            ("info depth 5 score mate 2 pv e2e4", Some(31_997)),
            ("info depth 5 score mate -2 pv e2e4", Some(-31_996)),
            ("info depth 5 score cp 99999", Some(30_000)),
            ("info string score cp 1", None),
            ("info score cp", None),
        ] {
            let mut variations = BTreeMap::new();
            merge_info(info, &mut variations, &mut 1);
            assert_eq!(variations.get(&1).and_then(|line| line.score), score, "{info}");
        }
    }

    #[test]
    fn last_exact_score_of_each_rank_is_kept_until_bestmove() {
        let printed = "info multipv 1 score cp 5 pv a2a3\ninfo multipv 2 score cp 1 pv h2h3\n\
            info score cp 9 pv e2e4 e7e5\ninfo multipv 2 score cp 7 upperbound pv g2g3\n\
            bestmove e2e4\ninfo score cp 3 lowerbound\nbestmove d2d4\n\
            info pv a2a4 a7a5 score cp 2\ninfo multipv 2 score cp 1\ninfo pv h2h4\nbestmove a2a4\n";
        let (sender, responses) = crossbeam_channel::unbounded();
        forward_responses(printed.as_bytes(), &sender);
        let next = || {
            let variations = responses.recv().unwrap().1.into_values();
            variations
                .map(|found| format!("{} {}", found.score.unwrap(), found.moves))
                .collect::<Vec<_>>()
        };
        assert_eq!(next(), ["9 e2e4 e7e5", "1 h2h3"]);
        assert_eq!(next(), ["3 "]);
        assert_eq!(next(), ["2 a2a4 a7a5", "1 h2h4"]);
    }
}
