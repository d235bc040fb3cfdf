//! PGN: one reader, which yields [`Game`](crate::game::Game)s, and one writer.
//!
//! pgn-reader's own parser skips the words that it does not recognise, and would then play the next
//! move for the wrong side. So `tokens` classifies every byte, and an unknown word is an error.

mod notes;
mod reader;
mod tokens;
mod writer;

pub use notes::MAX_NOTE_BYTES;
pub use reader::{PgnError, PgnReader};
pub use writer::{format_game, format_line, format_numbered_move};

#[cfg(test)]
mod tests;
