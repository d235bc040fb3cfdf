//! A review as PGN annotations.

use super::GameReview;
use crate::formats::pgn::format_line;
use crate::game::{Game, Note};

/// Returns `game` with the evaluations, marks, reasons and better lines beside its own annotations.
pub fn annotate_game(game: &Game, review: &GameReview) -> Game {
    let (mut notes, mut mistakes) = (Vec::new(), review.mistakes.iter().peekable());
    for (ply, (position, mv)) in game.iter_plies().enumerate() {
        let mistake = mistakes.next_if(|mistake| mistake.ply == ply);
        // As on Lichess, a checkmate has no evaluation.
        if !mv.is_some_and(|mv| position.with_move(mv).is_checkmate()) {
            let score = review.scores[ply + 1].format_pawns();
            let explanation = mistake.map_or_default(|mistake| format!(" {}", mistake.explanation));
            notes.push((
                ply + 1,
                Note::Comment(format!("[%eval {}]{explanation}", score.trim_start_matches('+'))),
            ));
        }
        if let Some(mistake) = mistake {
            notes.push((ply + 1, Note::Glyph(mistake.judgement as u8)));
            notes.push((ply + 1, Note::Variation(format_line(&position, &mistake.better_line))));
        }
    }
    let mut annotated = game.clone();
    annotated.notes = merge_notes(notes, &game.notes);
    annotated
}

/// Readers take a move's first evaluation, so the new comment goes before the game's own. Notes
/// that the game already has are not repeated.
fn merge_notes(mut notes: Vec<(usize, Note)>, own_notes: &[(usize, Note)]) -> Vec<(usize, Note)> {
    let is_same = |new: &Note, own: &Note| match (new, own) {
        (Note::Variation(new), Note::Variation(own)) => new.join(" ") == own.join(" "),
        _ => new == own,
    };
    notes.retain(|(ply, new)| {
        let mut same_ply = own_notes[own_notes.partition_point(|own| own.0 < *ply)..]
            .iter()
            .take_while(|own| own.0 == *ply);
        !same_ply.any(|(_, own)| is_same(new, own))
    });
    let (variations, mut merged): (Vec<_>, Vec<_>) =
        notes.into_iter().partition(|(_, note)| matches!(note, Note::Variation(_)));
    merged.extend(own_notes.iter().cloned().chain(variations));
    merged.sort_by_key(|(ply, note)| (*ply, !matches!(note, Note::Glyph(_))));
    merged
}
