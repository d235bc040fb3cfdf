//! Reading a binpack, one chunk at a time.

use std::cell::Cell;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::num::NonZeroU32;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use sfbinpack::chess::color::Color as PackColor;
use sfbinpack::chess::coords::Square as PackSquare;
use sfbinpack::chess::r#move::{Move as PackMove, MoveType};
use sfbinpack::{ChunkReader, TrainingDataEntry};
use shakmaty::{
    Bitboard, Board, ByColor, ByRole, CastlingMode, Color, KnownOutcome, Move, Setup, Square,
};

use super::{RIGHTS, UNLABELLED, to_pack_color, to_piece_type};
use crate::game::{PackedMove, Position};

/// Where each chunk starts.
pub fn list_chunk_offsets(path: &Path) -> Result<Vec<u64>> {
    let mut file = File::open(path)?;
    let (length, mut offset, mut offsets) = (file.metadata()?.len(), 0, Vec::new());
    while offset < length {
        let mut header = [0; 8];
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(&mut header).with_context(|| format!("truncated at byte {offset}"))?;
        let [magic @ .., a, b, c, d] = header;
        ensure!(&magic == b"BINP", "corrupt, or not a binpack: no chunk starts at byte {offset}");
        let end = offset + 8 + u64::from(u32::from_le_bytes([a, b, c, d]));
        ensure!(
            end <= length,
            "truncated: the chunk at byte {offset} lacks {} bytes",
            end - length
        );
        offsets.push(std::mem::replace(&mut offset, end));
    }
    Ok(offsets)
}

/// A position of a binpack with its labels.
#[derive(Clone, Debug)]
pub struct Entry {
    /// The position.
    pub position: Position,
    /// The move, unless it is null.
    pub best_move: Option<Move>,
    /// The side to move's score, unless it is the mark for no label.
    pub score: Option<i16>,
    /// The game's result. A draw also stands for an unknown result.
    pub result: KnownOutcome,
    /// Whether its ply does not follow that of the chunk's previous entry.
    pub starts_game: bool,
}

/// Visits the entries of the chunk at `offset`.
pub fn read_chunk(
    path: &Path,
    offset: u64,
    visit: &mut dyn FnMut(Entry) -> Result<()>,
) -> Result<()> {
    let (mut file, mut chunk) = (File::open(path)?, Vec::new());
    file.seek(SeekFrom::Start(offset))?;
    sfbinpack::read_chunk_into(&mut file, &mut chunk)?;
    let describe_corruption = || format!("the chunk at byte {offset} is corrupt");
    let (mut reader, mut previous) = (ChunkReader::default(), None::<(u16, Board)>);
    ensure!(reader.has_next(&chunk), describe_corruption());
    while reader.has_next(&chunk) {
        let entry =
            catch_decoder_panic(|| Ok(reader.next(&chunk))).with_context(describe_corruption)?;
        let previous_board =
            previous.take().map(|(ply, board)| (ply.wrapping_add(1) == entry.ply).then_some(board));
        let starts_game = matches!(previous_board, Some(None));
        let position = catch_decoder_panic(|| read_position(&entry, previous_board.flatten()))
            .with_context(describe_corruption)?;
        previous = Some((entry.ply, position.get_board().clone()));
        let (score, mover) =
            (Some(entry.score).filter(|&score| score != UNLABELLED), position.get_side_to_move());
        let best_move = read_move(&position, entry.mv).with_context(describe_corruption)?;
        let result =
            KnownOutcome::from_winner((entry.result != 0).then(|| mover ^ (entry.result < 0)));
        visit(Entry { position, best_move, score, result, starts_game })?;
    }
    Ok(())
}

thread_local!(static IS_DECODING: Cell<bool> = const { Cell::new(false) });

/// Returns whether a panic on this thread would be caught and returned as an error. A program's
/// panic hook can use it to print nothing.
pub fn is_decoding() -> bool {
    IS_DECODING.get()
}

/// sfbinpack panics on corrupt data. This converts the panic to an error.
fn catch_decoder_panic<T>(decode: impl FnOnce() -> Result<T>) -> Result<T> {
    IS_DECODING.set(true);
    let decoded = panic::catch_unwind(AssertUnwindSafe(decode));
    IS_DECODING.set(false);
    decoded.map_err(|_| anyhow!("an entry cannot be decoded"))?
}

fn read_position(entry: &TrainingDataEntry, before: Option<Board>) -> Result<Position> {
    let packed = &entry.pos;
    let board = Board::try_from_bitboards(
        ByRole::new_with(|role| Bitboard(packed.pieces_bb_type(to_piece_type(role)).bits())),
        ByColor::new_with(|color| Bitboard(packed.pieces_bb(to_pack_color(color)).bits())),
    )?;
    let side_to_move = Color::from_white(packed.side_to_move() == PackColor::White);
    let rights = RIGHTS.into_iter().filter(|&(right, _)| packed.castling_rights().contains(right));
    let setup = Setup {
        ep_square: read_square(packed.ep_square())
            .or_else(|| find_double_push_target(&before?, &board, !side_to_move)),
        board,
        turn: side_to_move,
        castling_rights: rights.map(|(_, rook)| rook).collect(),
        halfmoves: packed.rule50_counter().into(),
        fullmoves: NonZeroU32::MIN.saturating_add((entry.ply / 2).into()),
        ..Setup::empty()
    };
    Position::from_setup(setup, CastlingMode::Standard)
}

/// A binpack drops an en-passant target that cannot be captured, but FlyNet sees every one.
fn find_double_push_target(before: &Board, after: &Board, side_to_move: Color) -> Option<Square> {
    let from = (before.by_piece(side_to_move.pawn()) & !after.by_piece(side_to_move.pawn()))
        .single_square()?;
    let target = from.offset(side_to_move.fold_wb(8, -8))?;
    let to = target.offset(side_to_move.fold_wb(8, -8))?;
    (before.occupied().toggled(from).toggled(to) == after.occupied() && after.pawns().contains(to))
        .then_some(target)
}

fn read_square(square: PackSquare) -> Option<Square> {
    Square::try_from(square.index()).ok()
}

fn read_move(position: &Position, mv: PackMove) -> Result<Option<Move>> {
    let Some((from, to)) =
        read_square(mv.from()).zip(read_square(mv.to())).filter(|(from, to)| from != to)
    else {
        return Ok(None);
    };
    let promotion =
        (mv.mtype() == MoveType::Promotion).then(|| mv.promoted_piece().piece_type().ordinal() + 1);
    let legal = position.unpack_legal_move(PackedMove::new(
        from,
        to,
        promotion.and_then(|role| role.try_into().ok()),
    ));
    legal.map(Some).with_context(|| format!("illegal move {from}{to} in {}", position.to_fen()))
}
