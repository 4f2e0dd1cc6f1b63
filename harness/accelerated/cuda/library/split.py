"""solve and inv in two launches of our own kernels, for a large matrix that serves many columns.

One block factors a matrix, but any number of blocks can share its right-hand sides.
"""

from functools import lru_cache

from harness.accelerated.cuda.device import NO_REPORT, Report, Stack, allocate, limits
from harness.accelerated.cuda.library.staging import Call, Status, distinct, integers, repeated
from harness.accelerated.cuda.planning.fused import plan_solver
from harness.accelerated.cuda.planning.launch import Flag
from harness.accelerated.cuda.planning.views import column_major, strided

_plan = lru_cache(maxsize=256)(plan_solver)


def solve(call: Call, a: Stack, b: Stack, x: Stack) -> None:
    own, batch = distinct(a), x.view.batch
    lu, pivots = allocate(column_major(*own.view[:2])), integers(own.view.batch, a.view.rows)
    codes, (checked, flag) = integers(own.view.batch), call.report
    _launch(call, "lu_factor", (own, lu, pivots), (codes.base, flag) if checked else NO_REPORT)
    # Failed factors are NaN, and so is what is solved with them.
    _launch(call, "lu_solve", (repeated(lu, batch), repeated(pivots, batch), b, x), NO_REPORT)
    if checked:
        first = x.seen_as(strided(x.view.dtype, (*batch, 1, 1), x.view.strides))
        call.deliver(first, first, Status(codes))  # only to report for every item


def inv(call: Call, a: Stack, inverse: Stack) -> None:
    solve(call, a, call.identities(a.view), inverse)


def _launch(call: Call, op: str, stacks: tuple[Stack, ...], report: Report) -> None:
    launch = _plan(
        op, tuple(stack.view for stack in stacks), Flag.NONE, limits(call.context.device)
    )
    assert launch, "each half needs less memory than the one launch that was planned"
    call.context.launch(launch, [stack.base for stack in stacks], report=report)
