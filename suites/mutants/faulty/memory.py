"""Reads and writes that stray, and results that are never written."""

import numpy as np

from harness.accelerated import lapack
from suites.mutants.hardware import load, store, strides
from suites.mutants.mutant import wrapper


@wrapper("mm", "float32")
def store_past_the_last_row(a, b, *, out=None):
    """Rows are stored in pairs, so an odd count writes a row of zeros after `out`."""
    result = lapack.mm(a, b, out=out)
    if out is not None and len(out) % 2 and out.flags.c_contiguous:
        store(out, np.zeros_like(out[:1]), shift=out.size)
    return result


@wrapper("inv", "float64")
def padding_of_out_cleared(a, *, out=None):
    """`out` is cleared a whole leading dimension at a time, padding included."""
    inverse = lapack.inv(a)
    if out is None:
        return inverse
    if strides(out)[-1] == 1 and strides(out)[-2] > out.shape[-1]:
        store(out, np.zeros((*out.shape[:-1], strides(out)[-2]), out.dtype))
    out[...] = inverse
    return out


@wrapper("bmm", "float16")
def padding_masked_by_multiplying(a, b):
    """Only b's tile is masked past k, so what lies beyond a's rows is multiplied by zero."""
    extra = -a.shape[2] % 8
    wide = load(a, shape=(*a.shape[:2], a.shape[2] + extra))
    return lapack.bmm(wide, np.pad(b, [(0, 0), (0, extra), (0, 0)]))


@wrapper("matmul", "float32")
def old_output_times_zero(a, b, *, out=None):
    """The epilogue computes product + 0·out."""
    product = lapack.matmul(a, b)
    return product if out is None else np.add(product, 0 * out, out=out)


@wrapper("solve", "float32")
def column_major_b_overwritten(a, b):
    """A b that is already column-major is solved in place, and the result copied out."""
    x = lapack.solve(a, b)
    if x.shape == b.shape and b.ndim > 1 and strides(b)[-2:] == (1, b.shape[-2]) != (1, 1):
        store(b, x)
    return x


@wrapper("lu_solve", "complex64")
def pivots_left_zero_based(lu, pivots, b):
    """The caller's pivots are made 0-based in place, and stay so."""
    x = lapack.lu_solve(lu, pivots, b)
    store(pivots, pivots - 1)
    return x


@wrapper("cholesky", "float64")
def other_triangle_of_out_unwritten(a, *, upper=False, out=None):
    """Only the factor's own triangle is stored, which is enough for fresh zeroed memory."""
    factor = lapack.cholesky(a, upper=upper)
    if out is None:
        return factor
    lower = np.tri(a.shape[-1], dtype=bool)
    np.copyto(out, factor, where=lower.T if upper else lower)
    return out


@wrapper("baddbmm", "float32")
def out_cleared_before_c_is_read(c, a, b, *, beta=1, alpha=1, out=None):
    """`out` is zeroed for atomic additions, which wipes c in the in-place form."""
    if out is not None:
        out[...] = 0
    return lapack.baddbmm(c, a, b, beta=beta, alpha=alpha, out=out)


@wrapper("solve_triangular", "complex128")
def strided_out_not_written_back(a, b, *, upper=False, unit_diagonal=False, out=None):
    """An `out` with gaps is replaced by a packed temporary, which is returned instead."""
    out = out if out is not None and out.flags.c_contiguous else None
    return lapack.solve_triangular(a, b, upper=upper, unit_diagonal=unit_diagonal, out=out)


@wrapper("mm", "complex64", warns=True)
def out_overlapping_a(a, b, *, out=None):
    """The two halves of the columns are stored in turn, though `out` may be a."""
    if out is None or out.shape != (len(a), b.shape[-1]):
        return lapack.mm(a, b, out=out)
    for half in (slice(b.shape[1] // 2), slice(b.shape[1] // 2, None)):
        lapack.mm(a, b[:, half], out=out[:, half])
    return out


_workspace = np.empty(4096, np.float64)


@wrapper("cholesky_solve", "float64")
def result_lives_in_the_workspace(factor, b, *, upper=False):
    """A small result is a view of a workspace that the next call overwrites."""
    x = lapack.cholesky_solve(factor, b, upper=upper)
    if x.size > _workspace.size:
        return x
    _workspace[: x.size] = x.ravel()
    return _workspace[: x.size].reshape(x.shape)
