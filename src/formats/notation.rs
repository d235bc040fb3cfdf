//! Parsing moves in SAN and UCI notation.

use anyhow::{Context, Result};
use shakmaty::san::{San, SanPlus};
use shakmaty::uci::UciMove;
use shakmaty::{Move, Role};

use crate::formats::truncate_for_message;
use crate::game::Position;

/// Reads SAN, or what stands in for it: `e2e4`, `Ng1-f3`, `e8Q`, `0-0` and figurines.
pub fn parse_san(word: &str) -> Option<San> {
    let strict =
        |text: &str| text.parse::<SanPlus>().ok().filter(|san| is_complete_match(*san, text));
    strict(word).or_else(|| strict(&normalize_san(word))).map(|written| written.san)
}

/// shakmaty parses a prefix, and would read `e7e8q` as a move without a promotion.
fn is_complete_match(san: SanPlus, text: &str) -> bool {
    SanPlus::from_ascii_prefix(text.as_bytes()).is_ok_and(|read| read == (san, text.len()))
}

fn normalize_san(word: &str) -> String {
    let word = word.trim_end_matches(is_annotation_symbol);
    let word = word.strip_suffix("e.p.").or_else(|| word.strip_suffix("ep")).unwrap_or(word);
    let word: String =
        word.trim_end_matches(['+', '#']).chars().filter(|&c| !is_dash(c) && c != '=').collect();
    // Castling is written with zeros, or with Latin, Cyrillic or Greek letters.
    if word.chars().all(|c| "0oOоОοΟ".contains(c)) {
        return vec!["O"; word.chars().count()].join("-");
    }
    let letter = |c: char| match c {
        '×' | ':' => 'x',
        '♔'..='♟' => b"KQRBNP"[(c as usize - '♔' as usize) % 6].into(),
        _ => c,
    };
    let mut text: String = word.chars().map(letter).collect();
    if let Some(promotion) = text.chars().next_back().filter(|c| "qrbnQRBN".contains(*c)) {
        text.pop();
        text.extend(['=', promotion.to_ascii_uppercase()]);
    }
    text
}

impl Position {
    /// Reads a legal move in UCI notation. Castling may be `e1g1` or `e1h1`.
    pub fn parse_uci_move(&self, text: &str) -> Result<Move> {
        let written = text.to_ascii_lowercase().parse::<UciMove>().ok();
        let written =
            written.with_context(|| format!("`{}` is not a move", truncate_for_message(text)))?;
        let mv =
            written.to_move(self.as_chess()).ok().and_then(|mv| self.unpack_legal_move(mv.into()));
        mv.with_context(|| format!("illegal move {text} in {}", self.to_fen()))
    }

    /// Returns the legal move for `san`. It also accepts long algebraic notation and a missing `x`.
    pub fn resolve_san(&self, san: San) -> Result<Move> {
        let loosely = || {
            let San::Normal { role, file, rank, capture, to, promotion } = san else { return None };
            if let (Role::Pawn, Some(file), Some(rank)) = (role, file, rank) {
                let from = shakmaty::Square::from_coords(file, rank);
                return UciMove::Normal { from, to, promotion }.to_move(self.as_chess()).ok();
            }
            let taking = San::Normal { role, file, rank, capture: true, to, promotion };
            taking.to_move(self.as_chess()).ok().filter(|_| !capture)
        };
        san.to_move(self.as_chess())
            .or_else(|error| loosely().ok_or(error))
            .with_context(|| format!("cannot play `{san}` in {}", self.to_fen()))
    }

    /// Returns a legal move in SAN, with its check sign.
    pub fn format_san(&self, mv: Move) -> String {
        SanPlus::from_move(self.as_chess().clone(), mv).to_string()
    }

    /// The legal move that a word names, in any notation that `parse_san` reads.
    pub fn parse_any_notation(&self, word: &str) -> Result<Move> {
        self.resolve_san(
            parse_san(word)
                .with_context(|| format!("`{}` is not a move", truncate_for_message(word)))?,
        )
    }
}

/// Returns whether `character` is a hyphen, a dash or a minus sign.
pub(super) fn is_dash(character: char) -> bool {
    matches!(character, '-' | '\u{2010}'..='\u{2015}' | '\u{2212}')
}

/// Returns whether `character` occurs in annotations such as `!?`, `+/-` or `∞`.
pub(super) fn is_annotation_symbol(character: char) -> bool {
    is_dash(character) || "!?+#=/~<>±∓⩲⩱∞□⊙⨀↑→⇆⇄∆△⌓‼⁇⁉⁈†‡".contains(character)
}

#[cfg(test)]
mod tests {
    use shakmaty::CastlingMode;

    use crate::formats::{Castling, parse_fen};
    use crate::game::testing::generate_random_positions;

    #[test]
    fn every_move_round_trips_through_san_and_uci() {
        for position in generate_random_positions(14, 1000) {
            for mv in position.list_legal_moves() {
                let san = position.format_san(mv);
                for word in [san, mv.to_uci(CastlingMode::Chess960).to_string()] {
                    assert_eq!(position.parse_any_notation(&word).unwrap(), mv, "{word}");
                }
            }
        }
    }

    #[test]
    fn alternative_notations_parse_to_the_same_move() {
        let position = parse_fen("4k3/1P6/8/8/8/5p2/8/R3K1N1 w Q -", Castling::Detect).unwrap();
        for (uci, spellings) in [
            ("g1f3", "Nxf3 Nf3 Ng1-f3 Ng1xf3 ♘xf3 Nxf3!?"),
            ("b7b8q", "b8=Q+ b8Q b8q b7-b8=Q"),
            ("e1c1", "O-O-O 0-0-0 o-o-o e1c1"),
        ] {
            for word in spellings.split(' ') {
                assert_eq!(
                    position.parse_any_notation(word).ok(),
                    position.parse_uci_move(uci).ok()
                );
            }
        }
        for word in ["Sf3", "Nf9", "b8", "Nxh3", "Ra2z"] {
            assert!(position.parse_any_notation(word).is_err(), "{word}");
        }
    }
}
