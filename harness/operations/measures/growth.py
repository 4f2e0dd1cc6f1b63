"""How large the intermediate values of a correct solver become.

These are root sums of squares. They cost a factorization, so they are worked out only for items
that fail without them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from harness.contract.dtypes import Array
from harness.operations.measures.check import squares
from harness.reference.lu import lu_factor, permutation
from harness.reference.triangular import solve_triangular, triangle
from harness.reference.wide import Wide

INVERTED_BLOCK = 128  # GPU libraries invert diagonal blocks up to this order and multiply


@dataclass(frozen=True)
class Factor:
    """One factor of a matrix. It is triangular unless `upper` is None."""

    matrix: Array
    upper: bool | None = None


def substitution(factors: Sequence[Factor], x: Array) -> Array:
    """For each equation, the size of what is rounded in solving with the factors' product."""
    variance = squares(x)
    for factor in reversed(factors):
        variance = squares(factor.matrix) @ variance
        if factor.upper is not None:
            _add_inverted_blocks(variance, factor.matrix, x, upper=factor.upper)
        x = factor.matrix @ x
    return np.nan_to_num(np.sqrt(variance), posinf=np.inf)


def _add_inverted_blocks(variance: Array, matrix: Array, x: Array, *, upper: bool) -> None:
    """Multiplying by the inverse of a block T leaves a residual of about u·|T|·|T⁻¹|·|T·x|."""
    for start in range(0, matrix.shape[-1], INVERTED_BLOCK):
        rows = slice(start, start + INVERTED_BLOCK)
        block = Wide(matrix[:, rows, rows])
        inverse = solve_triangular(block, block.identity(), upper=upper).high
        added = squares(block.high) @ (squares(inverse) @ squares(block.high @ x[:, rows]))
        # Once for the errors in the inverse and once for those of the product, over several terms.
        variance[:, rows] += 4 * np.nan_to_num(added, posinf=0)


def elimination(a: Array, x: Array, scales: Array) -> Array:
    """The same for Gaussian elimination on a, whose columns were multiplied by `scales`.

    It is the worst of three correct ways to pivot: on rows with either end winning ties, and on
    columns, as libraries do that hand a row-major matrix to LAPACK as its transpose.
    """
    sizes = [substitution(_factors(rows)[:2], x) for rows in (a, a[:, ::-1])]

    weights = (scales.min(axis=-1, keepdims=True) / scales).mT
    lower, upper, order = _factors(weights * a.mT)
    items = np.arange(len(a))[:, None]
    weights = weights[items, order]
    left = Factor((upper.matrix / weights).mT, upper=False)
    right = Factor((lower.matrix / weights * weights.mT).mT, upper=True)
    sizes.append(substitution([left, right], x[items, order]))
    return np.asarray(np.sort(sizes, axis=-2).max(axis=0))  # the equations' orders differ


def _factors(a: Array) -> tuple[Factor, Factor, Array]:
    lu, pivots, _ = lu_factor(Wide(a.copy()))
    lower = triangle(lu.high, upper=False, unit_diagonal=True)
    return Factor(lower, upper=False), Factor(np.triu(lu.high), upper=True), permutation(pivots - 1)
