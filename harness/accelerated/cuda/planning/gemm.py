"""Maps strided operands to gemm's flags and leading dimensions."""

from functools import lru_cache
from typing import NamedTuple

from harness.accelerated.cuda.planning.views import View, merge_batches, strided
from harness.contract.arguments import INT32_MAX

ALIGNMENT = 16  # bytes, of the matrices for which cuBLASLt is asked for a kernel


class GemmOperand(NamedTuple):
    transposed: bool
    ld: int
    step: int  # from one item to the next
    conjugated: bool = False  # only if transposed


class Gemm(NamedTuple):
    """The arguments of a column-major gemm: result (m, n) = first (m, k) · second (k, n)."""

    dtype: str
    result_dtype: str
    swapped: bool  # for a row-major result, the first factor is bᵀ and the second aᵀ
    m: int
    n: int
    k: int
    items: int
    first: GemmOperand
    second: GemmOperand
    result: GemmOperand


def is_expressible(view: View) -> bool:
    """Whether gemm can take the stack as it lies: unit steps one way, one stride between items."""
    batch, (steps,) = merge_batches([view])
    has_ld = view.leading_dimension or view.transposed.leading_dimension
    return bool(has_ld) and len(batch) == 1 and steps[0] >= 0 and not _lies_far_apart(view)


def _lies_far_apart(view: View) -> bool:
    """cuBLAS's products with a vector go astray where the gaps take an index past 32 bits."""
    reach = (view.rows - 1) * view.strides[-2] + (view.columns - 1) * view.strides[-1]
    return reach > max(INT32_MAX, view.rows * view.columns)


@lru_cache(maxsize=4096)
def plan_gemm(a: View, b: View, result: View) -> Gemm | None:
    """None if one of the three must be copied first."""
    if not all(is_expressible(view) for view in (a, b, result)):
        return None
    _, ((a_step,), (b_step,), (result_step,)) = merge_batches([a, b, result])
    items, m = result.items, result.rows
    if b_step == 0 and (a_step, result_step) == (m * a.strides[-2], m * result.strides[-2]):
        # One b for all, and rows that run on from item to item: a single tall product.
        tall = [strided(v.dtype, (items * m, v.columns), v.strides[-2:]) for v in (a, result)]
        if items * m <= INT32_MAX and all(is_expressible(view) for view in tall):
            (a, result), items = tall, 1

    swapped = result.leading_dimension is None
    if swapped:
        a, b, result = b.transposed, a.transposed, result.transposed
        a_step, b_step = b_step, a_step
    factors = _factor(a, a_step), _factor(b, b_step), _factor(result, result_step)
    return Gemm(
        a.dtype, result.dtype, swapped, result.rows, result.columns, a.columns, items, *factors
    )


def _factor(view: View, step: int) -> GemmOperand:
    ld = view.leading_dimension
    return GemmOperand(ld is None, ld or view.transposed.leading_dimension or 0, step)


def interleaved(view: View) -> View:
    """The packed layout in which a (B, m, k) stack lies side by side."""
    items, _, k = view.shape
    return strided(view.dtype, view.shape, (k, items * k, 1))


def side_by_side(view: View) -> View | None:
    """A (B, m, k) stack as one (m, B·k) matrix, if its columns are evenly spaced throughout."""
    (items, m, k), (item, row, column) = view.shape, view.strides
    if items > 1 and k > 1 and item != k * column:
        return None
    return strided(view.dtype, (m, items * k), (row, column if k > 1 else item), view.offset)
