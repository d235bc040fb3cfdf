//! The annotations of a game's mainline.

/// An annotation that follows a move.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Note {
    /// A numeric annotation glyph (NAG), such as 2 for `?`.
    Glyph(u8),
    /// A comment, without its braces.
    Comment(String),
    /// The PGN tokens of an alternative to the move, between its parentheses.
    Variation(Vec<String>),
    /// The remaining annotations exceeded the reader's size limit, and were not kept.
    Overflow,
}
