// LAPACK's pivots: 1-based, and in an LDL factorization a 2 x 2 block has an equal negative pair.
#pragma once
#include "arguments.cuh"
#include "warp.cuh"

// How many entries just before k have the same value.
INLINE int repeats_before(Matrix<int> pivots, int k) {
  int count = 0;
  while (count < k && pivots(k - 1 - count) == pivots(k)) ++count;
  return count;
}

// Whether a factorization could have written them. The `lanes` threads share the work.
INLINE bool are_valid(Matrix<int> pivots, int n, bool pairs, int lane, int lanes) {
  int invalid = 0;
  for (int k = lane; k < n; k += lanes) {
    const int pivot = pivots(k);
    if (pivot == 0 || pivot > n || pivot < (pairs ? -n : 0)) invalid = 1;
    else if (pivot < 0 && repeats_before(pivots, k) % 2 == 0)
      invalid |= k + 1 == n || pivots(k + 1) != pivot;
  }
  return !maximum(invalid, lanes);
}
