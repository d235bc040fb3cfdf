// Boards, attacks and launch macros, shared by all kernels.
#pragma once
#include <cmath>
#include <cstdint>

typedef unsigned long long u64;
typedef uint32_t u32;

#define DEVICE static __device__ __forceinline__
#define KERNEL __global__ void __launch_bounds__(128)
#define THREAD_INDEX (blockIdx.x * 128L + threadIdx.x)
// `thread_count` is a multiple of 128.
#define LAUNCH(kernel, thread_count, ...) kernel<<<(thread_count) / 128, 128, 0, stream>>>(__VA_ARGS__)
#define UNROLL _Pragma("unroll")
#define FOR_EACH_SQUARE(square, bitboard)                                                       \
  for (u64 rest_##square = (bitboard), square;                                                  \
       rest_##square && (square = __ffsll(rest_##square) - 1, true); rest_##square &= rest_##square - 1)

enum { PAWN, KNIGHT, BISHOP, ROOK, QUEEN, KING };
constexpr u64 FILE_A = 0x0101010101010101, FILE_H = FILE_A << 7;

// One position from `bearfly sample`: three bit planes of the role, from pawn 1 to king 6, and the
// opponent's squares. The side to move plays up the board.
struct alignas(16) Record {
  u64 planes[4];
};

DEVICE u64 get_occupied(const Record& record) { return record.planes[0] | record.planes[1] | record.planes[2]; }

// Returns the squares of `piece`, which is `role + 6 * is_opponent`.
DEVICE u64 get_pieces(const Record& record, int piece) {
  u64 squares = piece < 6 ? ~record.planes[3] : record.planes[3];
  UNROLL for (int bit = 0; bit < 3; bit++)
    squares &= (piece % 6 + 1) >> bit & 1 ? record.planes[bit] : ~record.planes[bit];
  return squares;
}

DEVICE int get_stack_index(const Record& record) { return (__popcll(get_occupied(record)) - 1) / 4; }

DEVICE int clip_activation(int value) { return max(0, min(127, value)); }

// Returns -1 for an empty square.
DEVICE int get_role(const Record& record, int square) {
  int code = 0;
  UNROLL for (int bit = 0; bit < 3; bit++) code |= int(record.planes[bit] >> square & 1) << bit;
  return code - 1;
}

DEVICE u64 flip_ranks(u64 squares) {
  return (u64)__byte_perm(squares, 0, 0x0123) << 32 | __byte_perm(squares >> 32, 0, 0x0123);
}

DEVICE u64 shift_ranks(u64 squares, int ranks) { return ranks >= 0 ? squares << 8 * ranks : squares >> -8 * ranks; }

// Hyperbola quintessence along `line`.
DEVICE u64 compute_line_attacks(u64 origin, u64 line, u64 occupied) {
  u64 blockers = occupied & line & ~origin;
  return ((blockers - origin) ^ __brevll(__brevll(blockers) - __brevll(origin))) & line & ~origin;
}

// Returns the squares that any of `pieces` attacks. `piece` is `role + 6 * is_opponent`.
DEVICE u64 compute_attacks(int piece, u64 pieces, u64 occupied) {
  u64 beside = (pieces & ~FILE_A) >> 1 | (pieces & ~FILE_H) << 1, attacks = 0;
  u64 two_files = (pieces & ~(FILE_A * 3)) >> 2 | (pieces & ~(FILE_A * 192)) << 2;
  int role = piece % 6;
  if (role == PAWN) return piece < 6 ? beside << 8 : beside >> 8;
  if (role == KNIGHT) return beside << 16 | beside >> 16 | two_files << 8 | two_files >> 8;
  if (role == KING) return beside | (beside | pieces) << 8 | (beside | pieces) >> 8;
  FOR_EACH_SQUARE(square, pieces) {
    u64 origin = 1ull << square;
    int file = square % 8, rank = square / 8;
    if (role != ROOK)
      attacks |= compute_line_attacks(origin, shift_ranks(0x8040201008040201, rank - file), occupied) |
                 compute_line_attacks(origin, shift_ranks(0x0102040810204080, rank + file - 7), occupied);
    if (role != BISHOP)
      attacks |= compute_line_attacks(origin, FILE_A << file, occupied) |
                 compute_line_attacks(origin, 255ull << 8 * rank, occupied);
  }
  return attacks;
}

// Returns the same position as the opponent sees it.
DEVICE Record swap_sides(Record record) {
  record.planes[3] ^= get_occupied(record);
  UNROLL for (int bit = 0; bit < 4; bit++) record.planes[bit] = flip_ranks(record.planes[bit]);
  return record;
}

// Returns the first of the 704 features of a Stockfish network for a king on the oriented `square`.
DEVICE int get_first_half_ka_feature(int square) { return 704 * (4 * (7 - square / 8) + 7 - square % 8); }
