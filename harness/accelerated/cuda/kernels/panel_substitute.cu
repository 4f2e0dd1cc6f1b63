// Solves with given factors (factors.cuh), a panel at a time.
#include "panels.cuh"

KERNEL(panel_substitute, PANEL_THREADS) {
  each_item<true>(args, args.team, [&](const Team& team) {
    const int pivoted = args.has(PIVOTED);
    const Order order(args, team);
    const int code = read_pivots(args, team, order);
    solve_with(args, team, given_factors(args, matrix(args, 0, team.item)), order,
               matrix(args, 1 + pivoted, team.item), matrix(args, 2 + pivoted, team.item), code);
    return code;
  });
}
