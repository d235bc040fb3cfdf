// Playouts of plausible moves, which turn one search node into many distinct positions.
// They ignore castling, en passant and underpromotion.
#include "common.cuh"

constexpr u32 UNCHANGED_PERCENT = 33, TACTICAL_PERCENT = 15, REMOVAL_PERCENT = 3;
// A playout may run this many plies past its length to reach a quiet position.
constexpr int MAX_EXTRA_PLIES = 6;

// `role` is -1 if there is no legal move.
struct Move {
  int role, from, to;
  bool has_winning_capture;
};

// SplitMix64.
DEVICE u32 draw_random(u64& state) {
  u64 bits = state += 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return (bits ^ bits >> 31) >> 32;
}

// Returns 1, 3, 3, 5, 9 and 0 pawns for the six roles, and 0 for an empty square.
DEVICE int get_piece_value(int role) { return 0x00953310 >> 4 * (role + 1) & 15; }

// Returns whether an opponent's piece outside `captured` attacks `square`.
DEVICE bool is_attacked(const Record& record, int square, u64 occupied, u64 captured) {
  u64 origin = 1ull << square, queens = get_pieces(record, 6 + QUEEN), attackers = 0;
  UNROLL for (int role = PAWN; role <= KING; role++) if (role != QUEEN)
    attackers |= compute_attacks(role, origin, occupied) &
                 (get_pieces(record, 6 + role) | (role == BISHOP || role == ROOK ? queens : 0));
  return attackers & ~captured;
}

// Scores each move by an approximate exchange, escapes, the teacher's piece-square values and noise.
DEVICE Move choose_move(const Record& record, const int* psqt_values, u64& random) {
  u64 occupied = get_occupied(record), opponent = record.planes[3], attacked = 0, attacked_by_lesser[6];
  UNROLL for (int role = PAWN; role <= KING; role++) {
    attacked_by_lesser[role] = role == BISHOP ? attacked_by_lesser[KNIGHT] : attacked;
    attacked |= compute_attacks(6 + role, get_pieces(record, 6 + role), occupied);
  }
  u64 left = (get_pieces(record, PAWN) & ~FILE_A) << 7, right = (get_pieces(record, PAWN) & ~FILE_H) << 9;
  u64 defended = left | right, defended_twice = left & right;
  UNROLL for (int role = KNIGHT; role <= KING; role++) FOR_EACH_SQUARE(square, get_pieces(record, role)) {
    u64 attacks = compute_attacks(role, 1ull << square, occupied);
    defended_twice |= defended & attacks;
    defended |= attacks;
  }
  int king = __ffsll(get_pieces(record, KING)) - 1, flip = king % 8 < 4 ? 7 : 0, best_score = -1000000;
  psqt_values += 8 * get_first_half_ka_feature(king ^ flip) + get_stack_index(record);
  Move best = {-1};
  UNROLL for (int role = PAWN; role <= KING; role++) FOR_EACH_SQUARE(from, get_pieces(record, role)) {
    u64 origin = 1ull << from, push = origin << 8 & ~occupied, attacks = compute_attacks(role, origin, occupied);
    u64 targets = role == PAWN ? push | ((push & 0xff0000) << 8 & ~occupied) | (attacks & opponent)
                               : attacks & (opponent | ~occupied) & (role == KING ? ~attacked : ~0ull);
    int value = get_piece_value(role);
    int escape = origin & (attacked_by_lesser[role] | (attacked & ~defended)) ? value : 0;
    FOR_EACH_SQUARE(to, targets & ~get_pieces(record, 6 + KING)) {
      u64 target = 1ull << to;
      int gain = get_piece_value(get_role(record, to)), loss = 0;
      if (target & attacked) {
        bool is_supported = target & (role != PAWN || gain ? defended_twice : defended);
        loss = !is_supported ? value : target & attacked_by_lesser[role] ? max(1, value - 2) : min(gain, value);
      }
      int exchange = gain - loss + (role == PAWN && to > 55 && !loss ? 8 : 0);
      int score = 100 * exchange + 70 * escape + (gain ? 22 : 0) + int(draw_random(random) % 64);
      if (role == PAWN) score += 12;
      else if (role == KING) score += __popcll(occupied) > 14 ? -25 : 4;
      else {
        int psqt_gain = psqt_values[8 * (128 * role + (to ^ flip))] - psqt_values[8 * (128 * role + (from ^ flip))];
        score += (to / 8 > from / 8 ? 6 : 0) + max(-20, min(20, psqt_gain / 80));
      }
      if (score <= best_score || is_attacked(record, role == KING ? int(to) : king, (occupied ^ origin) | target, target))
        continue;
      best_score = score;
      best = {role, int(from), int(to), best.has_winning_capture || exchange > 0};
    }
  }
  return best;
}

DEVICE Record make_move(Record record, Move move) {
  int code = 1 + (move.role == PAWN && move.to > 55 ? QUEEN : move.role);
  UNROLL for (int bit = 0; bit < 4; bit++)
    record.planes[bit] = (record.planes[bit] & ~(1ull << move.from | 1ull << move.to)) | u64(code >> bit & 1) << move.to;
  return swap_sides(record);
}

// Covers odds games and rare endgames.
DEVICE Record remove_random_pieces(Record record, u64& random) {
  u32 percent = 3 + draw_random(random) % 10 * (draw_random(random) % 10);
  u64 removed = 0, kings = record.planes[1] & record.planes[2];
  FOR_EACH_SQUARE(square, get_occupied(record) & ~kings) removed |= u64(draw_random(random) % 100 < percent) << square;
  UNROLL for (int bit = 0; bit < 4; bit++) record.planes[bit] &= ~removed;
  return record;
}

// Writes a random node, or a position 1 to about 25 plies after it that is not in check.
KERNEL run_playout(const Record* nodes, long node_count, const int* psqt_values, u64 seed, Record* output) {
  u64 state = seed << 26 ^ THREAD_INDEX, random = draw_random(state);
  random = random << 32 | draw_random(state);
  Record record = output[THREAD_INDEX] = nodes[(u64)draw_random(random) * node_count >> 32];
  if (draw_random(random) % 100 < UNCHANGED_PERCENT) return;
  int max_length = 4 + draw_random(random) % 20, length = 1 + draw_random(random) % max_length;
  bool accepts_tactical = draw_random(random) % 100 < TACTICAL_PERCENT;
  if (draw_random(random) % 100 < REMOVAL_PERCENT) record = remove_random_pieces(record, random);
  for (int ply = 0; ply < length + MAX_EXTRA_PLIES; ply++) {
    Move move = choose_move(record, psqt_values, random);
    if (move.role < 0) return;
    if (ply >= length && (accepts_tactical || !move.has_winning_capture) &&
        !is_attacked(record, __ffsll(get_pieces(record, KING)) - 1, get_occupied(record), 0)) {
      output[THREAD_INDEX] = record;
      return;
    }
    record = make_move(record, move);
  }
}

extern "C" int run_playouts(cudaStream_t stream, Record* nodes, long node_count, int* psqt_values, long seed,
                            Record* output, long count) {
  LAUNCH(run_playout, count, nodes, node_count, psqt_values, seed, output);
  return cudaGetLastError();
}
