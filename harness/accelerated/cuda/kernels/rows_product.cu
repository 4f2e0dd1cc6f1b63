// beta c + alpha a b for tiny matrices. Arrays: c if ADDEND, a (m x k), b (k x n), the result.
// With ADJOINT the arrays are transposes, so b comes before a.
#include "rows.cuh"

INLINE Matrix<T> factor(const Args& args, bool right, long long item) {
  return matrix(args, args.has(ADDEND) + (right != args.has(ADJOINT)), item);
}

INLINE bool is_scaled(const Args& args) { return args.alpha[0] != 1 || args.alpha[1] != 0; }
INLINE T alpha(const Args& args) { return from_parts(args.alpha[0], args.alpha[1]); }
INLINE T beta(const Args& args) { return from_parts(args.beta[0], args.beta[1]); }

// For a lone matrix. Its time is that of its slowest thread, so a thread computes only one entry.
INLINE void one_entry(const Args& args) {
  const int entry = blockIdx.x * ROW_THREADS + threadIdx.x, i = entry % N, j = entry / N;
  if (i >= args.m || j >= args.n) return;
  const Matrix<T> left = factor(args, false, 0), right = factor(args, true, 0);
  const T *x = &left(i, 0), *y = &right(0, j);
  T sum = T(0);
#pragma unroll
  for (int t = 0; t < N; ++t, x += left.column, y += right.row) {
    const bool exists = t < int(args.k);
    sum = add_product(sum, exists ? *x : T(0), exists ? *y : T(0));
  }
  if (is_scaled(args)) sum = sum * alpha(args);
  if (args.has(ADDEND)) sum = add_product(sum, beta(args), matrix(args, 0, 0)(i, j));
  matrix(args, args.has(ADDEND) + 2, 0)(i, j) = sum;
}

KERNEL(rows_product, ROW_THREADS) {
  if (args.items == 1) return one_entry(args);
  const Place at(args);
  const int m = args.m, n = args.n, k = args.k;
  T left[N], row[N];
  load_row(left, factor(args, false, at.item), at.lane, at.lane < m ? k : 0);
  load_row(row, factor(args, true, at.item), at.lane, at.lane < k ? n : 0);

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

  if (is_scaled(args)) {
#pragma unroll
    for (int j = 0; j < N; ++j) row[j] = row[j] * alpha(args);
  }
  if (args.has(ADDEND)) {
    load_row(left, matrix(args, 0, at.item), at.lane, n);
#pragma unroll
    for (int j = 0; j < N; ++j) row[j] = add_product(row[j], beta(args), left[j]);
  }
  store_row(row, 0, matrix(args, args.has(ADDEND) + 2, at.item), at.lane, n);
}
