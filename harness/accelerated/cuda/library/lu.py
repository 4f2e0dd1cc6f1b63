"""LU on cuBLAS (getrfBatched, getrsBatched, getriBatched) and cuSOLVER (getrf, getrs)."""

from harness.accelerated.cuda.device import Stack, allocate
from harness.accelerated.cuda.library.bindings import PLAIN, blas, each_item, handles, solver
from harness.accelerated.cuda.library.staging import (
    Call,
    Scaling,
    Status,
    distinct,
    integers,
    repeated,
)
from harness.accelerated.cuda.planning.launch import Flag
from harness.accelerated.cuda.planning.views import ITEMSIZE, column_major


def lu_factor(call: Call, a: Stack, lu: Stack, pivots: Stack) -> None:
    factors, order, status = _factor(call, a)
    call.deliver(factors, lu, status)
    call.deliver_pivots(order, pivots, status)


def lu_solve(call: Call, lu: Stack, pivots: Stack, b: Stack, x: Stack) -> None:
    order, status = call.checked_pivots(pivots)
    work = call.packed(b)
    _substitute(call, call.readable(lu), order, work)
    call.deliver(work, x, status)


def solve(call: Call, a: Stack, b: Stack, x: Stack) -> None:
    """A matrix that is broadcast over many right-hand sides is factored once."""
    factors, order, status = _factor(call, distinct(a))
    batch, work = x.view.batch, call.packed(b)
    if order.view.batch != batch:
        order, _ = call.checked_pivots(repeated(order, batch))
    _substitute(call, repeated(factors, batch), order, work)
    call.deliver(work, x, status)


def inv(call: Call, a: Stack, inverse: Stack) -> None:
    dtype, n = a.view.dtype, a.view.rows
    factors, order, status = _factor(call, a)
    work = allocate(column_major(dtype, a.view.shape))
    if call.batched:
        sources, targets = call.addresses(factors), call.addresses(work)
        unwanted, handle = integers(a.view.batch), handles(call.context).blas
        blas("getri_batched", dtype)(
            handle, n, sources.base, n, order.base, targets.base, n, unwanted.base, a.view.items
        )
    else:
        _substitute(call, factors, order, call.copy(None, work, Flag.UNIT_DIAGONAL))
    call.deliver(work, inverse, status)


def _factor(call: Call, a: Stack) -> tuple[Stack, Stack, Status]:
    dtype, n, bound = a.view.dtype, a.view.rows, handles(call.context)
    work, status = call.factorable(a)
    assert status.codes
    order = integers(a.view.batch, n)
    if call.batched:
        # The complex routines compare squared magnitudes, which must be kept in range.
        exponents = call.equilibrate(work) if dtype.startswith("complex") else None
        matrices = call.addresses(work)
        routine = blas("getrf_batched", dtype)
        routine(bound.blas, n, matrices.base, n, order.base, status.codes.base, a.view.items)
        if exponents:
            call.copy(work, work, Flag.SCALE_UPPER, scaling=Scaling(up=exponents))
    else:
        size = solver("getrf_buffer_size", dtype)(bound.solver, n, n, work.base, n)
        items = each_item(call.context, [work, order, status.codes], size * ITEMSIZE[dtype])
        for lane, workspace, _, (matrix, pivots, code) in items:
            solver("getrf", dtype)(lane.solver, n, n, matrix, n, workspace, pivots, code)
    return work, order, status


def _substitute(call: Call, factors: Stack, order: Stack, x: Stack) -> None:
    dtype, n, ld = x.view.dtype, x.view.rows, factors.view.leading_dimension
    problem = PLAIN, n, x.view.columns
    if call.batched:
        matrices, sides, bound = call.addresses(factors), call.addresses(x), handles(call.context)
        arrays = matrices.base, ld, order.base, sides.base, n
        blas("getrs_batched", dtype)(bound.blas, *problem, *arrays, bound.host_info, x.view.items)
    else:
        items = each_item(call.context, [factors, order, x])
        for lane, _, unwanted, (matrix, pivots, side) in items:
            solver("getrs", dtype)(lane.solver, *problem, matrix, ld, pivots, side, n, unwanted)
