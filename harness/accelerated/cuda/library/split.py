"""solve and inv in two launches of our own kernels, for a large matrix and many columns.

One block factors a matrix, but any number of blocks can share its right-hand sides.
"""

from functools import lru_cache

from harness.accelerated.cuda.device import NO_REPORT, Report, Stack, allocate, limits
from harness.accelerated.cuda.library.staging import Call, integers, repeated
from harness.accelerated.cuda.planning.fused import plan_solver
from harness.accelerated.cuda.planning.launch import Flag
from harness.accelerated.cuda.planning.views import column_major

_plan = lru_cache(maxsize=256)(plan_solver)


def solve(call: Call, a: Stack, b: Stack, x: Stack) -> None:
    lu, pivots = allocate(column_major(*a.view[:2])), integers(a.view.batch, a.view.rows)
    _launch(call, "lu_factor", (a, lu, pivots), call.report)
    _launch(call, "lu_solve", (lu, pivots, b, x), NO_REPORT)  # failed factors are NaN


def inv(call: Call, a: Stack, inverse: Stack) -> None:
    identity = allocate(column_major(a.view.dtype, a.view.shape[-2:]))
    call.copy(None, identity, Flag.UNIT_DIAGONAL)
    solve(call, a, repeated(identity, a.view.batch), inverse)


def _launch(call: Call, op: str, stacks: tuple[Stack, ...], report: Report) -> None:
    launch = _plan(
        op, tuple(stack.view for stack in stacks), Flag.NONE, limits(call.context.device)
    )
    assert launch, "each half needs less memory than the one launch that was planned"
    call.context.launch(launch, [stack.base for stack in stacks], report=report)
