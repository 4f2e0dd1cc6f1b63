// solve in registers, four right-hand sides at a time. Arrays: a, b, x. k counts b's columns.
#include "rows_lu.cuh"

constexpr int CHUNK = 4;

INLINE void substitute(const Elimination<Goal::solution>& lu, int n, T (&x)[CHUNK]) {
  const Divisor diagonal(lu.diagonal);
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

INLINE void solve(const Args& args, Place at, int n, long long first, long long columns) {
  const Matrix<T> b = matrix(args, 1, at.item), solution = matrix(args, 2, at.item);
  const auto count = [&] { return at.holds_row_of(n) ? int(min(columns - first, 0LL + CHUNK)) : 0; };

  T x[CHUNK];
  load_row(x, b, at.lane, count(), first);  // in flight together with a
  const Elimination<Goal::solution> lu(matrix(args, 0, at.item), at.lane, n);
  for (;;) {
    substitute(lu, n, x);
    store_row(x, lu.info, solution, lu.position, count(), first);
    if (columns <= CHUNK) break;
    first += gridDim.y * CHUNK;
    if (first >= columns) break;
    load_row(x, b, at.lane, count(), first);
  }
  if (at.holds_row_of(1)) report(args, at.item, lu.info);
}

KERNEL(rows_solve, ROW_THREADS) {
  const Place at(args);
  // As in with_size, but one chunk also does away with the loop.
  if (N <= 16 && args.n == N && args.k <= CHUNK) solve(args, at, N, 0, min(int(args.k), CHUNK));
  else solve(args, at, args.n, blockIdx.y * CHUNK, args.k);
}
