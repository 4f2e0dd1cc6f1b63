// Solves with given factors, by a team: lu_solve with PIVOTED, cholesky_solve with HERMITIAN, and
// otherwise solve_triangular. Arrays: the factor, pivots if PIVOTED, b, x.
#include "pivots.cuh"
#include "substitution.cuh"

INLINE int lu_solve(const Args& args, const Team& team) {
  const int n = args.n;
  const Matrix<T> lu = matrix(args, 0, team.item);
  const Matrix<int> given = matrix<int>(args, 1, team.item);
  const int code = are_valid(given, n, false, team.lane(), team.lanes()) ? 0 : BAD_PIVOTS;
  int *pivots = reinterpret_cast<int*>(team.spare), *order = pivots + n;
  team.each(0, n, [&](int i) { pivots[i] = code ? i : given(i) - 1, order[i] = i; });
  team.load(team.work, n, n, lu.runs_down(), lu);
  if (team.rank == 0)
    for (int i = 0; i < n; ++i) swap(order[i], order[pivots[i]]);
  solve_with_lu(args, team, order, matrix(args, 2, team.item), matrix(args, 3, team.item), code);
  return code;
}

INLINE int triangular_solve(const Args& args, const Team& team) {
  const int n = args.n;
  const bool upper = args.has(UPPER), twice = args.has(HERMITIAN);
  team.load_triangle(matrix(args, 0, team.item), n, upper);
  team.invert_diagonal(n);
  const Divisor* diagonal = args.has(UNIT_DIAGONAL) ? nullptr : team.diagonal;
  solve_columns(args, team, matrix(args, 1, team.item), matrix(args, 2, team.item), n, 0, entry_of,
                [&](Group group, T* x) {
                  // Two branches, so that each loop is compiled for its own direction.
                  if (upper) {
                    if (twice) Triangle{team.work, n, true, team.diagonal}.solve_adjoint(group, x);
                    Triangle{team.work, n, true, diagonal}.solve(group, x);
                  } else {
                    Triangle{team.work, n, false, diagonal}.solve(group, x);
                    if (twice) Triangle{team.work, n, false, team.diagonal}.solve_adjoint(group, x);
                  }
                });
  return 0;
}

KERNEL(team_substitute, TEAM_THREADS) {
  each_item(args, [&](const Team& team) {
    return args.has(PIVOTED) ? lu_solve(args, team) : triangular_solve(args, team);
  });
}
