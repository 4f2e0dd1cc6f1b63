"""Powers of two that move a case towards underflow or overflow without changing its digits."""

import numpy as np

from harness.cases.precision import working_precision
from harness.cases.recipe import Recipe
from harness.contract.dtypes import Array

# Exponents for the matrix and the right-hand sides, or for the two factors of a product, as
# fractions of log2(eps / tiny). Up to there LAPACK is right, and so must every backend be.
_SOLVER = {
    "tiny": (-1, -1),
    "huge": (1, 1),
    "small": (-2 / 3, -2 / 3),  # only the squares leave the range, and not by far
    "large": (2 / 3, 2 / 3),
    "tiny-first": (-0.9, 0),
    "huge-first": (0.9, 0),
    "tiny-second": (0, -1),
    "huge-second": (0, 1),
}
_PRODUCT = {
    **_SOLVER,
    "tiny": (-0.5, -0.5),
    "huge": (0.5, 0.5),
    "small": (-1, 1),
    "large": (1, -1),
}
UNEVEN = "uneven"  # the items of one batch are tiny, ordinary and huge in turn
SAFE = (*_SOLVER, UNEVEN)

SOLVER_EDGES = ("barely-normal", "barely-finite")
PRODUCT_EDGES = ("subnormal-first", "subnormal-second", "subnormal-result", "barely-finite")
OVERFLOW = "overflow"  # products only


def exponents(recipe: Recipe) -> tuple[int, int]:
    """For the first and the second operand."""
    precision = working_precision(recipe.dtype, recipe.precision)
    is_product = recipe.cast.is_product
    if recipe.scale is None or recipe.scale == UNEVEN:
        return 0, 0
    if recipe.scale in _SOLVER:
        first, second = (_PRODUCT if is_product else _SOLVER)[recipe.scale]
        return round(first * precision.reach), round(second * precision.reach)
    low, high = precision.lowest, precision.highest
    room = high - 4 - recipe.size.bit_length()
    return {
        "barely-normal": (low + 8, low + 8),
        "barely-finite": (room // 2, room // 2) if is_product else (room, room),
        "subnormal-first": (low - 1, high // 2),
        "subnormal-second": (high // 2, low - 1),
        "subnormal-result": (low // 2 - 2, low // 2 - 2),
        OVERFLOW: (high // 2 + 1, high // 2 + 1),
    }[recipe.scale]


def scale_first(recipe: Recipe, stack: Array) -> Array:
    """Scale a stack of matrices, or of a product's left factors."""
    if recipe.scale != UNEVEN:
        return scale(stack, exponents(recipe)[0])
    reach = round(0.9 * working_precision(recipe.dtype, recipe.precision).reach)
    turns = np.resize([-reach, reach, 0], len(stack))
    return np.asarray(stack * np.exp2(turns.astype(np.float64))[:, None, None])


def scale(values: Array, exponent: int) -> Array:
    return np.asarray(values * 2.0**exponent) if exponent else values
