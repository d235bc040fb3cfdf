//! Splitting one line of PGN into tokens.

use pgn_reader::{Nag, RawTag};
use shakmaty::san::San;

use crate::formats::notation::{is_annotation_symbol, is_dash, parse_san};

pub enum Token<'a> {
    Tag(&'a str, String),
    /// A comment, and whether it continues on the next line.
    Comment(&'a str, bool),
    /// A move number, and whether it has an ellipsis.
    MoveNumber(u32, bool),
    Move(San),
    /// `0-0`, which is castling or a double forfeit.
    ZeroZero,
    Result(&'static str),
    VariationStart,
    VariationEnd,
    /// A NAG or a symbol such as `!?`.
    Annotation,
    Invalid(&'a str),
}

pub fn is_separator(character: char) -> bool {
    character.is_whitespace() || character == ','
}

/// Removes the next token from `text`.
pub fn take_token<'a>(text: &mut &'a str) -> Option<Token<'a>> {
    let rest = text.trim_start_matches(is_separator);
    let token;
    (token, *text) = match rest.as_bytes().first()? {
        b'{' => split_comment(&rest[1..]),
        b';' => (Token::Comment(&rest[1..], false), ""),
        b'(' => (Token::VariationStart, &rest[1..]),
        b')' => (Token::VariationEnd, &rest[1..]),
        b'[' => split_tag(&rest[1..]).unwrap_or((Token::Invalid(rest), "")),
        _ => split_word(rest),
    };
    Some(token)
}

/// Splits `text`, which is inside a comment, at the comment's end.
pub fn split_comment(text: &str) -> (Token<'_>, &str) {
    let (comment, rest) = text.split_once('}').unzip();
    (Token::Comment(comment.unwrap_or(text), comment.is_none()), rest.unwrap_or_default())
}

/// The value ends at the first quote before a `]`, since many files do not escape quotes.
fn split_tag(text: &str) -> Option<(Token<'_>, &str)> {
    let (name, text) = text.split_once('"')?;
    let name = name.trim();
    let is_name = name.starts_with(char::is_alphabetic)
        && name.chars().all(|c| c.is_alphanumeric() || "_+#=:-".contains(c));
    let mut ends = text.match_indices('"').filter_map(|(index, _)| {
        Some((&text[..index], text[index + 1..].trim_start().strip_prefix(']')?))
    });
    let is_unescaped = |(value, _): &(&str, _)| {
        value.bytes().rev().take_while(|&byte| byte == b'\\').count() % 2 == 0
    };
    // A final backslash may be a Windows path's.
    let (value, rest) =
        ends.clone().find(is_unescaped).or_else(|| ends.next()).filter(|_| is_name)?;
    Some((Token::Tag(name, RawTag(value.as_bytes()).decode_utf8_lossy().into_owned()), rest))
}

fn split_word(text: &str) -> (Token<'_>, &str) {
    let is_dot = |c: char| c == '.' || c == '…';
    let after_digits = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let after_dots = after_digits.trim_start_matches(is_dot);
    let (digits, dots) = (
        &text[..text.len() - after_digits.len()],
        &after_digits[..after_digits.len() - after_dots.len()],
    );
    if !dots.is_empty() && digits != "0" {
        let after_spaces = after_dots.trim_start();
        let rest = after_spaces.trim_start_matches(is_dot);
        return match digits.parse() {
            Ok(number) => {
                (Token::MoveNumber(number, dots != "." || rest.len() < after_spaces.len()), rest)
            }
            Err(_) if digits.is_empty() => (Token::Annotation, rest),
            Err(_) => (Token::Invalid(digits), rest),
        };
    }
    let is_boundary = |&(_, c): &(usize, char)| {
        c.is_whitespace() || matches!(c, '{' | '(' | ')' | '[' | ';' | '$' | ',')
    };
    let end = text.char_indices().skip(1).find(is_boundary).map_or(text.len(), |(index, _)| index);
    (classify_word(&text[..end]), &text[end..])
}

fn classify_word(word: &str) -> Token<'_> {
    if word.starts_with(|c: char| c.is_ascii_alphabetic())
        && let Some(san) = parse_san(word)
    {
        return Token::Move(san);
    }
    match word.replace(is_dash, "-").as_str() {
        "1-0" | "1:0" => Token::Result("1-0"),
        "0-1" | "0:1" => Token::Result("0-1"),
        "1/2-1/2" | "½-½" | "1/2" | "½" | "0.5-0.5" | "½:½" => Token::Result("1/2-1/2"),
        "*" => Token::Result("*"),
        "0-0" => Token::ZeroZero,
        "--" | "Z0" | "0000" | "@@@@" => Token::Move(San::Null),
        // En passant, novelty, diagram and editorial comment.
        "e.p." | "ep" | "N" | "D" | "RR" => Token::Annotation,
        _ if word.chars().all(is_annotation_symbol) => Token::Annotation,
        _ if Nag::from_ascii(word.as_bytes()).is_ok() => Token::Annotation,
        _ => match (word.bytes().all(|byte| byte.is_ascii_digit()), word.parse()) {
            (true, Ok(number @ 1..)) => Token::MoveNumber(number, false),
            _ => parse_san(word).map_or(Token::Invalid(word), Token::Move),
        },
    }
}
