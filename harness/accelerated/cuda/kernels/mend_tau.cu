// Makes each real reflector orthogonal: tau = 2 / |v|^2.
// geqrfBatched breaks that where a rank-deficient matrix leaves it columns whose squares underflow.
// Arrays: m x n packed factors, k values of tau. One warp to an item.
#include "arguments.cuh"
#include "warp.cuh"

KERNEL(mend_tau, 128) {
  const long long item = blockIdx.x * 4LL + threadIdx.x / 32;
  if (item >= args.items) return;
  const int lane = threadIdx.x % 32;
  const Matrix<T> qr = matrix(args, 0, item), taus = matrix(args, 1, item);
  for (int k = 0; k < args.k; ++k) {
    double squares = 0;
    for (long long i = k + 1 + lane; i < args.m; i += 32) squares += squared(qr(i, k));
    const R length = 1 + sum(R(squares), 32);
    if (lane == 0 && taus(k) != 0) taus(k) = 2 / length;
  }
}
