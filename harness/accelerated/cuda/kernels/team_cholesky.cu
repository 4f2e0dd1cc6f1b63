// The lower Cholesky factor by a team. Arrays: a, factor.
// Columns stay unscaled until they are stored, so a step needs only one barrier.
#include "team.cuh"

KERNEL(team_cholesky, TEAM_THREADS) {
  each_item(args, [&](const Team& team) {
    const int n = args.n;
    const Tile a = team.work;
    team.load_triangle(matrix(args, 0, team.item), n, false);

    int info = 0;
    for (int k = 0; k < n; ++k) {
      const R pivot = real(a(k, k));
      if (!(pivot > 0) && !info) info = k + 1;
      team.each_column(args.width, k + 1, n, [&](Group group, int j) {
        const R scale = unit_scale(pivot);
        const T multiplier = conj(a(j, k)) * scale * (1 / (pivot * scale));
        group.subtract_multiple(a.column(j), a.column(k), multiplier, j, n);
      });
      team.sync();
    }

    R *root = reinterpret_cast<R*>(team.spare), *inverse_root = root + n;
    team.each(0, n, [&](int k) { root[k] = sqrt(real(a(k, k))), inverse_root[k] = 1 / root[k]; });
    team.sync();
    team.store(matrix(args, 1, team.item), n, n, info, [&](int i, int j) {
      return i > j ? a(i, j) * inverse_root[j] : T(i == j ? root[j] : 0);
    });
    return info;
  });
}
