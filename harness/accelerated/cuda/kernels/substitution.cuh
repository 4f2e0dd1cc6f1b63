// Triangular solves for a team: each group of threads takes one right-hand side.
#pragma once
#include "team.cuh"

// A triangle of the team's work matrix. The diagonal is all ones if it has no divisors.
struct Triangle {
  Tile entries;
  int n;
  bool upper;
  const Divisor* diagonal;

  // Solves in place, by columns. A lower triangle may skip the `zeros` that lead x.
  INLINE void solve(Group group, T* x, int zeros = 0) const {
    for (int step = zeros; step < n; ++step) {
      const int k = upper ? n - 1 - step : step;
      const T known = diagonal ? x[k] / diagonal[k] : x[k];
      group.subtract_multiple(x, entries.column(k), known, upper ? 0 : k + 1, upper ? k : n);
      group.sync();
      if (diagonal && group.leads()) x[k] = known;
    }
    group.sync();
  }

  // Solves in place with the conjugate transpose, by inner products with the same columns.
  INLINE void solve_adjoint(Group group, T* x) const {
    for (int step = 0; step < n; ++step) {
      const int k = upper ? step : n - 1 - step;
      const T known = group.dot(entries.column(k), true, x, upper ? 0 : k + 1, upper ? k : n);
      if (group.leads()) x[k] = conj(conj(x[k] - known) / diagonal[k]);
      group.sync();
    }
  }
};

// Passes b's k columns through solve(group, column) to x, a chunk at a time.
// A column has m entries while it is solved: get(b, i, j) gives each, and x takes the first `rows`.
template <class Get, class Solve>
INLINE void solve_columns(const Args& args, const Team& team, Matrix<T> b, Matrix<T> x, int rows,
                          int code, Get get, Solve solve) {
  for (long long first = blockIdx.y * (long long)args.chunk; first < args.k;
       first += gridDim.y * (long long)args.chunk) {
    const int count = min(args.k - first, (long long)args.chunk);
    team.load(team.chunk, args.m, count, b.runs_down(),
              [&](int i, int j) { return get(b, i, first + j); });
    team.each_column(args.chunk_width, 0, count,
                     [&](Group group, int j) { solve(group, team.chunk.column(j)); });
    team.sync();
    team.store({&x(0, first), x.row, x.column}, rows, count, code, team.chunk);
  }
}

INLINE T entry_of(Matrix<T> b, int i, long long j) { return b(i, j); }

// With LU factors in the work matrix, whose row i came from row order[i].
INLINE void solve_with_lu(const Args& args, const Team& team, const int* order, Matrix<T> b,
                          Matrix<T> x, int code) {
  const int n = args.n;
  team.invert_diagonal(n);
  solve_columns(
      args, team, b, x, n, code, [&](Matrix<T> b, int i, long long j) { return b(order[i], j); },
      [&](Group group, T* column) {
        Triangle{team.work, n, false, nullptr}.solve(group, column);
        Triangle{team.work, n, true, team.diagonal}.solve(group, column);
      });
}
