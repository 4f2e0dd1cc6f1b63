// lu_factor in registers. Arrays: a, lu, pivots.
#include "rows_lu.cuh"

KERNEL(rows_lu_factor, ROW_THREADS) {
  const Place at(args);
  with_size(args.n, [&](int n) INLINED {
    Elimination<Goal::factors> lu(matrix(args, 0, at.item), at.lane, n);
    const int info = lu.info();
    if (at.holds_row_of(n))
      matrix<int>(args, 2, at.item)(at.lane) = info ? at.lane + 1 : lu.pivot;
    store_matrix(args, at, lu.row, lu.position, n, info);
  });
}
