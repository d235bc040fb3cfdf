//! A board for a terminal.

use bearfly::game::Game;
use console::Style;
use shakmaty::{Color, File, Piece, Rank, Square};

/// Indices into the terminal's 256 colours: dark and light squares, plain and of the last move.
const SQUARE_COLORS: [[u8; 2]; 2] = [[137, 180], [142, 185]];
const WHITE_COLOR: u8 = 231;
const BLACK_COLOR: u8 = 16;

/// Draws the current position with `orientation` at the bottom. Without colours, the pieces are
/// letters as in a FEN.
pub fn format_board(game: &Game, orientation: Color) -> String {
    let (mut ranks, mut files, [last_move, _]) = (Rank::ALL, File::ALL, game.get_last_moves());
    if orientation.is_white() {
        ranks.reverse()
    } else {
        files.reverse()
    }
    let format_square = |square: Square| {
        let piece = game.get_position().get_board().piece_at(square);
        if !console::colors_enabled() {
            return format!(" {} ", piece.map_or('.', Piece::char));
        }
        let is_moved = last_move.is_some_and(|mv| mv.to() == square || mv.from() == Some(square));
        let style = Style::new()
            .on_color256(SQUARE_COLORS[usize::from(is_moved)][usize::from(square.is_light())])
            .color256(piece.map_or(0, |piece| piece.color.fold_wb(WHITE_COLOR, BLACK_COLOR)));
        let figure = piece
            .map_or(" ", |piece| ["♟\u{fe0e}", "♞", "♝", "♜", "♛", "♚"][piece.role as usize - 1]);
        style.apply_to(format!(" {figure} ")).to_string()
    };
    let rows = ranks.map(|rank| {
        format!(
            "{rank} {}\n",
            files.map(|file| format_square(Square::from_coords(file, rank))).concat()
        )
    });
    format!("{}  {}", rows.concat(), files.map(|file| format!(" {file} ")).concat().trim_end())
}
