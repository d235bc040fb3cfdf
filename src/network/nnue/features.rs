//! The input features of both architectures, listed as the difference between two boards.

use std::hint::select_unpredictable;

use shakmaty::{Bitboard, Board, Color, Square};

use super::threats::compute_threats;
use crate::backend::Backend;

/// Piece-square features in one king bucket of [`FeatureSet::Threats`].
pub const PIECE_SQUARE_COUNT: usize = 768;
/// Piece-square features in all 16 king buckets. The threat features follow them.
pub const KING_PIECE_SQUARE_COUNT: usize = 16 * PIECE_SQUARE_COUNT;
const FIRST_PAWN_PAIR: usize = KING_PIECE_SQUARE_COUNT + 12 * 10 * 64;
const HALF_KA_BUCKET_SIZE: usize = 11 * 64;

/// King buckets for files a to d, from the first rank up.
const KING_BUCKETS: [[u16; 4]; 8] = [
    [0, 1, 2, 3],
    [4, 5, 6, 7],
    [8, 8, 9, 9],
    [10, 10, 11, 11],
    [12, 12, 13, 13],
    [12, 12, 13, 13],
    [14, 14, 15, 15],
    [14, 14, 15, 15],
];

/// Exceeds the 64 pieces, 620 threats and 372 pawn pairs that a board with any material can have.
const FEATURE_LIST_CAPACITY: usize = 2048;

/// The inputs of a feature transformer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FeatureSet {
    /// Bearfly's: pieces by king bucket, threats and pawn pairs.
    Threats,
    /// Stockfish's `HalfKAv2_hm`: pieces by king square.
    HalfKa,
}

impl FeatureSet {
    /// Returns the number of rows in the feature transformer.
    pub const fn get_feature_count(self) -> usize {
        match self {
            Self::Threats => FIRST_PAWN_PAIR + 2 * 48 * 24,
            Self::HalfKa => 32 * HALF_KA_BUCKET_SIZE,
        }
    }

    /// Returns White's and Black's perspectives on `board`.
    #[inline(always)]
    pub fn get_perspectives(self, board: &Board) -> [Perspective; 2] {
        [self.get_perspective(board, Color::White), self.get_perspective(board, Color::Black)]
    }

    #[inline(always)]
    fn get_perspective(self, board: &Board, side: Color) -> Perspective {
        let (king, rank_flip) =
            (board.king_of(side).unwrap_or(Square::A1) as u16, side.fold_wb(0, 56));
        let file_flip = if king % 8 < 4 { 0 } else { 7 };
        let (rank, file) = ((king ^ rank_flip) / 8, (king ^ file_flip) % 8);
        let (king_bucket, bucket_size, file_flip) = match self {
            Self::Threats => {
                (KING_BUCKETS[usize::from(rank)][usize::from(file)], PIECE_SQUARE_COUNT, file_flip)
            }
            // Stockfish mirrors the king onto files e to h.
            Self::HalfKa => (4 * (7 - rank) + file, HALF_KA_BUCKET_SIZE, file_flip ^ 7),
        };
        Perspective {
            first_piece_feature: king_bucket * bucket_size as u16,
            square_flip: (rank_flip | file_flip) as u8,
            cache_index: (4 * king_bucket + 2 * side as u16 + file_flip % 2) as u8,
        }
    }
}

/// One side's orientation of the board. Its accumulator is refreshed when this changes.
#[derive(Clone, Copy, Debug)]
#[repr(align(4))]
pub struct Perspective {
    first_piece_feature: u16,
    /// XORed with a square to orient it.
    square_flip: u8,
    /// Distinct for each side, king bucket and mirroring, and below [`Self::COUNT`].
    pub(super) cache_index: u8,
}

impl Perspective {
    pub(super) const COUNT: usize = 4 * 32;
    /// Differs from the perspective of every board.
    pub(super) const NONE: Self =
        Self { first_piece_feature: 0, square_flip: 0, cache_index: u8::MAX };
}

/// The feature indices of White's perspective and of Black's. Both lists have the same length.
#[derive(Debug)]
pub struct FeatureList {
    indices: [[u16; FEATURE_LIST_CAPACITY]; 2],
    length: usize,
}

impl Default for FeatureList {
    fn default() -> Self {
        Self { indices: [[0; FEATURE_LIST_CAPACITY]; 2], length: 0 }
    }
}

impl FeatureList {
    /// Returns White's features if `side` is 0, and Black's if it is 1.
    #[inline(always)]
    pub fn get_indices(&self, side: usize) -> &[u16] {
        &self.indices[side][..self.length]
    }
}

/// A board in the form that features are computed from.
#[derive(Clone, Debug)]
#[repr(C, align(64))]
pub struct EncodedBoard {
    /// For each square, `role + 8 * is_black` with roles from pawn 1 to king 6, or 0 if empty.
    piece_codes: [u8; 64],
    /// For each attacker, `role + 6 * is_black` with roles from pawn 0, the pieces that it
    /// attacks.
    threats: [u64; 12],
    /// The four bits of each square's piece code.
    planes: [u64; 4],
    occupied: Bitboard,
    pawns: Bitboard,
}

impl EncodedBoard {
    /// The board with no active features.
    pub const EMPTY: Self = Self {
        piece_codes: [0; 64],
        threats: [0; 12],
        planes: [0; 4],
        occupied: Bitboard::EMPTY,
        pawns: Bitboard::EMPTY,
    };

    /// Encodes `board` for `feature_set`.
    #[inline(always)]
    pub fn new<B: Backend>(backend: B, feature_set: FeatureSet, board: &Board) -> Self {
        let planes = get_bit_planes(board);
        let (threats, pawns) = match feature_set {
            FeatureSet::Threats => (compute_threats(board), board.pawns()),
            FeatureSet::HalfKa => ([0; 12], Bitboard::EMPTY),
        };
        let piece_codes = backend.unpack_bit_planes(planes);
        Self { piece_codes, threats, planes, occupied: board.occupied(), pawns }
    }

    /// Returns the squares whose contents differ in `other`.
    #[inline(always)]
    pub fn find_changed_squares(&self, other: &Self) -> Bitboard {
        Bitboard((0..4).fold(0, |changed, bit| changed | self.planes[bit] ^ other.planes[bit]))
    }

    /// Sets `list` to the features that are active on this board and inactive on `other`.
    #[inline(always)]
    pub fn list_features(
        &self,
        other: &Self,
        feature_set: FeatureSet,
        perspectives: [Perspective; 2],
        list: &mut FeatureList,
    ) {
        let (changed, mut length) = (self.find_changed_squares(other), 0);
        let mut append = |[white_feature, black_feature]: [u16; 2]| {
            list.indices[0][length % FEATURE_LIST_CAPACITY] = white_feature;
            list.indices[1][length % FEATURE_LIST_CAPACITY] = black_feature;
            length += 1;
        };
        let [white, black] = perspectives;
        let flips = [white.square_flip.into(), black.square_flip.into()];
        let piece_offsets = &PIECE_OFFSETS[feature_set as usize];
        for square in changed & self.occupied {
            let offsets = piece_offsets[self.get_piece_code(square as usize)];
            append([
                white.first_piece_feature + offsets[0] + (square as u16 ^ flips[0]),
                black.first_piece_feature + offsets[1] + (square as u16 ^ flips[1]),
            ]);
        }
        self.list_threats(other, changed, flips, &mut append);
        self.list_pawn_pairs(changed, flips, &mut append);
        list.length = length;
    }

    #[inline(always)]
    fn get_piece_code(&self, square: usize) -> usize {
        usize::from(self.piece_codes[square % 64] % 16)
    }

    /// One loop covers all attackers, because each loop exit costs a branch misprediction.
    #[inline(always)]
    fn list_threats(
        &self,
        other: &Self,
        changed: Bitboard,
        flips: [u16; 2],
        append: &mut impl FnMut([u16; 2]),
    ) {
        let (mut victims, mut attacker_mask) = ([0; 16], 0u16);
        for attacker in 0..12 {
            victims[attacker] = self.threats[attacker] & (!other.threats[attacker] | changed.0);
            attacker_mask |= u16::from(victims[attacker] != 0) << attacker;
        }
        while let Some(attacker) = attacker_mask.lowest_one() {
            let remaining = &mut victims[attacker as usize];
            let square = remaining.trailing_zeros() as u16;
            *remaining &= *remaining - 1;
            attacker_mask = select_unpredictable(
                *remaining == 0,
                attacker_mask & (attacker_mask - 1),
                attacker_mask,
            );
            let offsets = THREAT_OFFSETS[attacker as usize][self.get_piece_code(square.into())];
            append([offsets[0] + (square ^ flips[0]), offsets[1] + (square ^ flips[1])]);
        }
    }

    #[inline(always)]
    fn list_pawn_pairs(
        &self,
        changed: Bitboard,
        flips: [u16; 2],
        append: &mut impl FnMut([u16; 2]),
    ) {
        let mut partners = self.pawns;
        for pawn in self.pawns & changed {
            // A pair of two changed pawns is listed once.
            partners.discard(pawn);
            let neighbor_files = 0x0101_0101_0101_0101 * (0b111 << pawn.file() as u64 >> 1 & 255);
            let pawn_keys = self.get_pawn_keys(pawn, flips);
            for partner in partners & Bitboard(neighbor_files) {
                let partner_keys = self.get_pawn_keys(partner, flips);
                append([
                    pawn_keys[0].get_pair_feature(partner_keys[0]),
                    pawn_keys[1].get_pair_feature(partner_keys[1]),
                ]);
            }
        }
    }

    #[inline(always)]
    fn get_pawn_keys(&self, square: Square, flips: [u16; 2]) -> [PawnKey; 2] {
        let is_black = self.get_piece_code(square as usize) >= 8;
        [
            PawnKey::new(square as u16 ^ flips[0], is_black),
            PawnKey::new(square as u16 ^ flips[1], !is_black),
        ]
    }
}

/// Returns the four bits of each square's piece code: the role from 1 to 6, and 8 for Black.
#[inline(always)]
pub fn get_bit_planes(board: &Board) -> [u64; 4] {
    [
        (board.pawns() | board.bishops() | board.queens()).0,
        (board.knights() | board.bishops() | board.kings()).0,
        (board.rooks() | board.queens() | board.kings()).0,
        board.black().0,
    ]
}

/// `16 * file + 2 * rank + is_opponent` of an oriented pawn, so that keys sort by file, then rank.
#[derive(Clone, Copy)]
struct PawnKey(u16);

impl PawnKey {
    #[inline(always)]
    fn new(square: u16, is_opponent: bool) -> Self {
        Self(square % 8 * 16 + square / 8 * 2 + u16::from(is_opponent))
    }

    #[inline(always)]
    fn get_pair_feature(self, other: Self) -> u16 {
        /// For each key, its terms of the feature index as the first pawn and as the second.
        static TERMS: [[u16; 2]; 128] = {
            let (mut terms, mut key) = ([[0; 2]; 128], 0);
            while key < 128 {
                let (file, rank, is_opponent) = (key / 16, key / 2 % 8, key % 2);
                let as_first = FIRST_PAWN_PAIR + 24 * (48 * is_opponent + 8 * rank + file) - 24 * 8;
                let as_second = 12 * file + 6 * is_opponent + rank;
                terms[key] = [(as_first - 12 * file - 1) as u16, as_second as u16];
                key += 1;
            }
            terms
        };
        let (first, second) = (self.0.min(other.0), self.0.max(other.0));
        TERMS[usize::from(first % 128)][0] + TERMS[usize::from(second % 128)][1]
    }
}

/// `[feature set][piece code][side]`: the feature of the piece on a1, within a king bucket.
static PIECE_OFFSETS: [[[u16; 2]; 16]; 2] = {
    let (mut offsets, mut index) = ([[[0; 2]; 16]; 2], 0);
    while index < 2 * 12 {
        let (side, role, color) = (index / 12, index % 6, index / 6 % 2);
        let (code, is_opponent) = (1 + role + 8 * color, color ^ side);
        let half_ka_plane = if role == 5 { 10 } else { 2 * role + is_opponent };
        offsets[FeatureSet::Threats as usize][code][side] = 64 * (role + 6 * is_opponent) as u16;
        offsets[FeatureSet::HalfKa as usize][code][side] = 64 * half_ka_plane as u16;
        index += 1;
    }
    offsets
};

/// `[attacker][victim's piece code][side]`: the feature of the threat to a victim on a1.
static THREAT_OFFSETS: [[[u16; 2]; 16]; 16] = {
    let (mut offsets, mut index) = ([[[0; 2]; 16]; 16], 0);
    while index < 2 * 12 * 10 {
        let (side, attacker, role, color) =
            (index / 120, index / 10 % 12, index % 5, index / 5 % 2);
        let (oriented_attacker, victim) = ((attacker + 6 * side) % 12, role + 5 * (color ^ side));
        offsets[attacker][1 + role + 8 * color][side] =
            (KING_PIECE_SQUARE_COUNT + 64 * (10 * oriented_attacker + victim)) as u16;
        index += 1;
    }
    offsets
};
