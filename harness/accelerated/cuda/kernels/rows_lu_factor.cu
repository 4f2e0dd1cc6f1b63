// lu_factor in registers. Arrays: a, lu, pivots.
#include "rows_lu.cuh"

KERNEL(rows_lu_factor, ROW_THREADS) {
  const Place at(args);
  const int n = args.n;
  Elimination<Goal::factors> lu(matrix(args, 0, at.item), at.lane, n);
  if (!at.holds_row_of(n)) return;
  store_row(lu.row, lu.info, matrix(args, 1, at.item), lu.position, n);
  matrix<int>(args, 2, at.item)(at.lane) = lu.info ? at.lane + 1 : lu.pivot;
  if (at.lane == 0) report(args, at.item, lu.info);
}
