//! Parsing input lines into commands, through vampirc-uci.

use anyhow::{Context, Result, bail};
use vampirc_uci::{Serializable, UciMessage, parse_one};

use super::go::{Go, parse_go};
use crate::formats::truncate_for_message;

/// A line with more unknown words than this before its command is not one.
const MAX_UNKNOWN_WORDS: usize = 8;

/// A line that was understood. What depends on the engine's state is still text.
#[derive(Debug, PartialEq, Eq)]
pub enum Command<'a> {
    Uci,
    IsReady,
    NewGame,
    SetOption {
        name: String,
        value: String,
    },
    /// The words after `position`.
    Position(&'a str),
    Go(Go<'a>),
    Stop,
    PonderHit,
    Quit,
    ShowBoard,
    Evaluate,
    Flip,
    Help,
    /// A command of the protocol that asks nothing of this engine.
    Ignored,
}

/// Reads a line. As the protocol asks, words before the first known one are passed over.
pub fn parse_command(line: &str) -> Result<Command<'_>> {
    match line.trim().to_ascii_lowercase().as_str() {
        "" => return Ok(Command::Ignored),
        "d" => return Ok(Command::ShowBoard),
        "eval" => return Ok(Command::Evaluate),
        "flip" => return Ok(Command::Flip),
        "help" => return Ok(Command::Help),
        _ => {}
    }
    let mut words = iter_words_with_suffixes(line).take(MAX_UNKNOWN_WORDS + 1);
    let command =
        words.find_map(|(word, rest)| parse_from_keyword(&word.to_ascii_lowercase(), rest));
    command.with_context(|| format!("unknown command `{}`", truncate_for_message(line)))?
}

fn parse_from_keyword<'a>(keyword: &str, rest: &'a str) -> Option<Result<Command<'a>>> {
    Some(Ok(match keyword {
        "go" => Command::Go(parse_go(rest)),
        "position" => Command::Position(rest),
        "setoption" => return Some(parse_setoption(rest)),
        "debug" | "register" => Command::Ignored,
        _ => match parse_keyword(keyword)? {
            UciMessage::Uci => Command::Uci,
            UciMessage::IsReady => Command::IsReady,
            UciMessage::UciNewGame => Command::NewGame,
            UciMessage::Stop => Command::Stop,
            UciMessage::PonderHit => Command::PonderHit,
            UciMessage::Quit => Command::Quit,
            _ => return None,
        },
    }))
}

/// Each word of `text`, with the text that follows it.
fn iter_words_with_suffixes(mut text: &str) -> impl Iterator<Item = (&str, &str)> {
    std::iter::from_fn(move || {
        let trimmed = text.trim_start();
        let word;
        (word, text) = trimmed.split_once(char::is_whitespace).unwrap_or((trimmed, ""));
        (!word.is_empty()).then_some((word, text))
    })
}

/// Parses a command without arguments. vampirc-uci matches prefixes, and would take `quitting` for
/// `quit`, so its result must serialise to `word`. It panics on some words that start with `go`.
fn parse_keyword(word: &str) -> Option<UciMessage> {
    let is_safe = word.len() < 16
        && word.bytes().all(|byte| byte.is_ascii_lowercase())
        && !word.starts_with("go");
    is_safe.then(|| parse_one(word)).filter(|message| message.serialize() == word)
}

fn parse_setoption(arguments: &str) -> Result<Command<'static>> {
    let UciMessage::SetOption { name, value } = parse_one(&format!("setoption {arguments}")) else {
        bail!("expected `setoption name NAME value VALUE`");
    };
    let value = value.as_deref().map(str::trim).filter(|&value| value != "<empty>");
    let name = Vec::from_iter(name.split_whitespace()).join(" ");
    Ok(Command::SetOption { name, value: value.unwrap_or_default().into() })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::formats::Castling;
    use crate::game::testing::create_seeded_config;
    use crate::uci::position::parse_position;

    #[test]
    fn keywords_are_case_insensitive_whole_words() {
        assert_eq!(parse_command("joho IsReady").unwrap(), Command::IsReady);
        assert_eq!(parse_command("ucinewgame").unwrap(), Command::NewGame);
        for line in ["xboard", "quitting", "uciok", "stopwatch 3"] {
            assert!(parse_command(line).unwrap_err().to_string().contains(line));
        }
    }

    #[test]
    fn option_value_is_the_rest_of_the_line() {
        for (text, name, value) in [
            ("name  Move   Overhead value 5", "Move Overhead", "5"),
            ("NAME ModelPath VALUE C:\\Mé  Files\\value x", "ModelPath", "C:\\Mé  Files\\value x"),
            ("name ModelPath value <empty>", "ModelPath", ""),
            ("name ModelPath value", "ModelPath", ""),
            ("name Clear Hash", "Clear Hash", ""),
        ] {
            let expected = Command::SetOption { name: name.into(), value: value.into() };
            assert_eq!(parse_command(&format!("setoption {text}")).unwrap(), expected);
        }
    }

    const WORDS: &str = "go|position|setoption|name|value|startpos|fen|moves|searchmoves|ponder|infinite|perft|depth|mate|wtime|\
                         movestogo|e2e4|0000|-?[0-9]{1,22}|4k3/8/8/8/8/8/8/4K2R|w|K|-|\\PC{0,6}";

    proptest! {
        #![proptest_config(create_seeded_config(20_000))]

        #[test]
        fn arbitrary_line_gives_a_command_or_an_error_message(words in prop::collection::vec(WORDS, 0..9)) {
            let line = words.join(" ");
            let error = match parse_command(&line) {
                Ok(Command::Position(rest)) => parse_position(rest, Castling::Standard).err(),
                other => other.err(),
            };
            prop_assert!(error.is_none_or(|error| ["unknown command `", "expected `", "bad FEN `", "move "].iter().any(|prefix| error.to_string().starts_with(prefix))));
        }
    }
}
