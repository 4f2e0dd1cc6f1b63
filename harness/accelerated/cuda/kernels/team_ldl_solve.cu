// Solves with Bunch-Kaufman factors, by a team. Arrays: ld, pivots, b, x.
#include "ldl.cuh"
#include "pivots.cuh"
#include "substitution.cuh"

INLINE void solve_column(const Args& args, const Team& team, Steps steps, Group group, T* x) {
  const int n = args.n;
  const Tile a = team.work;
  const bool hermitian = args.has(HERMITIAN);
  const auto block_end = [&](int k) { return k + (steps.role[k] == FIRST_OF_PAIR); };
  const auto interchange = [&](int k) {
    if (steps.role[k] != SECOND_OF_PAIR) swap(x[block_end(k)], x[steps.partner[k]]);
  };

  for (int k = 0; k < n; ++k) {
    if (group.leads()) interchange(k);
    group.sync();
    group.subtract_multiple(x, a.column(k), x[k], block_end(k) + 1, n);
    group.sync();
  }
  for (int k = group.rank; k < n; k += group.width) {
    if (steps.role[k] == SINGLE) x[k] = x[k] / Divisor(diagonal_entry(a, k, hermitian));
    if (steps.role[k] == FIRST_OF_PAIR) Pair(a, k, hermitian, false).solve(x[k], x[k + 1]);
  }
  group.sync();
  for (int k = n - 1; k >= 0; --k) {
    const T known = group.dot(a.column(k), hermitian, x, block_end(k) + 1, n);
    group.sync();
    if (group.leads()) x[k] = x[k] - known, interchange(k);
    group.sync();
  }
}

KERNEL(team_ldl_solve, TEAM_THREADS) {
  each_item(args, [&](const Team& team) {
    const int n = args.n;
    const Matrix<int> pivots = matrix<int>(args, 1, team.item);
    const int code = are_valid(pivots, n, true, team.lane(), team.lanes()) ? 0 : BAD_PIVOTS;
    const Steps steps(team, n);
    team.each(0, n, [&](int k) {
      const int number = abs(pivots(k));
      steps.partner[k] = code ? k : args.has(UPPER) ? n - number : number - 1;
      steps.role[k] = code || pivots(k) > 0 ? SINGLE : FIRST_OF_PAIR + repeats_before(pivots, k) % 2;
    });
    team.load_triangle(matrix(args, 0, team.item), n, false);
    solve_columns(args, team, matrix(args, 2, team.item), matrix(args, 3, team.item), n, code,
                  entry_of, [&](Group group, T* x) { solve_column(args, team, steps, group, x); });
    return code;
  });
}
