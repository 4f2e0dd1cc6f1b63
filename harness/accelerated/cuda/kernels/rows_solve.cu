// solve in registers, four right-hand sides at a time. Arrays: a, b, x. k counts b's columns.
#include "rows_lu.cuh"

constexpr int CHUNK = 4;

template <class Division>
INLINE void substitute(const Elimination<Goal::solution, Division>& lu, int n, T (&x)[CHUNK]) {
  const Division diagonal(lu.diagonal);
#pragma unroll
  for (int k = 0; k < N - 1; ++k) {
    if (k >= n - 1) break;
#pragma unroll
    for (int j = 0; j < CHUNK; ++j) {
      const T known = from_lane(x[j], lu.holder[k], N);
      if (lu.position > k) x[j] = subtract_product(x[j], lu.row[k], known);
    }
  }
#pragma unroll
  for (int k = N - 1; k > 0; --k) {
    if (k >= n) continue;
#pragma unroll
    for (int j = 0; j < CHUNK; ++j) {
      const T known = from_lane(x[j] / diagonal, lu.holder[k], N);
      if (lu.position < k) x[j] = subtract_product(x[j], lu.row[k], known);
    }
  }
#pragma unroll
  for (int j = 0; j < CHUNK; ++j) x[j] = x[j] / diagonal;
}

// The smallest systems are bound by instructions. A full bucket with one chunk needs no tests of
// size and no loop, and usually no scaling. If the pivots show that it did, nothing is written.
INLINE bool solved_quickly(const Args& args, Place at) {
  const int count = at.spare ? 0 : args.k;
  T x[CHUNK];
  load_row(x, matrix(args, 1, at.item), at.lane, count);  // in flight together with a
  const Elimination<Goal::solution, PlainDivisor> lu(matrix(args, 0, at.item), at.lane, N);
  if (!__all_sync(WHOLE_WARP, PlainDivisor::suits(lu.diagonal))) return false;
  substitute(lu, N, x);
  store_row(x, 0, matrix(args, 2, at.item), lu.position, count);
  if (at.holds_row_of(1)) report(args, at.item, 0);
  return true;
}

KERNEL(rows_solve, ROW_THREADS) {
  const Place at(args);
  const int n = args.n;
  if (N <= 16 && n == N && args.k <= CHUNK && solved_quickly(args, at)) return;
  __syncwarp();

  const Matrix<T> b = matrix(args, 1, at.item), solution = matrix(args, 2, at.item);
  const Elimination<Goal::solution> lu(matrix(args, 0, at.item), at.lane, n);
  const int info = lu.info();
  for (long long first = blockIdx.y * CHUNK; first < args.k; first += gridDim.y * CHUNK) {
    const int count = at.holds_row_of(n) ? min(args.k - first, 0LL + CHUNK) : 0;
    T x[CHUNK];
    load_row(x, b, at.lane, count, first);
    substitute(lu, n, x);
    store_row(x, info, solution, lu.position, count, first);
  }
  if (at.holds_row_of(1)) report(args, at.item, info);
}
