// What lu_solve (PIVOTED), cholesky_solve (HERMITIAN) and solve_triangular have in common: a solve
// with a lower triangle, an upper one, or both. Arrays: the factor, pivots if PIVOTED, b, x.
// With ADJOINT, panel_substitute conjugates the given triangle.
#pragma once
#include "pivots.cuh"
#include "team.cuh"

struct Triangle {
  Matrix<T> entries;
  bool used, conjugate, unit;
};

struct Factors {
  Triangle lower, upper;
};

INLINE Factors lu_factors(Matrix<T> lu) {
  return {{lu, true, false, true}, {lu, true, false, false}};
}

INLINE Factors given_factors(const Args& args, Matrix<T> a) {
  if (args.has(PIVOTED)) return lu_factors(a);
  const Triangle given{a, true, args.has(ADJOINT), args.has(UNIT_DIAGONAL)};
  const Triangle adjoint{a.transposed(), args.has(HERMITIAN), true, false};
  return args.has(UPPER) ? Factors{adjoint, given} : Factors{given, adjoint};
}

// Row i of the factors belongs to row order[i] of b.
struct Order {
  int *pivots, *order;
  INLINE Order(const Args& args, const Team& team)
      : pivots(reinterpret_cast<int*>(team.spare)), order(pivots + args.columns) {}
  INLINE int operator[](int i) const { return order[i]; }
};

// Fills the order from the caller's pivots, if there are any, and returns the status code.
INLINE int read_pivots(const Args& args, const Team& team, Order rows) {
  const int n = args.n;
  int code = 0;
  team.each(0, n, [&](int i) { rows.order[i] = i; });
  if (args.has(PIVOTED)) {
    const Matrix<int> given = matrix<int>(args, 1, team.item);
    code = are_valid(given, n, false, team.lane(), team.lanes()) ? 0 : BAD_PIVOTS;
    team.each(0, n, [&](int i) { rows.pivots[i] = code ? i : given(i) - 1; });
    team.sync();
    if (team.rank == 0)
      for (int i = 0; i < n; ++i) swap(rows.order[i], rows.order[rows.pivots[i]]);
  }
  team.sync();
  return code;
}
