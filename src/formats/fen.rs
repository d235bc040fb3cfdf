//! Parsing and formatting FEN.

use anyhow::{Context, Result, ensure};
use shakmaty::fen::Fen;
use shakmaty::{Castles, CastlingMode};

use super::truncate_for_message;
use crate::game::Position;

/// How to read castling rights whose king or rook is off the standard squares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Castling {
    /// The rights are dropped as stale, unless they are written as rook files (Shredder-FEN).
    Standard,
    /// They are Chess960 rights.
    Chess960,
    /// They are Chess960 rights if every right in the field has its rook.
    Detect,
}

/// Reads a FEN. Fields after the board may be left out.
///
/// ```
/// use bearfly::formats::{Castling, parse_fen};
///
/// let position = parse_fen("4k3/8/8/8/8/8/8/4K2R w K -", Castling::Detect)?;
/// assert_eq!(position.list_legal_moves().len(), 15);
/// # anyhow::Ok(())
/// ```
pub fn parse_fen(text: &str, castling: Castling) -> Result<Position> {
    let read = || {
        // Word processors turn a lone hyphen into a dash.
        let fields = Vec::from_iter(
            text.split_whitespace()
                .map(|field| if ["–", "—"].contains(&field) { "-" } else { field }),
        );
        let setup = fields.join(" ").parse::<Fen>()?.into_setup();
        ensure!(
            setup.pockets.is_none()
                && setup.remaining_checks.is_none()
                && setup.promoted.is_empty(),
            "pockets, promoted pieces and check counters belong to other variants"
        );
        let chess960 = match castling {
            Castling::Standard => {
                fields.get(2).is_some_and(|rights| rights.chars().any(|c| !"KQkq-".contains(c)))
            }
            Castling::Chess960 => true,
            Castling::Detect => Castles::from_setup(&setup, CastlingMode::Chess960).is_ok(),
        };
        Position::from_setup(setup, CastlingMode::from_chess960(chess960))
    };
    read().with_context(|| format!("bad FEN `{}`", truncate_for_message(text)))
}

impl Position {
    /// The position as a six-field FEN, with the en-passant field that the networks see.
    pub fn to_fen(&self) -> String {
        let mut fen = String::with_capacity(96);
        self.append_fen(&mut fen);
        fen
    }

    /// Appends [`Self::to_fen`] to `text`.
    pub fn append_fen(&self, text: &mut String) {
        Fen::try_from_setup(self.to_setup())
            .unwrap_or_else(|lossy| lossy.ignore())
            .append_to_string(text);
    }
}

/// Returns whether `word` has the eight ranks of a FEN's first field.
pub(super) fn is_board(word: &str) -> bool {
    word.bytes().filter(|&byte| byte == b'/').count() == 7
        && word.contains(['k', 'K'])
        && !word.contains([':', '.'])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::game::testing::{create_seeded_config, generate_random_positions};

    #[test]
    fn fen_round_trips() {
        for position in generate_random_positions(5, 3000) {
            let read = parse_fen(&position.to_fen(), Castling::Detect).unwrap();
            assert_eq!((read.get_keys(), read.to_fen()), (position.get_keys(), position.to_fen()));
        }
    }

    #[test]
    fn irregular_playable_positions_are_accepted() {
        for (fen, moves) in [
            ("4k3/8/8/8/8/8/8/4K3 w KQkq -", 5),
            ("4k3/8/8/8/8/8/8/4K2R w K e6", 15),
            ("4k3/8/3N1N2/8/8/8/8/4K3 b - -", 3),
            ("kBQQQQQQ/BR5Q/Q6Q/Q6Q/Q6Q/Q6Q/Q6Q/QQQQQQQK w - -", 271),
        ] {
            assert_eq!(parse_fen(fen, Castling::Detect).unwrap().list_legal_moves().len(), moves);
        }
    }

    #[test]
    fn a_displaced_rook_castles_only_in_chess960() {
        let castles = |fen, castling| {
            parse_fen(fen, castling).unwrap().list_legal_moves().iter().any(|mv| mv.is_castle())
        };
        assert!(!castles("4k3/8/8/8/8/8/8/4K1R1 w K -", Castling::Standard));
        assert!(castles("4k3/8/8/8/8/8/8/4K1R1 w G -", Castling::Standard));
        assert!(castles("4k3/8/8/8/8/8/8/4K1R1 w K -", Castling::Detect));
        assert!(!castles("4k3/8/8/8/8/8/8/4K1R1 w KQ -", Castling::Detect));
    }

    proptest! {
        #![proptest_config(create_seeded_config(20_000))]

        #[test]
        fn parsed_positions_never_allow_a_king_capture(
            ranks in prop::collection::vec("8|[1pnbrqPNBRQ]{8}|3[pP]4|3[pP]{2}3|[rR]6[rR]", 6),
            rest in " [wb] (-|[KQkqA-Ha-h]{1,4}) (-|[de][36]) [0-9]{1,10} [0-9]{1,10}",
        ) {
            let fen = format!("r3k2r/{}/R3K2R{rest}", ranks.join("/"));
            if let Ok(position) = parse_fen(&fen, Castling::Detect) {
                for mv in position.list_legal_moves() {
                    let mut replies = position.with_move(mv).list_legal_moves().into_iter();
                    prop_assert!(replies.all(|reply| reply.capture() != Some(shakmaty::Role::King)));
                }
            }
        }

        #[test]
        fn invalid_text_gives_a_fen_error(text in "\\PC{0,90}|[1-8/kKpP~\\[\\]+ wb-]{0,90}") {
            if let Err(error) = parse_fen(&text, Castling::Detect) {
                prop_assert!(error.to_string().starts_with("bad FEN"));
            }
        }
    }
}
