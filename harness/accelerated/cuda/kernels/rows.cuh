// For matrices up to N x N that live in registers: N threads share one, a row each.
#pragma once
#include "packets.cuh"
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

// body(n), compiled a second time for a small matrix that fills its bucket. Without the tests
// of n, the steps of an elimination overlap.
template <class Body>
INLINE void with_size(int n, Body body) {
  if (N <= 16 && n == N) body(N);
  else body(n);
}

// Row i of this matrix's scratch space in shared memory.
INLINE T* scratch_row(int i) {
  __shared__ T rows[ROW_THREADS][N + 1];
  return rows[threadIdx.x / N * N + i];
}

// Long rows of a row-major matrix would each touch a cache line of their own. So the threads
// move columns instead, and exchange them in shared memory.
INLINE bool goes_by_columns(Matrix<T> a) { return N * sizeof(T) > 64 && !a.runs_down(); }

INLINE void load_matrix(T (&row)[N], Matrix<T> a, int lane, int n) {
  const bool by_columns = goes_by_columns(a);
  load_row(row, by_columns ? a.transposed() : a, lane, lane < n ? n : 0);
  if (!by_columns) return;
#pragma unroll
  for (int i = 0; i < N; ++i) scratch_row(i)[lane] = row[i];
  __syncwarp();
#pragma unroll
  for (int j = 0; j < N; ++j) row[j] = scratch_row(lane)[j];
}

// Each thread's row becomes row `position` of the result, and the status is reported.
INLINE void store_matrix(const Args& args, Place at, T (&row)[N], int position, int n, int code) {
  const Matrix<T> to = matrix(args, 1, at.item);
  const bool by_columns = goes_by_columns(to);
  if (by_columns) {
    __syncwarp();
#pragma unroll
    for (int j = 0; j < N; ++j)
      if (at.lane < n) scratch_row(position)[j] = row[j];
    __syncwarp();
#pragma unroll
    for (int i = 0; i < N; ++i) row[i] = scratch_row(i)[at.lane];
  }
  if (!at.holds_row_of(n)) return;
  store_row(row, code, by_columns ? to.transposed() : to, by_columns ? at.lane : position, n);
  if (at.lane == 0) report(args, at.item, code);
}
