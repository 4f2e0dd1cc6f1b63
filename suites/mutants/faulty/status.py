"""Failures and NaN that go unreported, or that spread."""

import numpy as np

from harness import LinAlgError
from harness.accelerated import lapack
from suites.mutants import textbook
from suites.mutants.mutant import core, kernel, wrapper


@kernel("lu_factor", "float32")
def only_the_first_status_is_read(a):
    """One status code is copied back from the device, whatever the batch."""
    lu, pivots, info = core.lu_factor(a)
    info[1:] = 0
    return lu, pivots, info


@kernel("lu_factor", "float64")
def last_pivot_unchecked(a):
    """The loop ends at n − 1, since the last pivot divides nothing, and so does the check."""
    lu, pivots, info = core.lu_factor(a)
    return lu, pivots, np.where(info == a.shape[1], 0, info)


@kernel("ldl_factor", "float32")
def last_status_overwrites_the_others(a, **options):
    """Every item writes its status to one word."""
    ld, pivots, info = core.ldl_factor(a, **options)
    info[:-1] = 0
    return ld, pivots, info


@kernel("solve", "float32")
def zero_pivot_replaced(a, b):
    """A zero pivot is replaced by a small number, and nothing is reported."""
    lu, pivots, info = core.lu_factor(a)
    lu = np.where((lu == 0) & np.eye(a.shape[1], dtype=bool), np.float32(1e-7), lu)
    return core.lu_solve(lu, pivots, b), np.zeros_like(info)


@kernel("cholesky", "float64")
def root_of_the_absolute_value(a, upper):
    """A negative pivot passes through fabs."""
    return textbook.cholesky(a, upper, lambda pivot: np.sqrt(abs(pivot)))


@kernel("inv", "complex64")
def status_checked_for_one_block(a):
    """One block of 256 threads reduces the status codes, and failed items are left as zeros."""
    inverse, info = core.inv(a)
    inverse[info != 0] = 0
    info[256:] = 0
    return inverse, info


@kernel("lstsq", "complex128")
def wide_status_dropped(a, b):
    """The path for wide matrices ignores the status of its triangular solve."""
    x, info = core.lstsq(a, b)
    return x, info * (a.shape[1] >= a.shape[2])


@wrapper("cholesky", "complex64")
def one_failure_spoils_the_batch(a, *, upper=False, check=True):
    """With check=False, one failed item turns the whole batch into NaN."""
    try:
        return lapack.cholesky(a, upper=upper)
    except LinAlgError:
        if check:
            raise
        return np.full(a.shape, np.nan, a.dtype)


@kernel("solve", "complex64", warns=True)
def nan_multiplier_skipped(a, b):
    """Entries below the diagonal are skipped unless `abs(x) > 0`, which is false for NaN."""
    return core.solve(np.where(np.isnan(np.tril(a, -1)), 0, a), b)


@kernel("bmm", "float64", warns=True)
def nan_leaks_to_the_neighbour(a, b, *rest):
    """Pairs of items share one block-diagonal tile, whose zeros carry NaN across."""
    result = core.gemm(a, b, *rest)
    pairs = len(a) // 2 * 2
    result[:pairs:2] += (0 * b[1:pairs:2]).sum(axis=1, keepdims=True)
    return result
