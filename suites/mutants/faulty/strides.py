"""Layouts other than packed rows, and addresses that are not aligned."""

import numpy as np

from harness.accelerated import lapack
from suites.mutants.hardware import load, store, strides
from suites.mutants.mutant import wrapper


@wrapper("mm", "float32")
def leading_dimension_assumed(a, b):
    """Rows of b with unit stride are assumed to follow each other without padding."""
    return lapack.mm(a, load(b, steps=(b.shape[1], 1)) if strides(b)[1] == 1 else b)


@wrapper("dot", "float64")
def negative_increment_as_in_blas(x, y):
    """A negative stride goes to BLAS, which then starts from the other end."""
    return lapack.dot(x[::-1] if x.strides[0] < 0 else x, y)


@wrapper("bmm", "complex64")
def zero_batch_stride_replaced(a, b):
    """A batch stride of 0 is taken for "not given", and replaced by the packed one."""
    step, *inner = strides(a)
    return lapack.bmm(load(a, steps=(step or a.shape[1] * a.shape[2], *inner)), b)


@wrapper("matmul", "float64")
def overlapping_rows_spread_out(a, b):
    """The leading dimension is raised to the row length, as BLAS demands, without a copy."""
    if a.ndim > 1 and strides(a)[-1] == 1 and 0 < strides(a)[-2] < a.shape[-1]:
        a = load(a, steps=(*strides(a)[:-2], a.shape[-1], 1))
    return lapack.matmul(a, b)


@wrapper("cholesky", "complex64")
def column_major_needs_no_conjugate(a, *, upper=False):
    """Column-major input is factored through its other triangle, and not conjugated back."""
    factor = lapack.cholesky(a, upper=upper)
    return factor.conj() if strides(a)[-2] == 1 < strides(a)[-1] else factor


@wrapper("addmm", "float64")
def out_assumed_row_major(c, a, b, *, beta=1, alpha=1, out=None):
    """An `out` without gaps is filled row by row, even if it is column-major."""
    if out is None or not out.flags.f_contiguous:
        return lapack.addmm(c, a, b, beta=beta, alpha=alpha, out=out)
    store(out, lapack.addmm(c, a, b, beta=beta, alpha=alpha), steps=(out.shape[1], 1))
    return out


@wrapper("solve", "complex64")
def vector_step_ignored(a, b):
    """A 1-D b is read as if it were packed."""
    return lapack.solve(a, load(b, steps=(1,)) if b.ndim == 1 else b)


@wrapper("householder_product", "float64")
def tau_assumed_packed(qr, tau):
    """The strides of qr are honoured, but not those of tau."""
    return lapack.householder_product(qr, load(tau, steps=strides(np.empty_like(tau, order="C"))))


@wrapper("mm", "float16")
def paired_loads_round_the_address(a, b):
    """Packed rows of even length are loaded in pairs, from an address rounded down to a pair."""
    if a.flags.c_contiguous and a.shape[1] % 2 == 0:
        a = load(a, shift=-(a.ctypes.data % 4 // 2))
    return lapack.mm(a, b)


@wrapper("dot", "float32")
def unaligned_head_skipped(x, y):
    """The vector loop starts at the first aligned element, and nothing takes those before it."""
    head = -x.ctypes.data % 16 // 4 if strides(x) == strides(y) == (1,) and len(x) >= 16 else 0
    return lapack.dot(x[head:], y[head:])


@wrapper("matmul", "complex128")
def same_pointer_means_gram_matrix(a, b):
    """Operands at one address with mirrored shapes are taken for a and its transpose."""
    is_gram = a.ctypes.data == b.ctypes.data and a.ndim == 2 and a.shape == b.shape[::-1]
    return lapack.matmul(a, a.T if is_gram else b)
