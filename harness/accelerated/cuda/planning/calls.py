"""Everything about a call that follows from shapes, strides, types and options."""

from typing import NamedTuple

from harness.accelerated.cuda.planning import fused
from harness.accelerated.cuda.planning.gemm import Gemm, interleaved, plan_gemm, side_by_side
from harness.accelerated.cuda.planning.launch import DeviceLimits, Flag, Launch
from harness.accelerated.cuda.planning.routes import plan_route
from harness.accelerated.cuda.planning.views import (
    View,
    as_stack,
    row_major,
    strided,
    with_unit_axes,
)
from harness.contract import arguments
from harness.contract.dtypes import HALF_DTYPES, DType, Shape
from harness.contract.interface import SIGNATURES
from harness.contract.shapes import Problem, resolve

Description = tuple[Shape, Shape, DType]  # an array's shape, byte strides and type

_GEMMS = ("mm", "addmm", "bmm", "baddbmm", "matmul")


class CallPlan(NamedTuple):
    problem: Problem
    items: int
    results: tuple[tuple[Shape, DType], ...]
    views: tuple[View, ...]  # of the operands that are read, then of the results
    path: str  # fused, split, blocked, tree, batched, looped, or empty if there is no arithmetic
    launch: Launch | None  # for the fused path
    gemm: Gemm | None  # for a product whose factors cuBLAS takes as they lie
    skipped: int  # leading operands that are not read: c, when beta is 0
    can_fail: bool
    fallback: Launch | None  # a fused launch in place of the path, while a graph is captured


def plan_call(
    op: str,
    operands: tuple[Description, ...],
    out: Description | None,
    options: Flag,
    forced: str | None,
    limits: DeviceLimits,
) -> CallPlan:
    """Check a call against the contract, and decide how to carry it out."""
    signature = SIGNATURES[op]
    dtype = arguments.common_dtype(signature, [operand[2] for operand in operands])
    problem = resolve(signature, tuple(operand[0] for operand in operands))
    results = tuple(zip(problem.results, signature.result_dtypes(dtype), strict=True))
    if out:
        arguments.check_out(problem, dtype, *out)

    arrays = [view_of(op, *out)] if out else [row_major(t.name, shape) for shape, t in results]
    result_views = [
        as_stack(with_unit_axes(array, problem.batch + core), problem.batch, core)
        for array, core in zip(arrays, problem.result_cores, strict=True)
    ]
    named = zip(signature.operand_names, operands, problem.cores, strict=True)
    views = [_operand(problem, name, view_of(op, *operand), core) for name, operand, core in named]
    skipped = int(bool(signature.addend) and Flag.ADDEND not in options)
    stacks = (*views[skipped:], *result_views)

    fallback = None
    if problem.is_empty:
        path, launch = "empty", None
    elif signature.is_product:
        path, launch = _product_path(problem, stacks, forced)
    else:
        path, launch, fallback = plan_route(op, stacks, options, forced, limits)
    can_fail = path != "empty" and bool(signature.failure or signature.pivots)
    gemm = _direct_gemm(op, stacks) if path == "batched" and op in (*_GEMMS, "addbmm") else None
    return CallPlan(
        problem, problem.items, results, stacks, path, launch, gemm, skipped, can_fail, fallback
    )


def view_of(op: str, shape: Shape, strides: Shape, dtype: DType) -> View:
    if any(step % dtype.itemsize for step, size in zip(strides, shape, strict=True) if size > 1):
        raise ValueError(
            f"{op}: strides must be whole elements of {dtype}; received byte strides {strides}"
        )
    return strided(dtype.name, shape, [step // dtype.itemsize for step in strides])


def _operand(problem: Problem, name: str, array: View, core: Shape) -> View:
    if name != "c" and len(array.shape) < len(core):
        array = with_unit_axes(array, core)
    return as_stack(array, problem.batch, core)


def _direct_gemm(op: str, views: tuple[View, ...]) -> Gemm | None:
    """addbmm is one long product, for which `a` may first have to be interleaved."""
    *addend, a, b, result = views
    if op == "addbmm":
        wide, tall = side_by_side(a) or side_by_side(interleaved(a)), side_by_side(b.transposed)
        if not (wide and tall):
            return None
        a, b = wide, tall.transposed
    widened = bool(addend) and a.dtype in HALF_DTYPES
    return plan_gemm(a, b, row_major("float32", result.shape) if widened else result)


def _product_path(
    problem: Problem, views: tuple[View, ...], forced: str | None
) -> tuple[str, Launch | None]:
    op, (a, b, result) = problem.op, views[-3:]
    if op in _GEMMS and forced in (None, "fused"):
        launch = fused.plan_product(views)
        if launch:
            return "fused", launch
    if forced in ("fused", "blocked"):
        raise NotImplementedError(f"{op}: no {forced} kernel takes this type and size")
    if op not in ("dot", "vdot"):
        inner = a.columns * (a.items if op == "addbmm" else 1)
        arguments.check_int32(op, (a.rows, b.columns, inner, result.items), "cuBLAS")
    return "batched", None
