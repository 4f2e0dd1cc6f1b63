// Finds failures that a library routine did not report: where a status code is still 0, it becomes
// the place of the first zero on the diagonal, or with HERMITIAN of the first entry that is not
// positive. Arrays: n x n factors, status codes, LDL pivots (optional). One warp to an item.
#include "arguments.cuh"
#include "warp.cuh"

KERNEL(find_zero, 128) {
  const long long item = blockIdx.x * 4LL + threadIdx.x / 32;
  if (item >= args.items) return;
  const Matrix<T> a = matrix(args, 0, item);
  const Matrix<int> pivots = matrix<int>(args, 2, item);
  const bool hermitian = args.has(HERMITIAN);
  int place = 0;
  // Backwards and to the end, so that no load waits for the one before it.
#pragma unroll 16
  for (int i = args.n - 1 - threadIdx.x % 32; i >= 0; i -= 32) {
    const T entry = a(i, i);
    const int pivot = args.data[2] ? pivots(i) : 1;
    if ((hermitian ? !(real(entry) > 0) : is_zero(entry)) & (pivot > 0)) place = i + 1;
  }
  place = first_of(place, 32);
  int& code = matrix<int>(args, 1, item)(0);
  if (threadIdx.x % 32 == 0 && !code) code = place;
}
