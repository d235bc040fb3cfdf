//! The side panel of the diagram.

use maud::{Markup, html};
use shakmaty::{Color, Square};

use super::board::ARROW_COLOR;
use super::candidates::MoveArrow;
use crate::network::flynet::Activity;

const ACTIVITY_COLOR: &str = "#e8820c";
const SQUARE_SIZE: usize = 16;
const ROW: usize = 25;
const NAMES_WIDTH: f32 = 80.0;
const CELLS_WIDTH: f32 = 170.0;
/// With more steps than this, a cell is too narrow for its number.
const MAX_LABELLED_STEPS: usize = 6;

pub fn draw_heading(network: &str, side_to_move: Color, output: f32, unit: &str) -> Markup {
    html! {
        text font-size="18" font-weight="bold" { (network) }
        text y="22" { (side_to_move.fold_wb("White", "Black")) " to move, output " (format!("{output:+.2}")) }
        text y="41" font-size="11" fill="#666" { (unit) }
    }
}

pub fn draw_move_list(candidates: &[MoveArrow], is_searched: bool) -> Markup {
    html! {
        text font-weight="bold" {
            @if candidates.is_empty() { "No legal move" }
            @else if is_searched { "Best moves, by search" }
            @else { "Best moves, without search" }
        }
        @for (candidate, row) in candidates.iter().zip(1..) {
            text y=(row * ROW) { (candidate.name) }
            text x="125" y=(row * ROW) text-anchor="end" { (candidate.label) }
            rect x="135" y=(row * ROW - 11)
                width=(format!("{:.1}", 1.0 + 114.0 * candidate.weight)) height="13"
                fill=(ARROW_COLOR) {}
        }
    }
}

pub fn draw_value_legend(has_units: bool) -> Markup {
    html! {
        text font-weight="bold" { "What each piece is worth" }
        text y="22" { "Under a piece: how far its owner's" }
        text y="40" {
            "score falls without it, " @if has_units { "in pawns." } @else { "as a raw number." }
        }
    }
}

pub fn draw_activity(Activity { by_role, by_square }: &Activity) -> Markup {
    let steps = by_role.first().map_or(1, |(_, by_step)| by_step.len());
    let max = by_role
        .iter()
        .flat_map(|(_, by_step)| by_step)
        .fold(f32::MIN_POSITIVE, |max, &level| max.max(level));
    let width = CELLS_WIDTH / steps as f32;
    let left = |step: usize| NAMES_WIDTH + width * step as f32;
    let is_numbered = steps <= MAX_LABELLED_STEPS;
    html! {
        text font-weight="bold" { "Activity: mean |state| of the nodes" }
        text y=(ROW) fill="#666" { "step" }
        @for step in (0..steps).filter(|&step| is_numbered || step == 0 || step == steps - 1) {
            text x=(left(step) + width / 2.0) y=(ROW) text-anchor="middle" fill="#666"
                { (step + 1) }
        }
        @for ((name, by_step), row) in by_role.iter().zip(2..) {
            text y=(row * ROW) { (name) }
            @for (step, level) in by_step.iter().enumerate() {
                rect x=(left(step)) y=(row * ROW - 17) width=(width) height=(ROW - 1)
                    fill=(ACTIVITY_COLOR) opacity=(format!("{:.2}", 0.05 + 0.85 * level / max)) {}
                @if is_numbered {
                    text x=(left(step) + width / 2.0) y=(row * ROW - 1) text-anchor="middle"
                        font-size="11" { (format!("{level:.2}")) }
                }
            }
        }
        @if let Some(levels) = by_square {
            g transform={ "translate(0 " (4 * ROW + 18) ")" } { (draw_square_activity(levels)) }
        }
    }
}

/// Draws a small board, from White's side, shaded from the lowest of `levels` to the highest.
fn draw_square_activity(levels: &[f32; 64]) -> Markup {
    let (min, max) =
        levels.iter().fold((f32::MAX, 0f32), |(min, max), &level| (min.min(level), max.max(level)));
    let get_opacity = |square: Square| {
        0.05 + 0.85 * (levels[square as usize] - min) / (max - min).max(f32::MIN_POSITIVE)
    };
    html! {
        text y="13" { "readout" }
        text y="31" { "by square" }
        @for square in Square::ALL {
            rect x=(NAMES_WIDTH as usize + SQUARE_SIZE * square.file() as usize)
                y=(SQUARE_SIZE * (7 - square.rank() as usize))
                width=(SQUARE_SIZE - 1) height=(SQUARE_SIZE - 1)
                fill=(ACTIVITY_COLOR) opacity=(format!("{:.2}", get_opacity(square)))
                { title { (square) (format!(": {:.3}", levels[square as usize])) } }
        }
    }
}
