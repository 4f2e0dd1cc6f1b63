// Bunch-Kaufman factorization by a team. Arrays: a, ld, pivots.
#pragma once
#include "ldl.cuh"

// (1 + sqrt(17)) / 8 equalises the growth bounds of one double step and two single ones.
constexpr R ALPHA = 0.6403882032022076;

struct Choice {
  int partner;
  bool pair, singular;
};

// Teams that share a warp search together. One that is not `active` ignores what it finds.
INLINE Choice choose_pivot(const Args& args, const Team& team, int k, bool active) {
  const int n = args.n;
  const Tile a = team.work;
  const bool hermitian = args.has(HERMITIAN);
  const auto beside = [&](int line) {
    return [=](int i) { return i == line ? R(0) : magnitude(i < line ? a(line, i) : a(i, line)); };
  };

  const R diagonal = magnitude(diagonal_entry(a, k, hermitian));
  const int far = team.largest(k, n, beside(k), args.has(UPPER));
  const R column = beside(k)(far);
  const bool doubtful = active && diagonal < ALPHA * column;
  if (__any_sync(WHOLE_WARP, doubtful)) {
    const R row = beside(far)(team.largest(k, n, beside(far)));
    if (doubtful && (diagonal == 0 || diagonal < ALPHA * column * (column / row)))
      return {far, magnitude(diagonal_entry(a, far, hermitian)) < ALPHA * row, false};
  }
  return {k, false, active && diagonal == 0};
}

// Swaps rows and columns `near` < `far` of the matrix that starts at column k.
INLINE void interchange(const Team& team, int n, int k, int near, int far, bool hermitian) {
  const Tile a = team.work;
  team.each(k, n, [&](int i) {
    if (i < near) {
      swap(a(near, i), a(far, i));
    } else if (i == near) {
      swap(a(near, near), a(far, far));
    } else if (i < far) {
      const T kept = a(i, near);
      a(i, near) = conj_if(hermitian, a(far, i));
      a(far, i) = conj_if(hermitian, kept);
    } else if (i == far) {
      a(far, near) = conj_if(hermitian, a(far, near));
    } else {
      swap(a(i, near), a(i, far));
    }
  });
}

// Subtracts the pivot block's contribution. Its own columns stay unscaled for now.
INLINE void eliminate(const Args& args, const Team& team, int k, bool pair) {
  const int n = args.n;
  const Tile a = team.work;
  const bool hermitian = args.has(HERMITIAN);
  team.each_column(team.width, k + 1 + pair, n, [&](Group group, int j) {
    T first = a(j, k);
    if (pair) {
      T second = a(j, k + 1);
      Pair(a, k, hermitian, true).solve(first, second);
      group.subtract_multiple(a.column(j), a.column(k + 1), conj_if(hermitian, second), j, n);
    } else {
      first = first / Divisor(diagonal_entry(a, k, hermitian));
    }
    group.subtract_multiple(a.column(j), a.column(k), conj_if(hermitian, first), j, n);
  });
}

INLINE void form_multipliers(const Args& args, const Team& team, Steps steps) {
  const int n = args.n;
  const Tile a = team.work;
  const bool hermitian = args.has(HERMITIAN);
  team.each_column(team.width, 0, n, [&](Group group, int k) {
    if (steps.role[k] == SINGLE) {
      const Divisor pivot(diagonal_entry(a, k, hermitian));
      for (int i = k + 1 + group.rank; i < n; i += group.width) a(i, k) = a(i, k) / pivot;
    } else if (steps.role[k] == FIRST_OF_PAIR) {
      const Pair pivot(a, k, hermitian, true);
      for (int i = k + 2 + group.rank; i < n; i += group.width) pivot.solve(a(i, k), a(i, k + 1));
    }
  });
  team.sync();
}

INLINE int ldl_factor(const Args& args, const Team& team) {
  const int n = args.n;
  const bool upper = args.has(UPPER), hermitian = args.has(HERMITIAN);
  const Steps steps(team, n);
  team.load_triangle(matrix(args, 0, team.item), n, false);

  int info = 0;
  Choice choice{0, false, false};
  for (int k = 0; k < n; ++k) {
    const bool active = !choice.pair;
    const int earlier = choice.partner;
    choice = choose_pivot(args, team, k, active);
    if (choice.singular && !info) info = upper ? n - k : k + 1;
    if (team.rank == 0) {
      steps.partner[k] = active ? choice.partner : earlier;
      steps.role[k] = !active ? SECOND_OF_PAIR : choice.pair ? FIRST_OF_PAIR : SINGLE;
    }
    team.sync();
    const int near = k + choice.pair;
    if (choice.partner != near) interchange(team, n, k, near, choice.partner, hermitian);
    team.sync();
    if (active) eliminate(args, team, k, choice.pair);
    team.sync();
  }
  form_multipliers(args, team, steps);

  const Matrix<int> pivots = matrix<int>(args, 2, team.item);
  team.each(0, n, [&](int k) {
    const int row = info ? k : steps.partner[k], number = upper ? n - row : row + 1;
    pivots(k) = info || steps.role[k] == SINGLE ? number : -number;
  });
  team.store(matrix(args, 1, team.item), n, n, info, [&](int i, int j) {
    return i == j ? diagonal_entry(team.work, i, hermitian) : team.work(i, j);
  });
  return info;
}
