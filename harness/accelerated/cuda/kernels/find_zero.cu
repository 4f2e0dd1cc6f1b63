// The 1-based place of the first zero on each diagonal, or 0.
// Arrays: n x n matrices, status codes. One warp to an item.
#include "arguments.cuh"
#include "warp.cuh"

KERNEL(find_zero, 128) {
  const long long item = blockIdx.x * 4LL + threadIdx.x / 32;
  if (item >= args.items) return;
  const Matrix<T> a = matrix(args, 0, item);
  int place = 0;
  for (int i = threadIdx.x % 32; i < args.n && !place; i += 32)
    if (is_zero(a(i, i))) place = i + 1;
  place = first_of(place, 32);
  if (threadIdx.x % 32 == 0) matrix<int>(args, 1, item)(0) = place;
}
