"""Cholesky factors of many large matrices, a block column at a time.

gemm does most of the arithmetic, on the whole device. Our kernels factor each diagonal block, and
solve for the rows below it.
"""

from functools import lru_cache
from typing import NamedTuple

from harness.accelerated.cuda.planning.gemm import Factor, Gemm
from harness.accelerated.cuda.planning.launch import Flag, Kernel, Launch, Limits, Sizes
from harness.accelerated.cuda.planning.teams import plan_team
from harness.accelerated.cuda.planning.views import ITEMSIZE, View, column_major, strided
from harness.contract.dtypes import Shape

WIDTHS = 128, 64, 32  # the widest that fits in shared memory


class Step(NamedTuple):
    """One block column of a packed column-major stack."""

    update: Gemm | None  # by the columns before it
    offsets: tuple[int, int, int]  # in bytes, of the update's two factors and its result
    factor: Launch
    solve: Launch | None


@lru_cache(maxsize=256)
def plan_cholesky(dtype: str, shape: Shape, limits: Limits) -> tuple[Step, ...] | None:
    """None if the device cannot hold a diagonal block."""
    work = column_major(dtype, shape)
    for width in WIDTHS:
        steps = [_step(work, first, width, limits) for first in range(0, work.rows, width)]
        if all(steps):
            return tuple(filter(None, steps))
    return None


def _step(work: View, first: int, widest: int, limits: Limits) -> Step | None:
    dtype, n = work.dtype, work.rows
    width = min(widest, n - first)
    rest, corner = n - first - width, first * (n + 1)
    block = strided(dtype, (*work.batch, width, width), work.strides, corner)
    kernel = Kernel("panel_cholesky", dtype, scope="IN_BLOCK")
    factor = plan_team(kernel, (block, block), Sizes(width, width, first), 0, limits)

    # The rows below are L₂₁ = A₂₁·L₁₁⁻ᴴ, so conj(L₁₁)·L₂₁ᵀ = A₂₁ᵀ.
    below = strided(dtype, (*work.batch, rest, width), work.strides, corner + width).transposed
    kernel = Kernel("panel_substitute", dtype, scope="IN_BLOCK")
    sizes = Sizes(width, width, rest, Flag.ADJOINT)
    solve = plan_team(kernel, (block, below, below), sizes, rest, limits) if rest else None
    if not factor or (rest and not solve):
        return None

    plain, adjoint = Factor(False, n, n * n), Factor(True, n, n * n, conjugated=True)
    update = Gemm(dtype, dtype, False, n - first, width, first, work.items, plain, adjoint, plain)
    size = ITEMSIZE[dtype]
    return Step(
        update if first else None, (first * size, first * size, corner * size), factor, solve
    )
