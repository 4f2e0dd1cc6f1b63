// beta c + alpha a b for tiny matrices. Arrays: c if ADDEND, a (m x k), b (k x n), the result.
// With ADJOINT the arrays are transposes, so b comes before a.
#include "rows.cuh"

KERNEL(rows_product, ROW_THREADS) {
  const Place at(args);
  const int m = args.m, n = args.n, k = args.k, first = args.has(ADDEND);
  const int swapped = args.has(ADJOINT);
  T left[N], row[N];
  load_row(left, matrix(args, first + swapped, at.item), at.lane, at.lane < m ? k : 0);
  load_row(row, matrix(args, first + !swapped, at.item), at.lane, at.lane < k ? n : 0);

  // The rows of b. The padding spreads neighbouring rows and items over the banks.
  __shared__ __align__(16) T rows_of_b[ROW_THREADS / N][N + 1][N + PACKED];
  const auto right = rows_of_b[threadIdx.x / N];
  store_packets(row, right[at.lane]);
  __syncwarp();
  if (!at.holds_row_of(m)) return;

#pragma unroll
  for (int i = 0; i < N; ++i) {
    T term[N];
    load_packets(term, right[i]);
#pragma unroll
    for (int j = 0; j < N; ++j) row[j] = add_product(i ? row[j] : T(0), left[i], term[j]);
  }

  if (args.alpha[0] != 1 || args.alpha[1] != 0) {
#pragma unroll
    for (int j = 0; j < N; ++j) row[j] = row[j] * from_parts(args.alpha[0], args.alpha[1]);
  }
  if (args.has(ADDEND)) {
    load_row(left, matrix(args, 0, at.item), at.lane, n);
#pragma unroll
    for (int j = 0; j < N; ++j)
      row[j] = add_product(row[j], from_parts(args.beta[0], args.beta[1]), left[j]);
  }
  store_row(row, 0, matrix(args, first + 2, at.item), at.lane, n);
}
