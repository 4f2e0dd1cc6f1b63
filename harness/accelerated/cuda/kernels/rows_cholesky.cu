// The lower Cholesky factor in registers. Arrays: a, factor.
#include "cholesky.cuh"
#include "rows.cuh"

KERNEL(rows_cholesky, ROW_THREADS) {
  const Place at(args);
  with_size(args.n, [&](int n) INLINED {
    T row[N];
    load_matrix(row, matrix(args, 0, at.item), at.lane, n);
    const int info = factor_rows(row, at.lane, n);
    store_matrix(args, at, row, at.lane, n, info);
  });
}
