//! A review as one self-contained page. `page.js` draws the board from the moves' attributes.

use maud::{Markup, PreEscaped, html};
use shakmaty::{CastlingMode, Color, Move};
use strum::VariantArray;

use super::winning_chances::compute_win_percent;
use super::{GameReview, Judgement, Mistake};
use crate::formats::pgn::{format_line, format_numbered_move};
use crate::game::{Game, Note, Position};

/// The start of every page.
pub const PAGE_PREFIX: &str = r#"<!DOCTYPE html><html lang="en" data-generator="bearfly review">"#;
const TURNING_POINT_COUNT: usize = 3;

/// Renders each game with its review.
pub fn render_page(games: &[(Game, GameReview)]) -> String {
    let content = html! {
        head {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width, initial-scale=1";
            title { "Game review" }
            style { (PreEscaped(include_str!("page.css"))) }
        }
        body {
            @for (game, review) in games { (render_game(game, review)) }
            script { (PreEscaped(include_str!("page.js"))) }
        }
    };
    format!("{PAGE_PREFIX}{}</html>\n", content.into_string())
}

fn get_player_name(game: &Game, color: Color) -> &str {
    let tag = color.fold_wb("White", "Black");
    game.get_tag(tag).filter(|name| !["", "?"].contains(name)).unwrap_or(tag)
}

fn render_game(game: &Game, review: &GameReview) -> Markup {
    let details = ["Result", "Event", "Date", "Opening"].map(|tag| game.get_tag(tag));
    let details = Vec::from_iter(
        details.into_iter().flatten().filter(|value| !value.starts_with(['?', '*'])),
    );
    html! {
        article data-orientation=(Color::from_white(review.is_judged.white)) {
            header {
                h1 { (get_player_name(game, Color::White)) " – " (get_player_name(game, Color::Black)) }
                p { (details.join(" · ")) }
            }
            div.viewer {
                div.board role="img" {}
                (render_graph(review))
                nav {
                    button data-step="-1" aria-label="Previous move" { "←" }
                    output.score {}
                    button data-step="1" aria-label="Next move" { "→" }
                }
                p.note aria-live="polite" {}
            }
            div.summary {
                (render_accuracy(game, review))
                (render_turning_points(game, review))
                h2 { "Moves" }
                (render_moves(game, review))
            }
        }
    }
}

/// Draws White's winning chances. One unit across is a ply.
fn render_graph(GameReview { scores, mistakes, .. }: &GameReview) -> Markup {
    let get_height = |ply: usize| 100.0 - compute_win_percent(scores[ply]);
    let points =
        String::from_iter((0..scores.len()).map(|ply| format!("{ply},{:.1} ", get_height(ply))));
    let last_ply = (scores.len() - 1).max(1);
    html! {
        svg.graph viewBox={ "0 0 " (last_ply) " 100" } preserveAspectRatio="none"
            role="img" aria-label="White's winning chances" {
            polygon points={ "0,100 " (points) (last_ply) ",100" } {}
            path.midline d={ "M0 50H" (last_ply) } {}
            path.cursor d="M0 0V100" {}
            @for Mistake { ply, judgement, .. } in mistakes {
                path.mark.(judgement) d=(format!("M{} {:.1}h0", ply + 1, get_height(ply + 1))) {}
            }
        }
    }
}

fn render_accuracy(game: &Game, review: &GameReview) -> Markup {
    let count_mistakes = |color, judgement| {
        review
            .mistakes
            .iter()
            .filter(|mistake| (mistake.mover, mistake.judgement) == (color, judgement))
            .count()
    };
    html! {
        table {
            tr {
                td {} th { "Accuracy" }
                @for judgement in Judgement::VARIANTS {
                    th.(judgement) title=(judgement) { (judgement.get_symbol()) }
                }
            }
            @for color in Color::ALL {
                tr {
                    th scope="row" { (get_player_name(game, color)) }
                    td { @if let Some(accuracy) = review.accuracy[color] { (format!("{accuracy:.0}%")) } }
                    @for &judgement in Judgement::VARIANTS {
                        td { @if review.is_judged[color] { (count_mistakes(color, judgement)) } }
                    }
                }
            }
        }
    }
}

fn render_turning_points(game: &Game, review: &GameReview) -> Markup {
    let mut mistakes = Vec::from_iter(&review.mistakes);
    mistakes.sort_by(|left, right| right.loss.total_cmp(&left.loss));
    mistakes.truncate(TURNING_POINT_COUNT);
    mistakes.sort_by_key(|mistake| mistake.ply);
    html! {
        h2 { "Turning points" }
        @if mistakes.is_empty() { p { "No mistake was found." } }
        @for &Mistake { ply, judgement, ref explanation, .. } in mistakes {
            @let before = game.truncate_moves(ply);
            p {
                button.(judgement) data-ply=(ply + 1) {
                    (format_numbered_move(before.get_position(), game.get_moves()[ply], true))
                    (judgement.get_symbol())
                }
                " " (explanation)
            }
        }
    }
}

/// Has one button for each position, with all that the viewer shows for it.
fn render_moves(game: &Game, review: &GameReview) -> Markup {
    let (mut mistakes, mut notes) =
        (review.mistakes.iter().peekable(), game.notes.iter().peekable());
    let mut take_comments = |ply: usize| {
        let at_ply = std::iter::from_fn(|| notes.next_if(|note| note.0 <= ply));
        let texts = at_ply.filter_map(|(_, note)| {
            if let Note::Comment(text) = note { Some(strip_commands(text)) } else { None }
        });
        Vec::from_iter(texts).join(" ")
    };
    let format_squares = |mv: Move| mv.to_uci(CastlingMode::Standard).to_string();
    let positions_after = game
        .iter_plies()
        .skip(1)
        .map(|(position, _)| position)
        .chain([game.get_position().clone()]);
    let format_score = |ply: usize, position: &Position| {
        if position.is_checkmate() { "Checkmate".into() } else { review.scores[ply].format_pawns() }
    };
    html! {
        div.moves {
            @let start = game.get_initial_position();
            button data-ply="0" data-fen=(start.to_fen()) data-score=(format_score(0, start))
                data-note=(take_comments(0)) { "Start" }
            @for (ply, ((position, mv), after)) in game.iter_plies().zip(positions_after).enumerate() {
                @let mistake = mistakes.next_if(|mistake| mistake.ply == ply);
                @let explanation = mistake.map_or_default(|mistake| {
                    let line = format_line(&position, &mistake.better_line).join(" ");
                    format!("{} Better: {line}\n", mistake.explanation)
                });
                button class=[mistake.map(|mistake| mistake.judgement)] data-ply=(ply + 1)
                    data-fen=(after.to_fen()) data-move=[mv.map(format_squares)]
                    data-better=[mistake.map(|mistake| format_squares(mistake.better_line[0]))]
                    data-score=(format_score(ply + 1, &after))
                    data-note={ (explanation) (take_comments(ply + 1)) } {
                    (format_numbered_move(&position, mv, ply == 0))
                    @if let Some(mistake) = mistake { (mistake.judgement.get_symbol()) }
                }
            }
        }
    }
}

/// Removes commands such as `[%clk 0:03:00]` from a comment.
fn strip_commands(comment: &str) -> String {
    let mut parts = comment.split("[%");
    let first = parts.next().unwrap_or_default();
    let others = parts.map(|part| part.split_once(']').map_or(part, |(_, rest)| rest));
    String::from_iter([first].into_iter().chain(others)).trim().into()
}
