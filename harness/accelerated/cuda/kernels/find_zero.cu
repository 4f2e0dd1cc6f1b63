// Finds failures that a library routine did not report: where a status code is still 0, it becomes
// the place of the first zero on the diagonal, or with HERMITIAN of the first entry that is not
// positive. Arrays: n x n factors, status codes, LDL pivots (optional). One warp to an item.
#include "arguments.cuh"
#include "warp.cuh"

KERNEL(find_zero, 128) {
  const long long item = blockIdx.x * 4LL + threadIdx.x / 32;
  if (item >= args.items) return;
  const Matrix<T> a = matrix(args, 0, item);
  int place = 0;
  for (int i = threadIdx.x % 32; i < args.n && !place; i += 32) {
    const bool in_pair = args.data[2] && matrix<int>(args, 2, item)(i) < 0;
    if (args.has(HERMITIAN) ? !(real(a(i, i)) > 0) : is_zero(a(i, i)) && !in_pair) place = i + 1;
  }
  place = first_of(place, 32);
  int& code = matrix<int>(args, 1, item)(0);
  if (threadIdx.x % 32 == 0 && !code) code = place;
}
