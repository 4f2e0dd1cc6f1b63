"""The products on cuBLAS: gemm, strided batched gemm, and dot."""

from harness.accelerated.cuda.device import (
    NO_SCALARS,
    Context,
    PreparedCall,
    Scalars,
    Stack,
)
from harness.accelerated.cuda.library.bindings import DATA_TYPE, cublas, handles
from harness.accelerated.cuda.library.gemm import prepare_gemm
from harness.accelerated.cuda.library.staging import LibraryCall, distinct, repeated
from harness.accelerated.cuda.planning.calls import CallPlan
from harness.accelerated.cuda.planning.gemm import (
    Gemm,
    interleaved,
    is_expressible,
    plan_gemm,
    side_by_side,
)
from harness.accelerated.cuda.planning.helpers import plan_copy
from harness.accelerated.cuda.planning.launch import Flag
from harness.accelerated.cuda.planning.views import View, row_major
from harness.contract.arguments import INT32_MAX
from harness.contract.dtypes import HALF_DTYPES


def multiply(call: LibraryCall, a: Stack, b: Stack, c: Stack | None, result: Stack) -> None:
    """result = alpha·a·b + beta·c. Only what gemm cannot express is copied."""
    if c and a.view.dtype in HALF_DTYPES:
        # cuBLAS rounds the product to 16 bits before it adds beta·c. The contract rounds once.
        product = call.allocate(row_major("float32", result.view.shape))
        multiply(call._replace(scalars=(*call.scalars[:2], 0.0, 0.0)), a, b, None, product)
        call.copy(c, result, Flag.ADDEND, term=product)
        return
    target = result
    plan = plan_gemm(a.view, b.view, result.view)
    if plan is None:
        a, b = _expressible(call, a), _expressible(call, b)
        if not is_expressible(result.view):
            target = call.allocate(row_major(*result.view[:2]))
        plan = plan_gemm(a.view, b.view, target.view)
        assert plan is not None
    if c and c[:2] != target[:2]:
        call.copy(c, target)
    prepare_gemm(plan)(call.context, [a.base, b.base, target.base], call.scalars)
    if target is not result:
        call.copy(target, result)


def multiply_and_sum(call: LibraryCall, a: Stack, b: Stack, c: Stack | None, result: Stack) -> None:
    """addbmm as one long product, [a₁ a₂ …]·[b₁; b₂; …], which is rounded once."""
    multiply(call, _long(call, a), _long(call, b.transposed).transposed, c, result)


def dot(call: LibraryCall, x: Stack, y: Stack, result: Stack, *, conjugate: bool) -> None:
    x, y = _forwards(call, x), _forwards(call, y)
    _prepare_dot(x.view, y.view, conjugate)(call.context, [x.base, y.base, result.base], NO_SCALARS)


def prepare(plan: CallPlan) -> PreparedCall | None:
    """A product with nothing left to decide, for the usual layouts of its operands."""
    op, views = plan.problem.op, plan.views
    if op in ("dot", "vdot") and plan.path == "batched" and all(map(_runs_forwards, views[:2])):
        return _prepare_dot(views[0], views[1], op == "vdot")
    if not plan.gemm:
        return None
    if len(views) == 3:
        product = prepare_gemm(plan.gemm)
    else:
        with_addend = _prepare_sum if plan.gemm.dtype in HALF_DTYPES else _prepare_update
        product = with_addend(plan.gemm, views[0], views[-1])
    if op == "addbmm" and not side_by_side(views[-3]):
        return _after_interleaving(views[-3], product)
    return product


def _after_interleaving(a: View, long_product: PreparedCall) -> PreparedCall:
    """Copies the matrices of `a` side by side, and gives the product that copy in their place."""
    target = interleaved(a)
    copy, size = plan_copy((a, target), target, Flag.NONE), target.span[1]

    def product(context: Context, bases: list[int], scalars: Scalars) -> None:
        wide = context.temporary(size)
        context.launch(copy, [bases[-3], wide.ptr])
        long_product(context, [*bases[:-3], wide.ptr, *bases[-2:]], scalars)

    return product


def _prepare_update(plan: Gemm, c: View, result: View) -> PreparedCall:
    """A c that lies otherwise than the result is copied there first."""
    gemm, copy = prepare_gemm(plan), plan_copy((c, result), result, Flag.NONE)
    if c == result:
        return gemm

    def product(context: Context, bases: list[int], scalars: Scalars) -> None:
        context.launch(copy, bases[::3])
        gemm(context, bases[1:], scalars)

    return product


def _prepare_sum(plan: Gemm, c: View, result: View) -> PreparedCall:
    """gemm gives float32, to which a copy adds beta·c."""
    wide = row_major("float32", result.shape)
    gemm, size = prepare_gemm(plan), wide.span[1]
    add = plan_copy((c, result, None, None, None, None, wide), result, Flag.ADDEND)

    def product(context: Context, bases: list[int], scalars: Scalars) -> None:
        term = context.temporary(size)
        gemm(context, [*bases[1:3], term.ptr], (*scalars[:2], 0.0, 0.0))
        context.launch(add, [*bases[::3], 0, 0, 0, 0, term.ptr], scalars)

    return product


def _prepare_dot(x: View, y: View, conjugate: bool) -> PreparedCall:
    """The result stays on the device, so nothing waits."""
    dtype, length, stored = x.dtype, x.rows, DATA_TYPE[x.dtype]
    working = DATA_TYPE["float32" if dtype in HALF_DTYPES else dtype]
    x_step, y_step = max(x.strides[0], 1), max(y.strides[0], 1)
    name = "dotc_ex" if conjugate and dtype.startswith("complex") else "dot_ex"
    wide = length * max(x_step, y_step) > INT32_MAX
    routine = getattr(cublas, f"{name}_64" if wide else name)
    on_device, on_host = int(cublas.PointerMode.DEVICE), int(cublas.PointerMode.HOST)

    def product(context: Context, bases: list[int], _: Scalars) -> None:
        handle, (x, y, result) = handles(context).blas, bases
        cublas.set_pointer_mode(handle, on_device)
        try:
            routine(handle, length, x, stored, x_step, y, stored, y_step, result, stored, working)
        finally:
            cublas.set_pointer_mode(handle, on_host)

    return product


def _expressible(call: LibraryCall, stack: Stack) -> Stack:
    if is_expressible(stack.view):
        return stack
    # Items that only repeat one matrix need no copies of their own: a stride of 0 says it.
    source = distinct(stack) if stack.view.distinct.items == 1 else stack
    return repeated(call.copy(source, call.allocate(row_major(*source.view[:2]))), stack.view.batch)


def _long(call: LibraryCall, stack: Stack) -> Stack:
    joined = side_by_side(stack.view)
    if joined:
        return stack.seen_as(joined)
    return _long(call, call.copy(stack, call.allocate(interleaved(stack.view))))


def _runs_forwards(vector: View) -> bool:
    """cuBLAS promises nothing for an increment that is not positive."""
    return vector.strides[0] > 0 or vector.rows == 1


def _forwards(call: LibraryCall, vector: Stack) -> Stack:
    return vector if _runs_forwards(vector.view) else call.packed(vector)
