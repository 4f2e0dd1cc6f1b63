// Solves with Bunch-Kaufman factors, by a team. Arrays: ld, pivots, b, x.
#pragma once
#include "ldl.cuh"
#include "pivots.cuh"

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

INLINE int ldl_solve(const Args& args, const Team& team) {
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
  const Matrix<T> b = matrix(args, 2, team.item);
  each_chunk(args, team, b.runs_down(), n, matrix(args, 3, team.item), n, code, b, [&](int count) {
    team.each_column(args.chunk_width, 0, count, [&](Group group, int j) {
      solve_column(args, team, steps, group, team.chunk.column(j));
    });
  });
  return code;
}
