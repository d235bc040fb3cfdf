//! File formats, each read and written in one place.

#[cfg(feature = "tools")]
pub mod binpack;
mod fen;
mod json;
mod notation;
pub mod npz;
pub mod pgn;
pub mod polyglot;
mod records;
mod text;

pub use fen::{Castling, parse_fen};
pub use json::{parse_json, to_json};
pub use records::{Annotation, GamePly, Operations, Record, ScoreLabel, TextFormat, read_records};
pub use text::{
    LineReader, MAX_LINE_BYTES, NumberedLine, TextLine, decode_text, read_numbered_lines,
    truncate_for_message,
};
