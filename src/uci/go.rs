//! Parsing `go`, through vampirc-uci.
//!
//! vampirc-uci keeps only one of `ponder`, `infinite`, `movetime` and the clocks, stops at an
//! unknown word, and panics on large numbers. So each clause is screened, and then parsed on its
//! own.

use vampirc_uci::{UciMessage, UciTimeControl, parse_one};

use crate::formats::truncate_for_message;
use crate::search::Limits;

const MAX_ERRORS: usize = 8;
/// The largest numbers that vampirc-uci parses. No search reaches them.
const MAX_COUNT: i64 = u8::MAX as i64;
const MAX_LARGE: i64 = 999_999_999_999;

/// The keywords that take a number, each with the range that the number is clamped to.
const NUMERIC_KEYWORDS: [(&str, i64, i64); 10] = [
    ("wtime", -MAX_LARGE, MAX_LARGE),
    ("btime", -MAX_LARGE, MAX_LARGE),
    ("winc", -MAX_LARGE, MAX_LARGE),
    ("binc", -MAX_LARGE, MAX_LARGE),
    ("movetime", -MAX_LARGE, MAX_LARGE),
    ("movestogo", 0, MAX_COUNT),
    ("depth", 0, MAX_COUNT),
    ("mate", 0, MAX_COUNT),
    ("nodes", 0, MAX_LARGE),
    ("perft", 0, MAX_LARGE),
];

/// A `go` command. It is executed even with `errors`, because the client waits for `bestmove`.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Go<'a> {
    pub limits: Limits,
    /// Still text, because castling depends on the position.
    pub search_moves: Vec<&'a str>,
    pub perft: Option<u64>,
    pub errors: Vec<String>,
}

fn is_argument(word: &&str) -> bool {
    let mut keywords =
        NUMERIC_KEYWORDS.iter().map(|entry| entry.0).chain(["searchmoves", "ponder", "infinite"]);
    !keywords.any(|keyword| keyword.eq_ignore_ascii_case(word))
}

/// Parses the `arguments` that follow `go`.
pub fn parse_go(arguments: &str) -> Go<'_> {
    let (mut go, mut words, mut has_invalid_limit) =
        (Go::default(), arguments.split_whitespace().peekable(), false);
    while let Some(word) = words.next() {
        if let Some(&(keyword, min, max)) =
            NUMERIC_KEYWORDS.iter().find(|entry| entry.0.eq_ignore_ascii_case(word))
        {
            let argument = words.next_if(is_argument).unwrap_or_default();
            // As a float, a number beyond 64 bits saturates.
            let number = argument.parse::<f64>().ok().filter(|number| !number.is_nan());
            match number.map(|number| (number as i64).clamp(min, max)) {
                Some(depth) if keyword == "perft" => go.perft = Some(depth as u64),
                Some(number) => merge_clause(&mut go.limits, &format!("{keyword} {number}")),
                None => {
                    go.errors.push(format!(
                        "`{keyword}` needs a number, not `{}`",
                        truncate_for_message(argument)
                    ));
                    has_invalid_limit = true;
                }
            }
        } else if word.eq_ignore_ascii_case("searchmoves") {
            go.search_moves.extend(std::iter::from_fn(|| words.next_if(is_argument)));
        } else if is_argument(&word) {
            go.errors.push(format!(
                "ignored `{}`, which is not an argument of go",
                truncate_for_message(word)
            ));
        } else {
            merge_clause(&mut go.limits, word);
        }
        go.errors.truncate(MAX_ERRORS);
    }
    // The client intended a finite search, and would wait forever for an unbounded one.
    if has_invalid_limit && !go.limits.is_bounded() {
        go.limits.depth = Some(1);
    }
    go
}

fn merge_clause(limits: &mut Limits, clause: &str) {
    let UciMessage::Go { time_control, search_control } = parse_one(&format!("go {clause}")) else {
        return;
    };
    let to_milliseconds =
        |time: Option<vampirc_uci::Duration>| time.map(|time| time.num_milliseconds());
    match time_control {
        Some(UciTimeControl::Ponder) => limits.ponder = true,
        Some(UciTimeControl::Infinite) => limits.infinite = true,
        Some(UciTimeControl::MoveTime(time)) => limits.move_time = Some(time.num_milliseconds()),
        Some(UciTimeControl::TimeLeft {
            white_time,
            black_time,
            white_increment,
            black_increment,
            moves_to_go,
        }) => {
            let Limits { time, increment, .. } = limits;
            time.white = to_milliseconds(white_time).or(time.white);
            time.black = to_milliseconds(black_time).or(time.black);
            increment.white = to_milliseconds(white_increment).unwrap_or(increment.white);
            increment.black = to_milliseconds(black_increment).unwrap_or(increment.black);
            limits.moves_to_go = moves_to_go.map(u64::from).or(limits.moves_to_go);
        }
        None => {}
    }
    if let Some(search) = search_control {
        limits.depth = search.depth.map(u64::from).or(limits.depth);
        limits.mate = search.mate.map(u64::from).or(limits.mate);
        limits.nodes = search.nodes.or(limits.nodes);
    }
}

#[cfg(test)]
mod tests {
    use shakmaty::ByColor;

    use super::*;

    #[test]
    fn go_keeps_every_limit_and_clamps_large_numbers() {
        let go = parse_go(
            "PONDER searchmoves e2e4 d2d4 wtime -5 foo 3 btime 7 movetime 50 winc 1 binc 2 infinite \
             movestogo 300 depth 1000 mate 4 nodes 100000000000000000000000 ",
        );
        let expected = Limits {
            time: ByColor { white: Some(-5), black: Some(7) },
            increment: ByColor { white: 1, black: 2 },
            moves_to_go: Some(255),
            move_time: Some(50),
            depth: Some(255),
            nodes: Some(999_999_999_999),
            mate: Some(4),
            search_moves: Vec::new(),
            infinite: true,
            ponder: true,
        };
        assert_eq!(
            (go.limits, go.search_moves, go.errors.len()),
            (expected, vec!["e2e4", "d2d4"], 2)
        );
    }
}
