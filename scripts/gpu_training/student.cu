// The student's feature transformer: features, forward pass, backward pass and AdamW.
// A view is one perspective of one sample. Units 2j and 2j + 1 of a row form a pair.
#include "common.cuh"

constexpr int KING_BUCKET_COUNT = 16, FIRST_THREAT = 768 * KING_BUCKET_COUNT, FIRST_PAWN_PAIR = FIRST_THREAT + 7680;
// The bias is the row of a feature that is always active. The zero row pads lists to multiples of 8.
constexpr int BIAS_ROW = FIRST_PAWN_PAIR + 2304, ZERO_ROW = BIAS_ROW + 1;
// Positions from play stay far below this count. A longer list would be truncated.
constexpr int MAX_FEATURES = 144;
// The shared rows see all the data, so they learn faster than a king bucket's own.
constexpr float SHARED_RATE_SCALE = 2;
constexpr int ENTRIES_PER_THREAD = 128;

DEVICE Record orient_record(Record record, bool is_opponent) {
  if (is_opponent) record = swap_sides(record);
  if (get_pieces(record, KING) & FILE_A * 0xf0) {
    UNROLL for (int bit = 0; bit < 4; bit++) record.planes[bit] = flip_ranks(__brevll(record.planes[bit]));
  }
  return record;
}

// One thread for each view.
KERNEL list_student_features(const Record* records, uint16_t* features, int* feature_counts, long* stack_indices) {
  long view = THREAD_INDEX;
  const Record record = orient_record(records[view / 2], view % 2);
  if (view % 2 == 0) stack_indices[view / 2] = get_stack_index(record);
  features += view * MAX_FEATURES;
  int count = 0, king = __ffsll(get_pieces(record, KING)) - 1, rank = king / 8, file = king % 8;
  int king_bucket = rank < 2 ? 4 * rank + file : (rank == 2 ? 8 : rank == 3 ? 10 : rank < 6 ? 12 : 14) + file / 2;
  auto append = [&](int feature) { if (count < MAX_FEATURES) features[count++] = feature; };
  auto is_opponent = [&](int square) { return int(record.planes[3] >> square & 1); };

  append(BIAS_ROW);
  u64 occupied = get_occupied(record), victims = occupied & ~(record.planes[1] & record.planes[2]);
  FOR_EACH_SQUARE(square, occupied) append(768 * king_bucket + 64 * (get_role(record, square) + 6 * is_opponent(square)) + square);
  UNROLL for (int attacker = 0; attacker < 12; attacker++)
    FOR_EACH_SQUARE(square, compute_attacks(attacker, get_pieces(record, attacker), occupied) & victims)
      append(FIRST_THREAT + 64 * (10 * attacker + get_role(record, square) + 5 * is_opponent(square)) + square);
  u64 pawns = get_pieces(record, PAWN) | get_pieces(record, 6 + PAWN);
  FOR_EACH_SQUARE(first, pawns) {
    u64 own_file = FILE_A << first % 8;
    FOR_EACH_SQUARE(second, pawns & ((own_file & ~1ull << first) | (own_file & ~FILE_H) << 1))
      append(FIRST_PAWN_PAIR + 24 * (48 * is_opponent(first) + first - 8) + 12 * (second % 8 - first % 8) +
             6 * is_opponent(second) + second / 8 - 1);
  }
  feature_counts[view] = count;
  for (; count % 8; count++) features[count] = ZERO_ROW;
}

// Weights are bytes offset by 128. Each thread computes eight pairs of one view.
KERNEL accumulate_student_rows(const uint4* __restrict__ weights, const uint4* __restrict__ features,
                               const int* feature_counts, int width, float4* activations, uint4* derivatives) {
  int lane_count = width / 16, view = int(THREAD_INDEX) / lane_count, lane = int(THREAD_INDEX) % lane_count;
  int group_count = (feature_counts[view] + 7) / 8;
  u32 even_sums[4] = {}, odd_sums[4] = {};
  for (int group = 0; group < group_count; group++) {
    uint4 packed = features[view * (MAX_FEATURES / 8) + group];
    u32 rows[4] = {packed.x, packed.y, packed.z, packed.w};
    UNROLL for (int index = 0; index < 8; index++) {
      uint4 loaded = weights[(rows[index / 2] >> 16 * (index % 2) & 65535) * lane_count + lane];
      u32 words[4] = {loaded.x, loaded.y, loaded.z, loaded.w};
      UNROLL for (int word = 0; word < 4; word++) {
        even_sums[word] += words[word] & 0x00ff00ff;
        odd_sums[word] += words[word] >> 8 & 0x00ff00ff;
      }
    }
  }
  float products[8];
  u32 partners[4] = {};
  UNROLL for (int pair = 0; pair < 8; pair++) {
    int shift = 16 * (pair % 2), offset = 8 * 128 * group_count;
    int even = int(even_sums[pair / 2] >> shift & 65535) - offset, odd = int(odd_sums[pair / 2] >> shift & 65535) - offset;
    products[pair] = (clip_activation(even) * clip_activation(odd) >> 7) * (1 / 127.f);
    // A unit's derivative is its partner's value, or zero where the unit is clipped.
    u32 even_derivative = even > 0 && even < 127 ? clip_activation(odd) : 0;
    u32 odd_derivative = odd > 0 && odd < 127 ? clip_activation(even) : 0;
    partners[pair / 2] |= (even_derivative | odd_derivative << 8) << shift;
  }
  activations[2 * THREAD_INDEX] = {products[0], products[1], products[2], products[3]};
  activations[2 * THREAD_INDEX + 1] = {products[4], products[5], products[6], products[7]};
  derivatives[THREAD_INDEX] = {partners[0], partners[1], partners[2], partners[3]};
}

// Writes the accumulators' gradients as pairs of bfloat16. The loss gains `penalty * sqrt(sum + 0.01)`
// for each block of four activations, because inference skips the blocks that are all zero.
KERNEL backpropagate_products(const float4* activation_gradients, const float4* activations, const float* penalty,
                              const uint2* derivatives, uint4* view_gradients) {
  float4 loaded = activation_gradients[THREAD_INDEX], block = activations[THREAD_INDEX];
  float added = *penalty * .5f / sqrtf(block.x + block.y + block.z + block.w + .01f);
  float gradients[4] = {loaded.x + added, loaded.y + added, loaded.z + added, loaded.w + added};
  uint2 packed = derivatives[THREAD_INDEX];
  u32 output[4];
  UNROLL for (int pair = 0; pair < 4; pair++) {
    u32 partners = (pair < 2 ? packed.x : packed.y) >> 16 * (pair % 2);
    u32 even = __float_as_uint(gradients[pair] * (partners & 255) * (1 / 128.f));
    u32 odd = __float_as_uint(gradients[pair] * (partners >> 8 & 255) * (1 / 128.f));
    output[pair] = (even + 0x8000) >> 16 | ((odd + 0x8000) & 0xffff0000);
  }
  view_gradients[THREAD_INDEX] = {output[0], output[1], output[2], output[3]};
}

// The first pass of a counting sort by row: each feature's rank among the equal ones.
KERNEL rank_features(const uint16_t* features, const int* feature_counts, int* histogram, uint16_t* ranks) {
  int view = int(THREAD_INDEX) / MAX_FEATURES, index = int(THREAD_INDEX) % MAX_FEATURES;
  // Every view has the bias, whose counter would serialise the atomic additions.
  if (THREAD_INDEX == 0) histogram[BIAS_ROW] = gridDim.x * 128 / MAX_FEATURES;
  if (index < feature_counts[view]) ranks[THREAD_INDEX] = index ? atomicAdd(histogram + features[THREAD_INDEX], 1) : view;
}

// The second pass. An entry is `row << 16 | view`.
KERNEL sort_entries(const uint16_t* features, const uint16_t* ranks, const int* feature_counts, const int* row_ends,
                    u32* entries) {
  int view = int(THREAD_INDEX) / MAX_FEATURES;
  if (int(THREAD_INDEX) % MAX_FEATURES >= feature_counts[view]) return;
  u32 row = features[THREAD_INDEX];
  entries[row_ends[row] - 1 - ranks[THREAD_INDEX]] = row << 16 | view;
}

// Sixteen threads sum one run of entries over 128 columns, which keeps the gradients in the L2 cache.
KERNEL sum_row_gradients(const u32* __restrict__ entries, const int* row_ends, const uint4* __restrict__ view_gradients,
                         int width, int run_count, float4* row_gradients) {
  int group = THREAD_INDEX / 16, column = group / run_count * 16 + THREAD_INDEX % 16;
  int start = group % run_count * ENTRIES_PER_THREAD, end = min(start + ENTRIES_PER_THREAD, row_ends[BIAS_ROW]);
  if (start >= end) return;
  float sums[8] = {};
  u32 row = entries[start] >> 16;
  auto flush_sums = [&] {
    float4* target = row_gradients + (row * (width / 8) + column) * 2;
    atomicAdd(target, float4{sums[0], sums[1], sums[2], sums[3]});
    atomicAdd(target + 1, float4{sums[4], sums[5], sums[6], sums[7]});
    UNROLL for (int index = 0; index < 8; index++) sums[index] = 0;
  };
  for (; start < end; start += 8) {
    uint4 first = *(const uint4*)(entries + start), second = *(const uint4*)(entries + start + 4), loaded[8];
    u32 batch[8] = {first.x, first.y, first.z, first.w, second.x, second.y, second.z, second.w};
    UNROLL for (int index = 0; index < 8; index++) loaded[index] = view_gradients[(batch[index] & 65535) * (width / 8) + column];
    UNROLL for (int index = 0; index < 8; index++) if (start + index < end) {
      if (batch[index] >> 16 != row) flush_sums(), row = batch[index] >> 16;
      u32 words[4] = {loaded[index].x, loaded[index].y, loaded[index].z, loaded[index].w};
      UNROLL for (int word = 0; word < 4; word++) {
        sums[2 * word] += __uint_as_float(words[word] << 16);
        sums[2 * word + 1] += __uint_as_float(words[word] & 0xffff0000);
      }
    }
  }
  flush_sums();
}

// AdamW on one weight in [-1, 1]. `state` is the weight and its two moments, `stride` floats apart.
DEVICE float update_weight(float* state, long stride, float gradient, float learning_rate, float weight_decay) {
  float mean = state[stride] = .9f * state[stride] + .1f * gradient;
  float variance = state[2 * stride] = .995f * state[2 * stride] + .005f * gradient * gradient;
  float weight = *state * (1 - learning_rate * weight_decay) - learning_rate * mean / (sqrtf(variance) + 1e-7f);
  return *state = fmaxf(-1, fminf(1, weight));
}

// A piece's weight is the sum of its own and of one that all king buckets share (a factoriser).
// The shared rows come after `BIAS_ROW` in `state`.
KERNEL update_rows(float* __restrict__ state, float* __restrict__ gradients, uint8_t* __restrict__ quantized, int width,
                   const float* hyperparameters) {
  int index = THREAD_INDEX, bucket_stride = 768 * width, state_stride = (ZERO_ROW + 768) * width;
  float learning_rate = hyperparameters[0], weight_decay = hyperparameters[1];
  auto update = [&](int offset, float gradient, float shared_weight) {
    float weight = shared_weight + update_weight(state + offset, state_stride, gradient, learning_rate, weight_decay);
    quantized[offset] = int(rintf(127 * fmaxf(-1, fminf(1, weight)))) + 128;
    gradients[offset] = 0;
  };
  if (index >= bucket_stride) {
    index += (KING_BUCKET_COUNT - 1) * bucket_stride;
    return update(index, gradients[index], 0);
  }
  float own_gradients[KING_BUCKET_COUNT], total = 0;
  UNROLL for (int bucket = 0; bucket < KING_BUCKET_COUNT; bucket++)
    total += own_gradients[bucket] = gradients[index + bucket * bucket_stride];
  float shared_weight = update_weight(state + ZERO_ROW * width + index, state_stride, total, SHARED_RATE_SCALE * learning_rate,
                                      weight_decay / SHARED_RATE_SCALE);
  UNROLL for (int bucket = 0; bucket < KING_BUCKET_COUNT; bucket++)
    update(index + bucket * bucket_stride, own_gradients[bucket], shared_weight);
}

extern "C" int run_forward(cudaStream_t stream, Record* records, long batch_size, long width, uint16_t* features,
                           int* feature_counts, long* stack_indices, uint4* weights, float4* activations,
                           uint4* derivatives) {
  LAUNCH(list_student_features, 2 * batch_size, records, features, feature_counts, stack_indices);
  LAUNCH(accumulate_student_rows, batch_size * width / 8, weights, (uint4*)features, feature_counts, width, activations,
         derivatives);
  return cudaGetLastError();
}

extern "C" int run_ranking(cudaStream_t stream, long batch_size, uint16_t* features, int* feature_counts, int* histogram,
                           uint16_t* ranks) {
  LAUNCH(rank_features, 2 * batch_size * MAX_FEATURES, features, feature_counts, histogram, ranks);
  return cudaGetLastError();
}

extern "C" int run_backward(cudaStream_t stream, long batch_size, long width, float4* activation_gradients,
                            float4* activations, float* penalty, uint2* derivatives, uint4* view_gradients,
                            uint16_t* features, uint16_t* ranks, int* feature_counts, int* row_ends, u32* entries,
                            float4* row_gradients) {
  long run_count = 2 * batch_size * MAX_FEATURES / ENTRIES_PER_THREAD;
  LAUNCH(backpropagate_products, batch_size * width / 4, activation_gradients, activations, penalty, derivatives,
         view_gradients);
  LAUNCH(sort_entries, 2 * batch_size * MAX_FEATURES, features, ranks, feature_counts, row_ends, entries);
  LAUNCH(sum_row_gradients, run_count * width / 8, entries, row_ends, view_gradients, width, run_count, row_gradients);
  return cudaGetLastError();
}

extern "C" int run_update(cudaStream_t stream, float* state, float* gradients, uint8_t* quantized, long width,
                          float* hyperparameters) {
  LAUNCH(update_rows, (ZERO_ROW - (KING_BUCKET_COUNT - 1) * 768) * width, state, gradients, quantized, width,
         hyperparameters);
  return cudaGetLastError();
}
