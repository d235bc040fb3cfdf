//! Parsing `position`.
//!
//! vampirc-uci rejects short and Chess960 FENs, and silently drops the moves after an invalid one,
//! so the FEN and the moves go to shakmaty, which has to validate them in any case.

use anyhow::{Context, Result, bail};

use crate::formats::{Castling, parse_fen, truncate_for_message};
use crate::game::{Game, Position};

/// The game that a `position` command describes.
pub fn parse_position(text: &str, castling: Castling) -> Result<Game> {
    let mut words = text.split_whitespace();
    let start: Vec<&str> =
        words.by_ref().take_while(|word| !word.eq_ignore_ascii_case("moves")).collect();
    let mut game = Game::new(match start[..] {
        [keyword] if keyword.eq_ignore_ascii_case("startpos") => Position::default(),
        [keyword, ref fen @ ..] if keyword.eq_ignore_ascii_case("fen") => {
            parse_fen(&fen.join(" "), castling)?
        }
        _ => bail!(
            "expected `startpos` or `fen FEN` and then `moves`, not `{}`",
            truncate_for_message(&start.join(" "))
        ),
    });
    for (word, number) in words.zip(1..) {
        game.make_move(
            game.get_position().parse_uci_move(word).with_context(|| format!("move {number}"))?,
        );
    }
    Ok(game)
}
