// beta c + alpha a b for tiny matrices. Arrays: c if ADDEND, a (m x k), b (k x n), the result.
#include "rows.cuh"

KERNEL(rows_product, ROW_THREADS) {
  const Place at(args);
  const int m = args.m, n = args.n, k = args.k, first = args.has(ADDEND);
  T left[N], row[N];
  load_row(left, matrix(args, first, at.item), at.lane, at.lane < m ? k : 0);
  load_row(row, matrix(args, first + 1, at.item), at.lane, at.lane < k ? n : 0);

  // Packet p of every row of b. The odd length spreads neighbouring items over the banks.
  __shared__ Packet right[N / PACKED][ROW_THREADS / N][N + 1];
  const int slot = threadIdx.x / N;
#pragma unroll
  for (int j = 0; j < N; j += PACKED) {
    Packet packet;
#pragma unroll
    for (int p = 0; p < PACKED; ++p) packet.at[p] = row[j + p], row[j + p] = T(0);
    right[j / PACKED][slot][at.lane] = packet;
  }
  __syncwarp();
  if (!at.holds_row_of(m)) return;

#pragma unroll
  for (int i = 0; i < N; ++i) {
#pragma unroll
    for (int j = 0; j < N; j += PACKED) {
      const Packet packet = right[j / PACKED][slot][i];
#pragma unroll
      for (int p = 0; p < PACKED; ++p) row[j + p] = add_product(row[j + p], left[i], packet.at[p]);
    }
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
