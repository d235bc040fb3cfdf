//! Polyglot opening books: entries of 16 bytes, sorted by the position's key.

use std::io::SeekFrom;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use shakmaty::uci::UciMove;
use shakmaty::zobrist::Zobrist64;
use shakmaty::{EnPassantMode, Move, Position as _, Role, Square};

use crate::game::Position;
use crate::platform::files::{SeekableReader, open_regular_file};

const ENTRY_BYTES: u64 = 16;
/// The format has no signature, so this many keys are checked to be in order.
const SAMPLED_KEYS: u64 = 64;
/// No real book has more entries for one position.
const MAX_ENTRIES: usize = 1024;

/// An open book. It is binary-searched on disk, in constant memory.
pub struct Book {
    file: Box<dyn SeekableReader>,
    entries: u64,
}

struct BookEntry {
    key: u64,
    mv: UciMove,
    weight: u16,
}

impl Book {
    /// Opens a book, and checks its size and a sample of its keys.
    pub fn open_path(path: &Path) -> Result<Self> {
        let open = || {
            let (file, byte_count) = open_regular_file(path)?;
            ensure!(byte_count > 0, "the file is empty");
            ensure!(
                byte_count % ENTRY_BYTES == 0,
                "not a whole Polyglot book: its size is no multiple of {ENTRY_BYTES}"
            );
            let mut book = Self { file: Box::new(file), entries: byte_count / ENTRY_BYTES };
            let key = |sample| Ok(book.read_entry(sample * book.entries / SAMPLED_KEYS)?.key);
            let keys = (0..SAMPLED_KEYS).map(key).collect::<Result<Vec<_>>>()?;
            ensure!(keys.is_sorted(), "not a Polyglot book: its keys are out of order");
            Ok(book)
        };
        open().with_context(|| format!("cannot use the book {}", path.display()))
    }

    fn read_entry(&mut self, index: u64) -> Result<BookEntry> {
        let mut bytes = [0; ENTRY_BYTES as usize];
        self.file.seek(SeekFrom::Start(index * ENTRY_BYTES))?;
        self.file.read_exact(&mut bytes)?;
        let entry = u128::from_be_bytes(bytes);
        let (bits, weight) = (u32::from((entry >> 48) as u16), (entry >> 32) as u16);
        // Promotions count from the knight, and castling is king-takes-rook.
        let promotion =
            Role::try_from((bits >> 12 & 7) + 1).ok().filter(|&role| role != Role::Pawn);
        let mv = UciMove::Normal {
            from: Square::new(bits >> 6 & 63),
            to: Square::new(bits & 63),
            promotion,
        };
        Ok(BookEntry { key: (entry >> 64) as u64, mv, weight })
    }

    /// The legal moves that the book gives a weight above 0, in its own order.
    pub fn find_moves(&mut self, position: &Position) -> Result<Vec<(Move, u16)>> {
        // The key counts an en-passant target even if the pawn that could capture is pinned.
        let Zobrist64(key) = position.as_chess().zobrist_hash(EnPassantMode::PseudoLegal);
        let (mut first, mut end) = (0, self.entries);
        while first < end {
            let middle = first.midpoint(end);
            if self.read_entry(middle)?.key < key { first = middle + 1 } else { end = middle }
        }
        let mut moves = Vec::new();
        for index in (first..self.entries).take(MAX_ENTRIES) {
            let entry = self.read_entry(index)?;
            if entry.key != key {
                break;
            }
            let legal = entry.mv.to_move(position.as_chess()).ok().filter(|_| entry.weight > 0);
            moves.extend(legal.map(|mv| (mv, entry.weight)));
        }
        Ok(moves)
    }
}
