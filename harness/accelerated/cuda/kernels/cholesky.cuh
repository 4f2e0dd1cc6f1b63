// The lower Cholesky factor of a matrix whose rows are held by L neighbouring threads.
#pragma once
#include "warp.cuh"

// Returns the order of the first leading minor that is not positive, or 0.
// Entries above the diagonal ride along in their row, but no other entry ever depends on them.
template <int L>
INLINE int factor_rows(T (&row)[L], int lane, int n) {
  int info = 0;
#pragma unroll
  for (int k = 0; k < L; ++k) {
    if (k >= n) break;
    const R pivot = from_lane(real(row[k]), k, L);
    if (!(pivot > 0) && !info) info = k + 1;
    const R root = sqrt(pivot);
    const T entry = row[k] * reciprocal(root);
    row[k] = lane > k ? entry : T(lane == k ? root : 0);
#pragma unroll
    for (int j = k + 1; j < L; ++j)
      row[j] = subtract_product(row[j], entry, conj(from_lane(entry, j, L)));
  }
  return info;
}
