// The lower Cholesky factor in registers. Arrays: a, factor.
// Entries above the diagonal ride along in their row, but no other entry ever depends on them.
#include "rows.cuh"

KERNEL(rows_cholesky, ROW_THREADS) {
  const Place at(args);
  const int n = args.n;
  T row[N];
  load_row(row, matrix(args, 0, at.item), at.lane, at.lane < n ? n : 0);

  int info = 0;
#pragma unroll
  for (int k = 0; k < N; ++k) {
    if (k >= n) break;
    const R pivot = from_lane(real(row[k]), k, N);
    if (!(pivot > 0) && !info) info = k + 1;
    const R root = sqrt(pivot);
    const T entry = row[k] * (1 / root);
    row[k] = at.lane > k ? entry : T(at.lane == k ? root : 0);
#pragma unroll
    for (int j = k + 1; j < N; ++j)
      row[j] = subtract_product(row[j], entry, conj(from_lane(entry, j, N)));
  }

  if (!at.holds_row_of(n)) return;
  store_row(row, info, matrix(args, 1, at.item), at.lane, n);
  if (at.lane == 0) report(args, at.item, info);
}
