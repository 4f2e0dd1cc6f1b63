// Solves with given factors (factors.cuh) for a team within a warp: a thread for each row, and
// four right-hand sides at a time in registers.
#include "factors.cuh"
#include "packets.cuh"

constexpr int CHUNK = 4;

// The factor lies in the work matrix as it was given. A conjugate triangle is its adjoint.
template <bool IS_UPPER>
INLINE void substitute(const Team& team, Triangle triangle, int n, T (&x)[CHUNK]) {
  if (!triangle.used) return;
  const int i = min(team.rank, n - 1), step = triangle.conjugate ? 1 : team.work.ld;
  const T* row = triangle.conjugate ? team.work.column(i) : &team.work(i, 0);
  const Divisor diagonal(triangle.unit ? T(1) : conj_if(triangle.conjugate, row[i * step]));
#pragma unroll 4
  for (int done = 0; done < n - 1; ++done) {
    const int k = IS_UPPER ? n - 1 - done : done;
    const T entry = conj_if(triangle.conjugate, row[k * step]);
#pragma unroll
    for (int j = 0; j < CHUNK; ++j) {
      const T known = from_lane(x[j] / diagonal, k, team.size);
      if (IS_UPPER ? i < k : i > k) x[j] = subtract_product(x[j], entry, known);
    }
  }
#pragma unroll
  for (int j = 0; j < CHUNK; ++j) x[j] = x[j] / diagonal;
}

KERNEL(warp_substitute, TEAM_THREADS) {
  each_item(args, args.team, [&](const Team& team) {
    const int n = args.n, pivoted = args.has(PIVOTED);
    const Matrix<T> a = matrix(args, 0, team.item), b = matrix(args, 1 + pivoted, team.item);
    const Matrix<T> solution = matrix(args, 2 + pivoted, team.item);
    if (pivoted) team.load(team.work, n, n, a.runs_down(), a);
    else team.load_triangle(a, n, args.has(UPPER));
    const Order order(args, team);
    const int code = read_pivots(args, team, order);
    const Factors factors = given_factors(args, a);

    for (long long first = blockIdx.y * CHUNK; first < args.k; first += gridDim.y * CHUNK) {
      const int count = team.rank < n ? min(args.k - first, 0LL + CHUNK) : 0;
      T x[CHUNK];
      load_row(x, b, order[min(team.rank, n - 1)], count, first);
      substitute<false>(team, factors.lower, n, x);
      substitute<true>(team, factors.upper, n, x);
      store_row(x, code, solution, team.rank, count, first);
    }
    team.sync();
    return code;
  });
}
