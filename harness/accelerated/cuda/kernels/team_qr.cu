// Householder QR by a team, on an m x n work matrix. Arrays: (a, b, x) with SOLVE, (qr, tau, q)
// with MULTIPLY_OUT, which multiplies k reflectors out, and otherwise (a, qr, tau).
// With ADJOINT, a is the transpose of a wide matrix, and x is the minimum-norm solution.
#include "substitution.cuh"

// x -= tau v (v' x), where v is 1 in row k, and column k of the work matrix below.
INLINE void reflect(Group group, const Team& team, int m, int k, T tau, T* x) {
  const T* v = team.work.column(k);
  const T amount = tau * group.dot(v, true, x, k + 1, m, group.leads() ? x[k] : T(0));
  if (group.leads()) x[k] = x[k] - amount;
  group.subtract_multiple(x, v, amount, k + 1, m);
}

// Turns column k into its reflector, with LAPACK's signs, and returns tau.
// The column is scaled by a power of two first, so that no square overflows or vanishes.
INLINE T make_reflector(const Team& team, int m, int k) {
  T* column = team.work.column(k);
  R tail = 0, squares = 0;
  for (int i = k + 1 + team.lane(); i < m; i += team.lanes())
    tail = fmax(tail, largest_part(column[i]));
  tail = maximum(tail, team.lanes());
  const R scale = unit_scale(fmax(tail, largest_part(column[k])));
  for (int i = k + 1 + team.lane(); i < m; i += team.lanes()) squares += squared(column[i] * scale);
  squares = sum(squares, team.lanes());

  const T alpha = column[k] * scale;
  const bool needed = tail != 0 || squares != 0 || imag(alpha) != 0;
  const R beta = -copysign(sqrt(squared(alpha) + squares), real(alpha));
  const T shrink = reciprocal(alpha - T(beta));
  team.sync();
  if (needed)
    team.each(k, m, [&](int i) { column[i] = i > k ? column[i] * scale * shrink : T(beta / scale); });
  team.sync();
  return needed ? from_parts((beta - real(alpha)) / beta, -imag(alpha) / beta) : T(0);
}

// Leaves tau in team.spare, and returns the place of the first zero on R's diagonal.
INLINE int factor(const Args& args, const Team& team) {
  const int m = args.m, n = args.n;
  const Matrix<T> a = matrix(args, 0, team.item);
  team.load(team.work, m, n, a.runs_down(),
            [&](int i, int j) { return conj_if(args.has(ADJOINT), a(i, j)); });
  int info = 0;
  for (int k = 0; k < min(m, n); ++k) {
    const T tau = make_reflector(team, m, k);
    if (team.rank == 0) team.spare[k] = tau;
    if (is_zero(team.work(k, k)) && !info) info = k + 1;
    team.each_column(args.width, k + 1, n, [&](Group group, int j) {
      reflect(group, team, m, k, conj(tau), team.work.column(j));
    });
    team.sync();
  }
  return info;
}

INLINE void least_squares(const Args& args, const Team& team, int info) {
  const int m = args.m, n = args.n;
  const bool wide = args.has(ADJOINT);
  const Triangle r{team.work, n, true, team.diagonal};
  team.invert_diagonal(n);
  solve_columns(
      args, team, matrix(args, 1, team.item), matrix(args, 2, team.item), wide ? m : n, info,
      [&](Matrix<T> b, int i, long long j) { return wide && i >= n ? T(0) : b(i, j); },
      [&](Group group, T* x) {
        if (wide) r.solve_adjoint(group, x);
        for (int step = 0; step < n; ++step) {
          const int k = wide ? n - 1 - step : step;
          reflect(group, team, m, k, conj_if(!wide, team.spare[k]), x);
          group.sync();
        }
        if (!wide) r.solve(group, x);
      });
}

// Builds Q in place, from the last reflector to the first.
INLINE void multiply_out(const Args& args, const Team& team) {
  const int m = args.m, n = args.n, reflectors = args.k;
  const Matrix<T> qr = matrix(args, 0, team.item), taus = matrix(args, 1, team.item);
  team.each(0, reflectors, [&](int k) { team.spare[k] = taus(k); });
  team.load(team.work, m, n, qr.runs_down(),
            [&](int i, int j) { return i > j && j < reflectors ? qr(i, j) : T(i == j); });
  for (int k = reflectors - 1; k >= 0; --k) {
    const T tau = team.spare[k];
    team.each_column(args.width, k + 1, n, [&](Group group, int j) {
      reflect(group, team, m, k, tau, team.work.column(j));
    });
    team.sync();
    team.each(k, m, [&](int i) { team.work(i, k) = T(i == k) - tau * team.work(i, k); });
    team.sync();
  }
  team.store(matrix(args, 2, team.item), m, n, 0, team.work);
}

KERNEL(team_qr, TEAM_THREADS) {
  each_item(args, [&](const Team& team) {
    if (args.has(MULTIPLY_OUT)) return multiply_out(args, team), 0;
    const int info = factor(args, team);
    if (args.has(SOLVE)) return least_squares(args, team, info), info;
    const Matrix<T> tau = matrix(args, 2, team.item);
    team.each(0, min(args.m, args.n), [&](int k) { tau(k) = team.spare[k]; });
    team.store(matrix(args, 1, team.item), args.m, args.n, 0, team.work);
    return 0;
  });
}
