//! Labelled games to a binpack.

use anyhow::{Result, ensure};
use sfbinpack::chess::coords::Square as PackSquare;
use sfbinpack::chess::r#move::Move as PackMove;
use sfbinpack::chess::piece::Piece as PackPiece;
use sfbinpack::chess::position::Position as PackPosition;
use sfbinpack::{CompressedTrainingDataEntryWriter, TrainingDataEntry};
use shakmaty::{Color, EnPassantMode, Move, Position as _};

use super::{RIGHTS, to_pack_color, to_piece_type};
use crate::game::{PackedMove, Position, for_each_piece};

/// A position with its label.
#[derive(Clone, Debug)]
pub struct LabelledPosition {
    /// The position.
    pub position: Position,
    /// The teacher's move, if it named one.
    pub best_move: Option<Move>,
    /// The side to move's centipawns. A mate is ±(32000 - plies).
    pub score: i16,
}

/// Returns an error if the format cannot represent `position`.
pub fn check_storable(position: &Position) -> Result<()> {
    ensure!(
        position.get_castling_mode().is_standard(),
        "a binpack cannot hold Chess960 castling rights"
    );
    ensure!(
        position.get_board().occupied().count() <= 32,
        "a binpack cannot hold more than 32 pieces"
    );
    let number = position.as_chess().fullmoves().get();
    ensure!(number <= 2000, "fullmove number {number} exceeds the binpack limit of 2000");
    let clock = position.get_halfmove_clock();
    ensure!(clock <= 255, "halfmove clock {clock} exceeds the binpack limit of 255");
    Ok(())
}

/// Builds a binpack in memory.
pub struct BinpackWriter {
    entries: CompressedTrainingDataEntryWriter<std::io::Cursor<Vec<u8>>>,
    /// The ply of the previous entry, and whether it has a move.
    previous: Option<(u16, bool)>,
}

impl BinpackWriter {
    /// An empty binpack.
    pub fn new() -> Result<Self> {
        Ok(Self { entries: CompressedTrainingDataEntryWriter::new_in_memory()?, previous: None })
    }

    /// Appends a position of a game that `winner` won, or that was drawn.
    pub fn write_entry(
        &mut self,
        LabelledPosition { position, best_move, score }: &LabelledPosition,
        winner: Option<Color>,
    ) -> Result<()> {
        check_storable(position)?;
        let pos = pack_position(position);
        let mv = best_move.map_or(PackMove::null(), |best_move| pack_move(best_move, &pos));
        let result =
            winner.map_or(0, |winner| if winner == position.get_side_to_move() { 1 } else { -1 });
        // A consecutive ply would continue the chain, which cannot hold a null move.
        let breaks_chain = |(last, has_move): (u16, bool)| {
            last + 1 == pos.ply() && !(has_move && best_move.is_some())
        };
        let ply = pos.ply() + if self.previous.is_some_and(breaks_chain) { 2 } else { 0 };
        self.previous = Some((ply, best_move.is_some()));
        Ok(self.entries.write_entry(&TrainingDataEntry { pos, mv, score: *score, ply, result })?)
    }

    /// The finished file.
    pub fn into_bytes(mut self) -> Result<Vec<u8>> {
        Ok(self.entries.into_bytes()?)
    }
}

fn pack_position(position: &Position) -> PackPosition {
    let (chess, mut packed) = (position.as_chess(), PackPosition::empty());
    for_each_piece(position.get_board(), |(piece, square)| {
        let piece = PackPiece::new(to_piece_type(piece.role), to_pack_color(piece.color));
        packed.place(piece, PackSquare::new(square.into()));
    });
    for (right, _) in
        RIGHTS.into_iter().filter(|&(_, rook)| chess.castles().castling_rights().contains(rook))
    {
        packed.add_castling_rights(right);
    }
    if let Some(target) = chess.ep_square(EnPassantMode::Legal) {
        packed.set_ep_square_unchecked(PackSquare::new(target.into()));
    }
    packed.set_side_to_move(to_pack_color(position.get_side_to_move()));
    packed.set_rule50_counter(position.get_halfmove_clock() as u16);
    packed.set_ply(2 * (chess.fullmoves().get() as u16 - 1));
    packed
}

fn pack_move(mv: Move, position: &PackPosition) -> PackMove {
    let (from, to, promotion) = PackedMove::from(mv).to_parts();
    let (from, to) = (PackSquare::new(from.into()), PackSquare::new(to.into()));
    match (mv, promotion) {
        (Move::Castle { .. }, _) => PackMove::castle(from, to),
        (Move::EnPassant { .. }, _) => PackMove::en_passant(from, to),
        (_, Some(role)) => PackMove::promotion(
            from,
            to,
            PackPiece::new(to_piece_type(role), position.side_to_move()),
        ),
        (_, None) => PackMove::normal(from, to),
    }
}
