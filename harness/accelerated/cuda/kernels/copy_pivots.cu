// Copies n pivots to or from a library routine. A failed item gets 1, 2, ..., n.
// Arrays: source, target (64-bit with WIDE), status codes, marks for NaN (optional).
// With SOLVE the pivots are the caller's: they are checked, and the codes are written.
// PAIRS allows the negative ones of LDL. With PIVOTED the target gets the order of rows instead
// that the pivots bring about, from 0. A warp takes 32 pivots of an item.
#include "pivots.cuh"

// The row that all the interchanges bring to place i: found by undoing them.
INLINE int origin(Matrix<int> pivots, int n, int i) {
#pragma unroll 16
  for (int k = n - 1; k >= 0; --k) {
    const int other = pivots(k) - 1;
    i = i == k ? other : i == other ? k : i;
  }
  return i;
}

KERNEL(copy_pivots, 128) {
  const long long item = blockIdx.x * 4LL + threadIdx.x / 32;
  if (item >= args.items) return;
  const int n = args.n, lane = threadIdx.x % 32, k = blockIdx.y * 32 + lane;
  const Matrix<int> source = matrix<int>(args, 0, item);
  int& code = matrix<int>(args, 2, item)(0);

  bool failed;
  if (args.has(SOLVE)) {
    failed = !are_valid(source, n, args.has(PAIRS), lane, 32);
    if (k == 0) code = failed ? BAD_PIVOTS : 0;
  } else {
    failed = code || (args.data[3] && matrix<int>(args, 3, item)(0));
  }
  if (k >= n) return;
  const int pivot = failed ? k + 1 : source(k);
  if (args.has(PIVOTED)) matrix<int>(args, 1, item)(k) = failed ? k : origin(source, n, k);
  else if (args.has(WIDE)) matrix<long long>(args, 1, item)(k) = pivot;
  else matrix<int>(args, 1, item)(k) = pivot;
}
