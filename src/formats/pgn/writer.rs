//! Formatting a game as PGN.

use std::fmt::Write;

use shakmaty::Move;

use crate::game::{Game, Note, Position};

const MAX_LINE_LENGTH: usize = 79;

/// Returns `game` as PGN that ends with a blank line. Line breaks in tags and comments become
/// spaces.
pub fn format_game(game: &Game) -> String {
    let mut text = String::new();
    for (name, value) in list_tags(game) {
        let value = value.replace(char::is_control, " ").replace('\\', "\\\\").replace('"', "\\\"");
        let _ = writeln!(text, "[{name} \"{value}\"]");
    }
    let mut line_length = MAX_LINE_LENGTH;
    for token in list_movetext_tokens(game) {
        if line_length + 1 + token.len() > MAX_LINE_LENGTH {
            text.push('\n');
            line_length = 0;
        } else {
            text.push(' ');
        }
        text.push_str(&token);
        // A rest-of-line comment forces a line break.
        line_length += if token.starts_with(';') { MAX_LINE_LENGTH } else { token.len() + 1 };
    }
    text + "\n\n"
}

/// Returns the game's tags, and those that its result and its initial position require.
fn list_tags(game: &Game) -> Vec<(String, String)> {
    let (mut tags, fen) = (game.tags.clone(), game.get_initial_position().to_fen());
    let has_setup = fen != Position::default().to_fen();
    for (name, value, is_required) in [
        ("Result", "*", true),
        ("Variant", "Chess960", game.is_chess960()),
        ("SetUp", "1", has_setup && game.get_tag("FEN").is_none()),
        ("FEN", &fen, has_setup),
    ] {
        if is_required && game.get_tag(name).is_none() {
            tags.push((name.into(), value.into()));
        }
    }
    tags
}

pub(super) fn format_comment(comment: &str) -> String {
    let comment = comment.replace(char::is_control, " ");
    if comment.contains('}') { format!("; {comment}") } else { format!("{{ {comment} }}") }
}

fn list_movetext_tokens(game: &Game) -> Vec<String> {
    let (mut tokens, mut notes) = (Vec::new(), game.notes.iter().peekable());
    let mut append_notes = |tokens: &mut Vec<String>, ply: usize| {
        while let Some((_, note)) = notes.next_if(|note| note.0 <= ply) {
            match note {
                Note::Glyph(glyph) => tokens.push(format!("${glyph}")),
                Note::Comment(comment) => tokens.push(format_comment(comment)),
                Note::Variation(moves) => {
                    tokens.extend([&["(".into()], &moves[..], &[")".into()]].concat())
                }
                Note::Overflow => {}
            }
        }
    };
    for (ply, (position, mv)) in game.iter_plies().enumerate() {
        let token_count = tokens.len();
        append_notes(&mut tokens, ply);
        tokens.push(format_numbered_move(&position, mv, ply == 0 || tokens.len() > token_count));
    }
    append_notes(&mut tokens, usize::MAX);
    let result = game.get_tag("Result").filter(|result| ["1-0", "0-1", "1/2-1/2"].contains(result));
    tokens.push(result.unwrap_or("*").into());
    tokens
}

/// Returns `12. e4`, `e5`, or if `is_first` `12... e5`. `None` is a null move.
pub fn format_numbered_move(position: &Position, mv: Option<Move>, is_first: bool) -> String {
    let (number, san) =
        (position.get_fullmove_number(), mv.map_or("--".into(), |mv| position.format_san(mv)));
    match (position.get_side_to_move().is_white(), is_first) {
        (true, _) => format!("{number}. {san}"),
        (false, true) => format!("{number}... {san}"),
        (false, false) => san,
    }
}

/// Returns the numbered `moves` from `position`, as a variation has them.
pub fn format_line(position: &Position, moves: &[Move]) -> Vec<String> {
    let mut position = position.clone();
    let format_move = |(index, &mv): (usize, &Move)| {
        let text = format_numbered_move(&position, Some(mv), index == 0);
        position.make_move(mv);
        text
    };
    moves.iter().enumerate().map(format_move).collect()
}
