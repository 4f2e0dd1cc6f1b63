// solve in registers, four right-hand sides at a time. Arrays: a, b, x. k counts b's columns.
#include "rows_lu.cuh"

constexpr int CHUNK = 4;

using Factors = Elimination<Goal::solution>;

// Back substitution divides often, so here a division is a single multiplication by `inverse`.
// If that would be out of range, the whole equation takes the divisor's scale instead.
INLINE Divisor simplify_division(Factors& lu) {
  constexpr R EXTREME = R(sizeof(R) == 4 ? 0x1p120 : 0x1p1016);
  Divisor diagonal(lu.diagonal);
  if (diagonal.scale < EXTREME && diagonal.scale > 1 / EXTREME) {
    diagonal.inverse = diagonal.inverse * diagonal.scale;
    diagonal.scale = 1;
  } else {
#pragma unroll
    for (int j = 1; j < N; ++j)
      if (j > lu.position) lu.row[j] = lu.row[j] * diagonal.scale;
  }
  return diagonal;
}

INLINE void substitute(const Factors& lu, Divisor diagonal, int n, T (&x)[CHUNK]) {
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
  for (int j = 0; j < CHUNK; ++j) x[j] = x[j] * diagonal.scale;
#pragma unroll
  for (int k = N - 1; k > 0; --k) {
    if (k >= n) continue;
#pragma unroll
    for (int j = 0; j < CHUNK; ++j) {
      const T known = from_lane(x[j] * diagonal.inverse, lu.holder[k], N);
      if (lu.position < k) x[j] = subtract_product(x[j], lu.row[k], known);
    }
  }
#pragma unroll
  for (int j = 0; j < CHUNK; ++j) x[j] = x[j] * diagonal.inverse;
}

INLINE void solve(const Args& args, Place at, int n, long long first, long long columns) {
  const Matrix<T> b = matrix(args, 1, at.item), solution = matrix(args, 2, at.item);
  const auto count = [&] { return at.holds_row_of(n) ? int(min(columns - first, 0LL + CHUNK)) : 0; };

  T x[CHUNK];
  load_row(x, b, at.lane, count(), first);  // in flight together with a
  Factors lu(matrix(args, 0, at.item), at.lane, n);
  const Divisor diagonal = simplify_division(lu);
  for (;;) {
    substitute(lu, diagonal, n, x);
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
