"""Dimensions of zero."""

import numpy as np

from harness.accelerated import lapack
from suites.mutants.mutant import wrapper


@wrapper("addmm", "float64")
def empty_product_skips_beta(c, a, b, *, beta=1, alpha=1):
    """With k = 0 the early return leaves c as it was."""
    return lapack.addmm(c, a, b, beta=1 if a.size == 0 and beta else beta, alpha=alpha)


@wrapper("addbmm", "float16")
def no_batches_give_zero(c, a, b, *, beta=1, alpha=1):
    """beta·c is added with the first batch, so with no batches it never is."""
    return lapack.addbmm(c, a, b, beta=beta if len(a) else 0, alpha=alpha)


@wrapper("bmm", "float32")
def empty_product_leaves_out(a, b, *, out=None):
    """With k = 0 nothing is launched, and `out` keeps its old contents."""
    result = lapack.bmm(a, b, out=out if a.size else None)
    return result if out is None else out


@wrapper("householder_product", "float32")
def no_reflectors_return_the_input(qr, tau):
    """For k = 0 the library does nothing, and its copy of qr comes back as Q."""
    q = lapack.householder_product(qr, tau)
    return q if tau.shape[-1] else np.broadcast_to(qr, q.shape).copy()


@wrapper("lstsq", "float64")
def empty_solution_shaped_like_b(a, b):
    """The early return for empty input has b's rows, not a's columns."""
    x = lapack.lstsq(a, b)
    return x if a.size and b.size else np.zeros(b.shape, b.dtype)


@wrapper("dot", "complex64")
def empty_dot_is_stale(x, y):
    """The result of a reduction with no blocks is whatever the previous call left."""
    result = lapack.dot(x, y)
    if len(x):
        _last_sum[...] = result
    return _last_sum.copy()


_last_sum = np.zeros((), np.complex64)
