// LU with partial pivoting by a team. Arrays: (a, b, x) with SOLVE, (a, inverse) with INVERT,
// and otherwise (a, lu, pivots).
#include "substitution.cuh"

INLINE int factor(const Args& args, const Team& team, int* pivots, int* order) {
  const int n = args.n;
  const Tile a = team.work;
  int info = 0;
  for (int k = 0; k < n; ++k) {
    const int p = team.largest(k, n, [&](int i) { return magnitude(a(i, k)); });
    const T pivot = a(p, k), displaced = a(k, k);
    if (is_zero(pivot) && !info) info = k + 1;
    team.sync();
    team.each(0, n, [&](int i) {
      if (i != k) swap(a(k, i), a(p, i));
      else a(k, k) = pivot, pivots[k] = p + 1, swap(order[k], order[p]);
      if (i > k) a(i, k) = (i == p ? displaced : a(i, k)) / Divisor(pivot);
    });
    team.sync();
    team.each_column(args.width, k + 1, n, [&](Group group, int j) {
      group.subtract_multiple(a.column(j), a.column(k), a(k, j), k + 1, n);
    });
    team.sync();
  }
  return info;
}

// Solves for the identity's columns in pivot order, where each starts with zeros to skip.
INLINE void invert(const Args& args, const Team& team, const int* order, Matrix<T> x, int info) {
  const int n = args.n;
  team.invert_diagonal(n);
  for (int first = blockIdx.y * args.chunk; first < n; first += gridDim.y * args.chunk) {
    const int count = min(n - first, args.chunk);
    team.load(team.chunk, n, count, true, [&](int i, int j) { return T(i == first + j); });
    team.each_column(args.chunk_width, 0, count, [&](Group group, int j) {
      const int zeros = first + __shfl_sync(WHOLE_WARP, j, 0);
      Triangle{team.work, n, false, nullptr}.solve(group, team.chunk.column(j), zeros);
      Triangle{team.work, n, true, team.diagonal}.solve(group, team.chunk.column(j));
    });
    team.sync();
    team.transfer(n, count, x.runs_down(), team.chunk,
                  [&](int i, int j, T v) { x(i, order[first + j]) = unless_failed(info, v); });
  }
}

KERNEL(team_lu, TEAM_THREADS) {
  each_item(args, [&](const Team& team) {
    const int n = args.n;
    int *pivots = reinterpret_cast<int*>(team.spare), *order = pivots + n;
    const Matrix<T> a = matrix(args, 0, team.item), second = matrix(args, 1, team.item);
    team.each(0, n, [&](int i) { order[i] = i; });
    team.load(team.work, n, n, a.runs_down(), a);
    const int info = factor(args, team, pivots, order);

    if (args.has(SOLVE)) {
      solve_with_lu(args, team, order, second, matrix(args, 2, team.item), info);
    } else if (args.has(INVERT)) {
      invert(args, team, order, second, info);
    } else {
      const Matrix<int> result = matrix<int>(args, 2, team.item);
      team.each(0, n, [&](int i) { result(i) = info ? i + 1 : pivots[i]; });
      team.store(second, n, n, info, team.work);
    }
    return info;
  });
}
