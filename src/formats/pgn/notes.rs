//! Collecting a game's comments, glyphs and variations.

use pgn_reader::Nag;

use super::tokens::Token;
use super::writer::format_comment;
use crate::formats::MAX_LINE_BYTES;
use crate::formats::notation::is_annotation_symbol;
use crate::game::Note;

/// The limit on a game's annotations.
pub const MAX_NOTE_BYTES: usize = MAX_LINE_BYTES;

/// The symbols of each glyph beyond `!` and `?`.
const GLYPH_SYMBOLS: [(u8, &[&str]); 16] = [
    (3, &["‼"]),
    (4, &["⁇"]),
    (5, &["⁉"]),
    (6, &["⁈"]),
    (7, &["□"]),
    (10, &["="]),
    (13, &["∞", "~"]),
    (14, &["⩲", "+=", "+/="]),
    (15, &["⩱", "=+", "=/+"]),
    (16, &["±", "+/-"]),
    (17, &["∓", "-/+"]),
    (18, &["+-", "+−", "+–"]),
    (19, &["-+", "−+", "–+"]),
    (22, &["⊙", "⨀"]),
    (146, &["N"]),
    (220, &["D"]),
];

/// The notes so far, each with the number of mainline moves before it.
#[derive(Default)]
pub struct NoteCollector {
    pub notes: Vec<(usize, Note)>,
    byte_count: usize,
}

impl NoteCollector {
    /// `variation_depth` is the nesting depth of the comment.
    pub fn add_comment(&mut self, ply: usize, variation_depth: usize, comment: String) {
        match variation_depth {
            _ if !self.reserve_bytes(ply, &comment) => {}
            0 => self.notes.push((ply, Note::Comment(comment))),
            _ => self.extend_variation(format_comment(&comment)),
        }
    }

    /// Keeps the annotation in `token`, which was written as `text`, if it has one.
    /// `variation_depth` is the nesting depth after the token.
    pub fn add_token(&mut self, ply: usize, variation_depth: usize, token: &Token, text: &str) {
        let (word, symbols) = match token {
            Token::Move(_) => split_symbols(text),
            Token::Annotation => ("", text),
            _ => (text, ""),
        };
        if variation_depth == 0 && symbols.is_empty() || !self.reserve_bytes(ply, text) {
            return;
        }
        match (token, variation_depth) {
            (_, 0) | (Token::Annotation, _) => {}
            (Token::VariationStart, 1) => self.notes.push((ply, Note::Variation(Vec::new()))),
            (Token::Move(san), _) if !word.is_ascii() => self.extend_variation(san.to_string()),
            _ => self.extend_variation(word.into()),
        }
        match (parse_symbols(symbols), variation_depth) {
            (None, _) => {}
            (Some(Note::Comment(text)), 1..) => self.extend_variation(format_comment(&text)),
            (Some(Note::Glyph(glyph)), 1..) => self.extend_variation(format!("${glyph}")),
            (Some(note), _) => self.notes.push((ply, note)),
        }
    }

    fn extend_variation(&mut self, token: String) {
        if let Some((_, Note::Variation(tokens))) = self.notes.last_mut() {
            tokens.push(token);
        }
    }

    /// Returns whether `text` fits within `MAX_NOTE_BYTES`, and records the first that does not.
    fn reserve_bytes(&mut self, ply: usize, text: &str) -> bool {
        let had_room = self.byte_count < MAX_NOTE_BYTES;
        self.byte_count = self.byte_count.saturating_add(text.len() + 1);
        let has_room = self.byte_count < MAX_NOTE_BYTES;
        self.notes.extend((had_room && !has_room).then_some((ply, Note::Overflow)));
        has_room
    }
}

/// Splits `Qh5+!?` into the move with its check sign, and the symbols.
fn split_symbols(word: &str) -> (&str, &str) {
    if word.ends_with(|last: char| last.is_ascii_alphanumeric()) || word == "--" {
        return (word, "");
    }
    let symbols = &word[word.trim_end_matches(is_annotation_symbol).len()..];
    let has_evaluation_sign = GLYPH_SYMBOLS.iter().any(|(_, known)| known.contains(&symbols));
    let symbols =
        if has_evaluation_sign { symbols } else { symbols.trim_start_matches(['+', '#']) };
    word.split_at(word.len() - symbols.len())
}

/// Symbols that have no glyph become a comment.
fn parse_symbols(symbols: &str) -> Option<Note> {
    if symbols.chars().all(|symbol| ".…+#".contains(symbol)) || ["e.p.", "ep"].contains(&symbols)
    {
        return None;
    }
    let listed =
        GLYPH_SYMBOLS.iter().find(|(_, known)| known.contains(&symbols)).map(|entry| entry.0);
    let glyph = listed.or_else(|| Nag::from_ascii(symbols.as_bytes()).ok().map(|nag| nag.0));
    Some(glyph.map_or_else(|| Note::Comment(symbols.into()), Note::Glyph))
}
