// Scales each column in place by the power of two that brings its largest entry close to 1.
// That is exact, leaves Q as it was, and keeps the libraries' sums of squares in range.
// Arrays: columns (m x 1, one to an item), the exponents that were removed. One warp to a column.
#include "arguments.cuh"
#include "warp.cuh"

KERNEL(equilibrate, 128) {
  const long long item = blockIdx.x * 4LL + threadIdx.x / 32;
  if (item >= args.items) return;
  const int lane = threadIdx.x % 32;
  const Matrix<T> column = matrix(args, 0, item);

  R largest = 0;
#pragma unroll 8
  for (long long i = lane; i < args.m; i += 32) largest = fmax(largest, largest_part(column(i)));
  int exponent;
  frexp(maximum(largest, 32), &exponent);
#pragma unroll 8
  for (long long i = lane; i < args.m; i += 32) column(i) = times_two_to(column(i), -exponent);
  if (lane == 0) matrix<int>(args, 1, item)(0) = exponent;
}
