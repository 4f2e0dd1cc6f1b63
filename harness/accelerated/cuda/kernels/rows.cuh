// For matrices up to N x N that live in registers: N threads share one, a row each.
#pragma once
#include "arguments.cuh"
#include "warp.cuh"

constexpr int N = BUCKET;
constexpr int ROW_THREADS = 128;

// A thread's place. Those past the last item work on it again, and write nothing.
struct Place {
  long long item;
  int lane;
  bool spare;

  INLINE explicit Place(const Args& args) : lane(threadIdx.x % N) {
    const long long wanted = blockIdx.x * (long long)(ROW_THREADS / N) + threadIdx.x / N;
    spare = wanted >= args.items;
    item = spare ? args.items - 1 : wanted;
  }

  INLINE bool holds_row_of(int rows) const { return !spare && lane < rows; }
};

// The widest access that one instruction makes.
constexpr int PACKED = 16 / sizeof(T);
struct alignas(16) Packet { T at[PACKED]; };

INLINE bool comes_in_packets(const T* first, long long step, int count) {
  return step == 1 && count % PACKED == 0 && reinterpret_cast<unsigned long long>(first) % 16 == 0;
}

// Reads `count` entries of row i, from column `first` on, and pads with zeros.
template <int L>
INLINE void load_row(T (&row)[L], Matrix<T> from, int i, int count, long long first = 0) {
  const T* source = &from(i, first);
#pragma unroll
  for (int j = 0; j < L; ++j) row[j] = T(0);
  if (comes_in_packets(source, from.column, count)) {
#pragma unroll
    for (int j = 0; j < L; j += PACKED) {
      if (j >= count) continue;
      const Packet packet = *reinterpret_cast<const Packet*>(source + j);
#pragma unroll
      for (int p = 0; p < PACKED; ++p) row[j + p] = packet.at[p];
    }
  } else {
#pragma unroll
    for (int j = 0; j < L; ++j, source += from.column)
      if (j < count) row[j] = *source;
  }
}

// Writes `count` entries of row i, from column `first` on: NaN if the status code is not 0.
template <int L>
INLINE void store_row(T (&row)[L], int code, Matrix<T> to, int i, int count, long long first = 0) {
  T* target = &to(i, first);
  if (code) {
    for (int j = 0; j < count; ++j) target[j * to.column] = not_a_number();
  } else if (comes_in_packets(target, to.column, count)) {
#pragma unroll
    for (int j = 0; j < L; j += PACKED) {
      Packet packet;
#pragma unroll
      for (int p = 0; p < PACKED; ++p) packet.at[p] = row[j + p];
      if (j < count) *reinterpret_cast<Packet*>(target + j) = packet;
    }
  } else {
#pragma unroll
    for (int j = 0; j < L; ++j, target += to.column)
      if (j < count) *target = row[j];
  }
}
