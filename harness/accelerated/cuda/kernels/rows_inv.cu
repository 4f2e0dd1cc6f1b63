// inv in registers, by LAPACK's method: invert U, solve X L = inverse(U), permute X's columns.
// Arrays: a, inverse.
#include "rows_lu.cuh"

KERNEL(rows_inv, ROW_THREADS) {
  const Place at(args);
  with_size(args.n, [&](int n) INLINED {
    const Elimination<Goal::inverse> lu(matrix(args, 0, at.item), at.lane, n);

    // Registers cannot be indexed at run time, so the permutation goes through shared memory.
    T* const permuted = scratch_row(at.lane);
    T x[N];
#pragma unroll
    for (int j = 0; j < N; ++j) x[j] = j >= lu.position ? lu.row[j] : T(0);
#pragma unroll
    for (int k = N - 1; k >= 0; --k) {
      if (k >= n) continue;
      permuted[lu.holder[k] & N - 1] = x[k];
#pragma unroll
      for (int j = 0; j < k; ++j)
        x[j] = subtract_product(x[j], x[k], from_lane(lu.row[j], lu.holder[k], N));
    }
#pragma unroll
    for (int j = 0; j < N; ++j) x[j] = permuted[j];
    store_matrix(args, at, x, lu.position, n, lu.info());
  });
}
