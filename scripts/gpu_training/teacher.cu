// The forward pass of a Stockfish network. It gives the same centipawns as src/network/nnue.
#include "common.cuh"

// The features of one position for both perspectives, and the sums of its first layer.
struct alignas(16) TeacherState {
  uint16_t features[2][32];
  int sums[16], piece_count, psqt, material, padding;
};
struct TeacherStack {
  int bias1[16], bias2[32], weight2[32][32], bias3, weight3[32];
};

KERNEL list_teacher_features(const Record* records, const int* psqt_values, TeacherState* states) {
  const Record record = records[THREAD_INDEX];
  const int material_values[6] = {535, 781, 825, 1276, 2538, 0};
  TeacherState& state = states[THREAD_INDEX];
  int psqt_sum = 0, material = 0;
  UNROLL for (int side = 0; side < 2; side++) {
    int king = __ffsll(get_pieces(record, 6 * side + KING)) - 1, flip = 56 * side ^ (king % 8 < 4 ? 7 : 0);
    int first_feature = get_first_half_ka_feature(king ^ flip), count = 0;
    UNROLL for (int piece = 0; piece < 12; piece++) FOR_EACH_SQUARE(square, get_pieces(record, piece)) {
      int plane = piece % 6 == KING ? 10 : 2 * (piece % 6) + (piece / 6 != side);
      int feature = first_feature + 64 * plane + (square ^ flip);
      state.features[side][count++] = feature;
      psqt_sum += (1 - 2 * side) * psqt_values[8 * feature + get_stack_index(record)];
      material += side * material_values[piece % 6];
    }
  }
  UNROLL for (int unit = 0; unit < 16; unit++) state.sums[unit] = 0;
  state.piece_count = __popcll(get_occupied(record));
  state.psqt = psqt_sum / 2 / 16;
  state.material = material;
}

// `word` is `low + 65536 * high` for units j and j + width / 2, so one addition sums both.
DEVICE u32 multiply_pair(u32 word) {
  int low = int16_t(word), high = int(word - low) >> 16;
  return clip_activation(low) * clip_activation(high) >> 7;
}

// Each position has `lane_count` = width / 16 threads, a multiple of the warp size.
KERNEL accumulate_teacher_rows(const uint4* __restrict__ weights, const uint4* __restrict__ biases,
                               const int* __restrict__ weight1, int lane_count, TeacherState* states) {
  int lane = u32(THREAD_INDEX) % lane_count;
  TeacherState& state = states[u32(THREAD_INDEX) / lane_count];
  int piece_count = state.piece_count;
  uint4 sums[2][2];
  UNROLL for (int part = 0; part < 2; part++) sums[0][part] = sums[1][part] = biases[part * lane_count + lane];
  _Pragma("unroll 2") for (int index = 0; index < piece_count; index++)
    UNROLL for (int side = 0; side < 2; side++) UNROLL for (int part = 0; part < 2; part++) {
      uint4 row = weights[(2 * state.features[side][index] + part) * lane_count + lane], &sum = sums[side][part];
      sum.x += row.x, sum.y += row.y, sum.z += row.z, sum.w += row.w;
    }
  int inputs[4];
  UNROLL for (int part = 0; part < 4; part++) {
    uint4 sum = sums[part / 2][part % 2];
    inputs[part] = multiply_pair(sum.x) | multiply_pair(sum.y) << 8 | multiply_pair(sum.z) << 16 |
                   multiply_pair(sum.w) << 24;
  }
  weight1 += (piece_count - 1) / 4 * 16 * 4 * lane_count + lane;
  int totals[16] = {};
  UNROLL for (int unit = 0; unit < 16; unit++) UNROLL for (int part = 0; part < 4; part++)
    totals[unit] = __dp4a(inputs[part], weight1[(4 * unit + part) * lane_count], totals[unit]);
  UNROLL for (int unit = 0; unit < 16; unit++) {
    int warp_sum = __reduce_add_sync(~0u, totals[unit]);
    if (threadIdx.x % 32 == 0) atomicAdd(state.sums + unit, warp_sum);
  }
}

KERNEL compute_teacher_output(const TeacherStack* stacks, const TeacherState* states, int16_t* labels) {
  const TeacherState& state = states[THREAD_INDEX];
  const TeacherStack& stack = stacks[(state.piece_count - 1) / 4];
  int activations[30], output = stack.bias3;
  UNROLL for (int unit = 0; unit < 15; unit++) {
    long long sum = state.sums[unit] + stack.bias1[unit];
    activations[unit] = min(127LL, sum * sum >> 19);
    activations[15 + unit] = clip_activation(int(sum >> 6));
  }
  for (int unit = 0; unit < 32; unit++) {
    int sum = stack.bias2[unit];
    UNROLL for (int input = 0; input < 30; input++) sum += stack.weight2[unit][input] * activations[input];
    output += stack.weight3[unit] * clip_activation(sum >> 6);
  }
  int positional = (output + int((state.sums[15] + stack.bias1[15]) * 9600LL / 8128)) / 16;
  long long score = (125 * state.psqt + 131 * positional) / 128;
  score -= score * max(state.psqt - positional, positional - state.psqt) / 18000;
  labels[THREAD_INDEX] = max(-32767LL, min(32767LL, score * (77777 + state.material) / 77777 * 100 / 380));
}

extern "C" int label_records(cudaStream_t stream, Record* records, long count, long width, int* psqt_values,
                             uint4* weights, uint4* biases, int* weight1, TeacherStack* stacks,
                             TeacherState* states, int16_t* labels) {
  LAUNCH(list_teacher_features, count, records, psqt_values, states);
  LAUNCH(accumulate_teacher_rows, count * width / 16, weights, biases, weight1, width / 16, states);
  LAUNCH(compute_teacher_output, count, stacks, states, labels);
  return cudaGetLastError();
}
