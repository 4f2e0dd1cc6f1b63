"""Code paths and index types that only some sizes reach."""

import numpy as np

from suites.mutants import textbook
from suites.mutants.mutant import core, kernel


@kernel("bmm", "float32")
def grid_limit_on_the_batch(*arguments):
    """The batch is the grid's z dimension, which ends at 65,535."""
    result = core.gemm(*arguments)
    result[65535:] = 0
    return result


@kernel("inv", "float32")
def item_index_in_16_bits(a):
    """The batch index is an unsigned short."""
    return core.inv(a[np.arange(len(a)) % 2**16])


@kernel("mm", "float64")
def grid_limit_on_the_rows(*arguments):
    """Tiles of 16 rows lie along the grid's y dimension, which ends at 65,535."""
    result = core.gemm(*arguments)
    result[:, 16 * 65535 :] = 0
    return result


@kernel("vdot", "float32")
def no_grid_stride_loop(x, y):
    """At most 1,024 blocks of 1,024 threads take one term each."""
    return core.vdot(x[: 2**20], y[: 2**20])


@kernel("matmul", "float16")
def unrolled_loop_drops_the_tail(a, b, *rest):
    """From k = 256 the loop is unrolled by eight, and the remainder is forgotten."""
    k = a.shape[2] // 8 * 8 if a.shape[2] >= 256 else None
    return core.gemm(a[:, :, :k], b[:, :k], *rest)


@kernel("cholesky_solve", "float32")
def one_block_of_right_hand_sides(factor, b, upper):
    """One thread takes each right-hand side, and a block has 1,024."""
    x = core.cholesky_solve(factor, b, upper=upper)
    x[:, :, 1024:] = b[:, :, 1024:]
    return x


@kernel("lu_solve", "float64")
def pivots_in_one_byte(lu, pivots, b):
    """Pivots are cached in shared memory as unsigned bytes."""
    return core.lu_solve(lu, (pivots - 1) % 256 + 1, b)


@kernel("cholesky", "float32")
def last_tile_of_one_row(a, upper):
    """A last tile of one row, at n = 33, 65 and so on, misses its update."""
    factor, info = core.cholesky(a, upper=upper)
    if a.shape[1] % 32 == 1:
        factor[:, -1, -1] = np.sqrt(a[:, -1, -1])
    return factor, info


@kernel("solve_triangular", "float64")
def only_neighbouring_blocks_update(a, b, **options):
    """The blocked solve applies each block of 64 to the next block alone."""
    block = np.arange(a.shape[1]) // 64
    return core.solve_triangular(np.where(abs(block - block[:, None]) > 1, 0, a), b, **options)


@kernel("geqrf", "float64")
def wide_columns_not_updated(a):
    """Reflectors reach at most 256 columns past the square part of a wide matrix."""
    qr, tau = core.geqrf(a)
    qr[:, :, a.shape[1] + 256 :] = a[:, :, a.shape[1] + 256 :]
    return qr, tau


@kernel("householder_product", "complex64")
def columns_past_k_left_as_identity(qr, tau):
    """With fewer reflectors than columns, the other columns never get them applied."""
    q, k = core.householder_product(qr, tau), tau.shape[1]
    q[:, :, k:] = np.eye(*q.shape[1:])[:, k:]
    return q


@kernel("solve", "float32", raises=True)
def pivot_search_within_128_rows(a, b):
    """The pivot search covers one block of 128 threads, and may find only zeros there."""
    if a.shape[1] <= 128:
        return core.solve(a, b)
    lu, pivots, info = textbook.lu(a, choose=lambda column: textbook.largest(column[:, :128]))
    return core.lu_solve(lu, pivots, b), info


@kernel("inv", "complex128")
def closed_form_for_two_by_two(a):
    """The closed form for n = 2 transposes the adjugate."""
    inverse, info = core.inv(a)
    return inverse.mT if a.shape[1] == 2 else inverse, info
