//! The board diagram, with pieces, piece values and arrows.

use maud::{Markup, html};
use shakmaty::{File, Piece, Rank, Square};

use super::candidates::MoveArrow;
use crate::game::Position;

const SQUARE: f32 = 60.0;
pub const ARROW_COLOR: &str = "#0a6ebd";

fn get_center(square: Square) -> (f32, f32) {
    (SQUARE * (square.file() as u8 as f32 + 0.5), SQUARE * (7.5 - square.rank() as u8 as f32))
}

pub fn draw_board(
    position: &Position,
    candidates: &[MoveArrow],
    piece_values: &[(Square, f32)],
    has_units: bool,
) -> Markup {
    html! {
        @for square in Square::ALL {
            @let (x, y) = get_center(square);
            rect x=(x - SQUARE / 2.0) y=(y - SQUARE / 2.0) width=(SQUARE) height=(SQUARE)
                fill=(if square.is_light() { "#efe2c8" } else { "#c4a47e" }) {}
        }
        g text-anchor="middle" {
            @for (file, rank) in File::ALL.into_iter().zip(Rank::ALL) {
                @let (x, y) = get_center(Square::from_coords(file, rank));
                text x=(x) y=(8.0 * SQUARE + 15.0) fill="#666" { (file.char()) }
                text x="-11" y=(y + 4.0) fill="#666" { (rank.char()) }
            }
            @for (square, piece) in position.get_board() { (draw_piece(square, piece)) }
            // The best move is drawn last, so that it lies on top.
            @for candidate in candidates.iter().rev() { (draw_arrow(position, candidate)) }
            @for &(square, piece_value) in piece_values {
                @let (x, y) = get_center(square);
                text x=(x) y=(y + 28.0) font-size="11" font-weight="bold" fill="#7a1010" {
                    (format!("{piece_value:.0$}", usize::from(has_units)))
                }
            }
        }
    }
}

/// Both sides use the solid figures, since the hollow ones would let the square show through.
fn draw_piece(square: Square, piece: Piece) -> Markup {
    let ((x, y), label) =
        (get_center(square), ['♟', '♞', '♝', '♜', '♛', '♚'][piece.role as usize - 1]);
    html! {
        text x=(x) y=(y + 15.0) font-size="50"
            font-family="'DejaVu Sans', 'Segoe UI Symbol', sans-serif"
            fill=(piece.color.fold_wb("#fff", "#1c1c1c")) stroke="#1c1c1c"
                stroke-width=(piece.color.fold_wb(2.4, 0.0)) paint-order="stroke" {
            // The selector keeps the pawn from turning into an emoji.
            (label) "\u{fe0e}"
        }
    }
}

fn draw_arrow(position: &Position, &MoveArrow { mv, weight, .. }: &MoveArrow) -> Markup {
    let uci_move = mv.to_uci(position.get_castling_mode());
    let [(x, y), (to_x, to_y)] =
        [uci_move.from(), uci_move.to()].map(|square| get_center(square.unwrap_or(mv.to())));
    let (length, degrees) = ((to_x - x).hypot(to_y - y), (to_y - y).atan2(to_x - x).to_degrees());
    let half = 1.5 + 5.5 * weight;
    let (neck, barb) = (length - 8.0 - 2.2 * half, 3.0 + 2.0 * half);
    let outline = format!(
        "M14 -{half:.1}H{neck:.1}V-{barb:.1}L{length:.1} 0L{neck:.1} {barb:.1}V{half:.1}H14Z"
    );
    html! {
        path d=(outline) transform=(format!("translate({x} {y}) rotate({degrees:.1})"))
            fill=(ARROW_COLOR) opacity=(format!("{:.2}", 0.4 + 0.45 * weight)) {}
    }
}
