// inv in registers, by LAPACK's method: invert U, solve X L = inverse(U), permute X's columns.
// Arrays: a, inverse.
#include "rows_lu.cuh"

KERNEL(rows_inv, ROW_THREADS) {
  const Place at(args);
  const int n = args.n;
  const Elimination<Goal::inverse> lu(matrix(args, 0, at.item), at.lane, n);

  // Registers cannot be indexed at run time, so the permutation goes through shared memory.
  __shared__ T permuted[N][ROW_THREADS];
  T x[N];
#pragma unroll
  for (int j = 0; j < N; ++j) x[j] = j >= lu.position ? lu.row[j] : T(0);
#pragma unroll
  for (int k = N - 1; k >= 0; --k) {
    if (k >= n) continue;
    permuted[lu.holder[k]][threadIdx.x] = x[k];
#pragma unroll
    for (int j = 0; j < k; ++j)
      x[j] = subtract_product(x[j], x[k], from_lane(lu.row[j], lu.holder[k], N));
  }

  if (!at.holds_row_of(n)) return;
#pragma unroll
  for (int j = 0; j < N; ++j)
    if (j < n) x[j] = permuted[j][threadIdx.x];
  store_row(x, lu.info, matrix(args, 1, at.item), lu.position, n);
  if (at.lane == 0) report(args, at.item, lu.info);
}
