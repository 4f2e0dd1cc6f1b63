"""QR on cuBLAS (geqrfBatched, gelsBatched) and cuSOLVER (geqrf, orgqr, ormqr).

The batched routines square entries without scaling, so every column is equilibrated first.
"""

from harness.accelerated.cuda.device import Stack
from harness.accelerated.cuda.library.bindings import (
    ADJOINT,
    PLAIN,
    TRANSPOSE,
    blas,
    cublas,
    each_item,
    handles,
    solver,
)
from harness.accelerated.cuda.library.staging import ItemStatus, LibraryCall, Scaling
from harness.accelerated.cuda.library.triangular import substitute
from harness.accelerated.cuda.planning.launch import Flag
from harness.accelerated.cuda.planning.views import ITEMSIZE, column_major

# The most entries of an array that is passed to ormqr. It asks for a workspace larger than its
# reflectors, and counts it in a 32-bit integer.
_MOST_ENTRIES = 2**29


def geqrf(call: LibraryCall, a: Stack, qr: Stack, tau: Stack) -> None:
    work, (_, marks) = call.factorable(a)
    exponents = call.equilibrate(work)
    taus = _factor(call, work)
    call.deliver(work, qr, ItemStatus(marks=marks), Flag.SCALE_UPPER, Scaling(up=exponents))
    call.deliver(taus, tau, ItemStatus(marks=marks))


def householder_product(call: LibraryCall, qr: Stack, tau: Stack, q: Stack) -> None:
    work = call.packed(qr)
    _multiply_out(call, work, call.packed(tau))
    call.deliver(work, q)


def qr(call: LibraryCall, a: Stack, q: Stack | None, r: Stack) -> None:
    work, taus, status = _factor_and_deliver_r(call, a, r)
    if q:
        work = work.part(0, 0, *q.view.shape[-2:])
        _multiply_out(call, work, taus)
        call.copy(work, q, status=status)


def triangularize(call: LibraryCall, a: Stack, b: Stack, r: Stack, top: Stack) -> None:
    """r from a = q·r, and qᴴ·b as `top`."""
    work, taus, status = _factor_and_deliver_r(call, a, r)
    sides = call.packed(b)
    _reflect(call, work, taus, sides, adjoint=True)
    call.copy(_top(sides, top.view.rows), top, status=status)


def _factor_and_deliver_r(call: LibraryCall, a: Stack, r: Stack) -> tuple[Stack, Stack, ItemStatus]:
    work, (_, marks) = call.factorable(a)
    scaling, status = Scaling(up=call.equilibrate(work)), ItemStatus(marks=marks)
    taus = _factor(call, work)
    call.copy(_top(work, r.view.rows), r, Flag.UPPER, status, scaling)
    return work, taus, status


def _multiply_out(call: LibraryCall, work: Stack, taus: Stack) -> None:
    dtype, (m, n), k = work.view.dtype, work.view.shape[-2:], taus.view.rows
    handle = handles(call.context).solver
    size = solver("orgqr_buffer_size", dtype)(handle, m, n, k, work.base, m, taus.base)
    items = each_item(call.context, [work, taus], size * ITEMSIZE[dtype])
    for lane, workspace, unwanted, (matrix, scalars) in items:
        solver("orgqr", dtype)(lane.solver, m, n, k, matrix, m, scalars, workspace, size, unwanted)


def lstsq(call: LibraryCall, a: Stack, b: Stack, x: Stack) -> None:
    if a.view.rows < a.view.columns:
        _minimum_norm(call, a, b, x)
        return
    work, status = call.factorable(a)
    assert status.codes
    sides = call.packed(b)
    scaling = Scaling(up=call.equilibrate(sides), down=call.equilibrate(work).transposed)
    solution = _top(sides, a.view.columns)
    if call.batched:
        _gels_batched(call, work, sides, status.codes)
    else:
        _reflect(call, work, _factor(call, work), sides, adjoint=True)
        substitute(call, _top(work, a.view.columns), solution, upper=True)
    call.find_failures(work, status)
    call.deliver(solution, x, status, scaling=scaling)


def _minimum_norm(call: LibraryCall, a: Stack, b: Stack, x: Stack) -> None:
    """With aᴴ = Q·R, x = Q·R⁻ᴴ·b."""
    m = a.view.rows
    work, status = call.factorable(a.transposed, Flag.ADJOINT)
    scaling = Scaling(down=call.equilibrate(work).transposed)
    taus = _factor(call, work)
    call.find_failures(work, status)

    sides = call.context.clear(call.allocate(column_major(*x.view[:2])))
    call.copy(b, _top(sides, m), scaling=scaling)
    substitute(call, _top(work, m), _top(sides, m), upper=True, adjoint=True)
    _reflect(call, work, taus, sides, adjoint=False)
    call.deliver(sides, x, status)


def _top(stack: Stack, rows: int) -> Stack:
    return stack.part(0, 0, rows, stack.view.columns)


def _factor(call: LibraryCall, work: Stack) -> Stack:
    """Factor in place, and return tau."""
    dtype, (m, n), bound = work.view.dtype, work.view.shape[-2:], handles(call.context)
    taus = call.allocate(column_major(dtype, (*work.view.batch, min(m, n), 1)))
    if call.batched:
        matrices, vectors = call.addresses(work), call.addresses(taus)
        routine = blas("geqrf_batched", dtype)
        routine(bound.blas, m, n, matrices.base, m, vectors.base, bound.host_info, work.view.items)
        call.mend_tau(work, taus)
    else:
        size = solver("geqrf_buffer_size", dtype)(bound.solver, m, n, work.base, m)
        items = each_item(call.context, [work, taus], size * ITEMSIZE[dtype])
        for lane, workspace, unwanted, (matrix, tau) in items:
            solver("geqrf", dtype)(lane.solver, m, n, matrix, m, tau, workspace, size, unwanted)
    return taus


def _reflect(call: LibraryCall, work: Stack, taus: Stack, sides: Stack, *, adjoint: bool) -> None:
    """Overwrite `sides` by Q·sides or Qᴴ·sides, in as many parts as cuSOLVER needs."""
    (m, k), columns = work.view.shape[-2:], sides.view.columns
    width = max(_MOST_ENTRIES // m, 1)
    for first in sorted(range(0, k, width), reverse=not adjoint):
        count = min(width, k - first)
        reflectors = work.part(first, first, m - first, count), taus.part(first, 0, count, 1)
        for left in range(0, columns, width):
            part = sides.part(first, left, m - first, min(width, columns - left))
            _ormqr(call, *reflectors, part, ld=m, adjoint=adjoint)


def _ormqr(
    call: LibraryCall, work: Stack, taus: Stack, sides: Stack, *, ld: int, adjoint: bool
) -> None:
    dtype, (m, k) = work.view.dtype, work.view.shape[-2:]
    flag = PLAIN if not adjoint else ADJOINT if dtype.startswith("complex") else TRANSPOSE
    problem = cublas.SideMode.LEFT, flag, m, sides.view.columns, k
    size = solver("ormqr_buffer_size", dtype)(
        handles(call.context).solver, *problem, work.base, ld, taus.base, sides.base, ld
    )
    items = each_item(call.context, [work, taus, sides], size * ITEMSIZE[dtype])
    for lane, workspace, unwanted, (matrix, tau, side) in items:
        arrays = matrix, ld, tau, side, ld
        solver("ormqr", dtype)(lane.solver, *problem, *arrays, workspace, size, unwanted)


def _gels_batched(call: LibraryCall, work: Stack, sides: Stack, codes: Stack) -> None:
    (m, n), bound = work.view.shape[-2:], handles(call.context)
    matrices, vectors = call.addresses(work), call.addresses(sides)
    problem, arrays = (PLAIN, m, n, sides.view.columns), (matrices.base, m, vectors.base, m)
    routine = blas("gels_batched", work.view.dtype)
    routine(bound.blas, *problem, *arrays, bound.host_info, codes.base, work.view.items)
