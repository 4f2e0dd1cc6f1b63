// Copies n pivots to or from a library routine. A failed item gets 1, 2, ..., n.
// Arrays: source, target (64-bit with WIDE), status codes, marks for NaN (optional).
// With SOLVE the pivots are the caller's: they are checked, and the codes are written.
// PAIRS allows the negative ones of LDL. One warp to an item.
#include "pivots.cuh"

KERNEL(copy_pivots, 128) {
  const long long item = blockIdx.x * 4LL + threadIdx.x / 32;
  if (item >= args.items) return;
  const int n = args.n, lane = threadIdx.x % 32;
  const Matrix<int> source = matrix<int>(args, 0, item);
  int& code = matrix<int>(args, 2, item)(0);

  bool failed;
  if (args.has(SOLVE)) {
    failed = !are_valid(source, n, args.has(PAIRS), lane, 32);
    if (lane == 0) code = failed ? BAD_PIVOTS : 0;
  } else {
    failed = code || (args.data[3] && matrix<int>(args, 3, item)(0));
  }
#pragma unroll 4
  for (int k = lane; k < n; k += 32) {
    const int pivot = failed ? k + 1 : source(k);
    if (args.has(WIDE)) matrix<long long>(args, 1, item)(k) = pivot;
    else matrix<int>(args, 1, item)(k) = pivot;
  }
}
