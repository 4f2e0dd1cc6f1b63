"""Choosing, recording and applying row interchanges."""

import numpy as np

from harness.accelerated import lapack
from suites.mutants import textbook
from suites.mutants.mutant import core, kernel, wrapper
from suites.mutants.textbook import largest, swap_rows


@kernel("lu_factor", "complex128")
def pivot_by_real_part(a):
    """The pivot search looks at real parts."""
    return textbook.lu(a, choose=lambda column: largest(column.real))


@kernel("lu_factor", "float64")
def last_row_never_a_pivot(a):
    """The pivot search stops one row short, unless it has found only zeros."""

    def choose(column):
        others = np.pad(column[:, :-1], [(0, 0), (0, 1)])
        return largest(np.where(others.any(axis=1, keepdims=True), others, column))

    return textbook.lu(a, choose)


@kernel("lu_factor", "float32")
def pivot_compared_on_few_bits(a):
    """The row index is packed into the low half of each candidate, for a one-word maximum."""
    return textbook.lu(a, choose=lambda column: (abs(column).view(np.uint32) >> 16).argmax(axis=1))


@kernel("solve", "float64")
def pivot_without_absolute_value(a, b):
    """The largest value is the pivot, however much larger the negative ones are."""
    lu, pivots, info = textbook.lu(a, lambda x: np.where(x == 0, -np.inf, x).argmax(axis=1))
    return core.lu_solve(lu, pivots, b), info


@kernel("lu_factor", "complex64")
def earlier_panels_not_swapped(a):
    """Interchanges after the first panel of 64 columns are not applied to that panel."""
    lu, pivots, info = core.lu_factor(a)
    for j in reversed(range(64, a.shape[1])):
        swap_rows(lu[:, :, :64], j, pivots[:, j] - 1)
    return lu, pivots, info


@wrapper("lu_factor", "float32")
def pivots_returned_as_int64(a):
    """The pivots have the library's 64-bit type."""
    lu, pivots = lapack.lu_factor(a)
    return lu, pivots.astype(np.int64)


@kernel("lu_solve", "float64")
def interchanges_applied_at_once(lu, pivots, b):
    """All rows are swapped in parallel, which is wrong when two interchanges share a row."""
    swapped = np.take_along_axis(b, pivots[:, :, None] - 1, axis=1)
    items, rows = np.nonzero(pivots - 1 != np.arange(b.shape[1]))
    swapped[items, pivots[items, rows] - 1] = b[items, rows]
    in_order = np.broadcast_to(np.arange(1, b.shape[1] + 1, dtype=np.int32), pivots.shape)
    return core.lu_solve(lu, in_order, swapped)


@kernel("ldl_solve", "float64")
def block_interchange_skipped(ld, pivots, b, upper, hermitian):
    """A 2×2 block is solved where it stands, without its interchange."""
    rows, opens = np.arange(1, b.shape[1] + 1), np.cumsum(pivots < 0, axis=1) % 2
    unmoved = np.where(pivots < 0, -(rows + opens - upper), pivots).astype(np.int32)
    return core.ldl_solve(ld, unmoved, b, upper=upper, hermitian=hermitian)


@kernel("ldl_factor", "complex64")
def upper_pivots_mirrored_by_one_off(a, upper, hermitian):
    """The upper form mirrors the lower one, and gets the row of a 2×2 interchange off by one."""
    ld, pivots, info = core.ldl_factor(a, upper=upper, hermitian=hermitian)
    return ld, np.where(upper & (pivots < -1), pivots + 1, pivots), info
