// geqrf of a matrix up to N x N, which goes straight to registers and not through shared memory.
// N / 2 threads share it, and each holds a pair of adjacent columns. Arrays: a, qr, tau.
#include "arguments.cuh"
#include "warp.cuh"

constexpr int N = BUCKET, TEAM = N / 2, THREADS = 64;

struct alignas(2 * sizeof(T)) Pair { T at[2]; };
using Columns = Pair[N];

// Whether one access can move both entries of a row.
INLINE bool comes_in_pairs(Matrix<T> own, int columns) {
  return own.column == 1 && columns >= 2 && own.row % 2 == 0 &&
         reinterpret_cast<unsigned long long>(own.data) % sizeof(Pair) == 0;
}

// move(in registers, in the array), for those of a thread's entries that exist.
template <class Move>
INLINE void each_entry(Columns& x, Matrix<T> own, int rows, int columns, Move move) {
  if (__builtin_expect(comes_in_pairs(own, columns), 1)) {
#pragma unroll
    for (int i = 0; i < N; ++i)
      if (i < rows) move(x[i], reinterpret_cast<Pair&>(own(i)));
    return;
  }
#pragma unroll
  for (int i = 0; i < N; ++i)
#pragma unroll
    for (int c = 0; c < 2; ++c)
      if (i < rows && c < columns) move(x[i].at[c], own(i, c));
}

// The owner's column k becomes that of the packed form, with LAPACK's signs, and it gets tau.
// The other threads take the same steps, but multiply by 1.
INLINE T make_reflector(Columns& x, int k, bool owner) {
  const auto each_below = [&](auto body) INLINED {
#pragma unroll
    for (int i = 0; i < N; ++i)
      if (i > k) body(x[i].at[k % 2]);
  };
  T& top = x[k].at[k % 2];
  T alpha = top;
  R squares = 0, unscale = 1;
  bool needed = owner;
  each_below([&](T entry) { squares += squared(entry); });

  // Where squares may have overflowed or vanished, they are taken again after scaling.
  // float32 always scales, which is faster than the branch. So does the last row, as its sum is 0.
  constexpr R LIMIT = R(sizeof(R) == 4 ? 0x1p60 : 0x1p500);
  const bool in_doubt = owner && !(squares > 1 / LIMIT && squares + squared(alpha) < LIMIT);
  if (sizeof(T) == 4 || k == N - 1 || __builtin_expect(in_doubt, 0)) {
    R tail = 0;
    each_below([&](T entry) { tail = fmax(tail, largest_part(entry)); });
    const R scale = owner ? unit_scale(max(leading_bits(tail), leading_bits(top))) : 1;
    squares = 0;
    each_below([&](T& entry) { entry = entry * scale, squares += squared(entry); });
    alpha = top * scale, unscale = reciprocal(scale);
    // A NaN below the diagonal shows only in `squares`, since fmax ignores it.
    needed = owner && (tail != 0 || squares != 0 || imag(alpha) != 0);
  }

  const R norm = -copysign(sqrt(squared(alpha) + squares), real(alpha));
  const T shrink = needed ? reciprocal(alpha - T(norm)) : T(1);
  each_below([&](T& entry) { entry = entry * shrink; });
  if (needed) top = T(norm * unscale);
  return needed ? (T(norm) - alpha) * reciprocal(norm) : T(0);
}

// x -= conj(tau) v (v' x) in the columns after k. This thread's columns begin at `first`.
INLINE void reflect(Columns& x, int first, int k, T own_tau) {
  const T tau = conj(from_lane(own_tau, k / 2, TEAM));
  T v[N];
#pragma unroll
  for (int i = 0; i < N; ++i)
    if (i > k) v[i] = from_lane(x[i].at[k % 2], k / 2, TEAM);
#pragma unroll
  for (int c = 0; c < 2; ++c) {
    if (N - 2 + c <= k) continue;  // even the last thread's column c is finished
    T total = x[k].at[c];
#pragma unroll
    for (int i = 0; i < N; ++i)
      if (i > k) total = add_product(total, conj(v[i]), x[i].at[c]);
    const T amount = first + c > k ? tau * total : T(0);
    x[k].at[c] = x[k].at[c] - amount;
#pragma unroll
    for (int i = 0; i < N; ++i)
      if (i > k) x[i].at[c] = subtract_product(x[i].at[c], v[i], amount);
  }
}

// A team past the last item has no columns, and factors zeros.
KERNEL(pairs_geqrf, THREADS) {
  const long long item = blockIdx.x * (long long)(THREADS / TEAM) + threadIdx.x / TEAM;
  const int m = args.m, n = args.n, order = min(m, n), first = threadIdx.x % TEAM * 2;
  const int columns = item < args.items ? n - first : 0;
  const auto own_columns = [&](int array) INLINED {
    const Matrix<T> whole = matrix(args, array, item);
    return Matrix<T>{&whole(0, first), whole.row, whole.column};
  };
  const Matrix<T> a = own_columns(0), qr = own_columns(1), taus = matrix(args, 2, item);

  Columns x = {};
  each_entry(x, a, m, columns, [](auto& held, auto& stored) { held = stored; });
  Pair own_taus;
#pragma unroll
  for (int k = 0; k < N; ++k) {
    if (k >= order) break;
    const bool owner = first == k / 2 * 2;
    const T tau = make_reflector(x, k, owner);
    if (owner) own_taus.at[k % 2] = tau;
    reflect(x, first, k, tau);
  }
  each_entry(x, qr, m, columns, [](auto& held, auto& stored) { stored = held; });
#pragma unroll
  for (int c = 0; c < 2; ++c)
    if (c < columns && first + c < order) taus(first + c) = own_taus.at[c];
}
