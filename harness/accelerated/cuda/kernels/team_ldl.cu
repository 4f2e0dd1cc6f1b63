// ldl_solve with SOLVE, and otherwise ldl_factor.
#include "ldl_factor.cuh"
#include "ldl_solve.cuh"

KERNEL(team_ldl, TEAM_THREADS) {
  each_item(args, args.team, [&](const Team& team) {
    return args.has(SOLVE) ? ldl_solve(args, team) : ldl_factor(args, team);
  });
}
