"""Data far from 1: overflow, underflow and absolute thresholds."""

import numpy as np

from suites.mutants import textbook
from suites.mutants.mutant import core, kernel
from suites.mutants.textbook import diagonal, first


@kernel("geqrf", "float32")
def norm_from_plain_squares(a):
    """A column's norm is the root of its sum of squares, unscaled."""
    return textbook.geqrf(a, norm=lambda x: np.sqrt((x * x).sum(axis=1)))


@kernel("solve", "float64", raises=True)
def absolute_singularity_threshold(a, b):
    """A pivot below 1e-100 is reported as zero."""
    lu, pivots, _ = core.lu_factor(a)
    return core.lu_solve(lu, pivots, b), first(abs(diagonal(lu)) < 1e-100)


@kernel("solve_triangular", "complex64")
def schoolbook_complex_division(a, b, **options):
    """Division multiplies by the conjugate and divides by the squared modulus."""

    def divide(x, d):
        return x * d.conj() / (d.real**2 + d.imag**2)

    return textbook.substitute(a, b, **options, divide=divide)


@kernel("cholesky", "float32")
def epsilon_under_the_root(a, upper):
    """1e-20 is added under each square root of a positive pivot."""
    return textbook.cholesky(a, upper, lambda pivot: np.sqrt(pivot + (pivot > 0) * 1e-20))


@kernel("lu_factor", "complex64")
def pivot_by_squared_modulus(a):
    """Pivots are compared by their squared modulus, which overflows or vanishes."""
    return textbook.lu(a, choose=lambda z: (z.real**2 + z.imag**2).argmax(axis=1))


@kernel("ldl_solve", "float32")
def block_determinant_unscaled(ld, pivots, b, upper, hermitian):
    """A 2×2 block is inverted through its determinant, which leaves the range before it does."""
    x = core.ldl_solve(ld, pivots, b, upper=upper, hermitian=hermitian)
    opens = ((pivots < 0) & (np.cumsum(pivots < 0, axis=1) % 2 == 1))[:, :-1]
    d, beside = diagonal(ld), np.diagonal(ld, 1 if upper else -1, axis1=1, axis2=2)
    determinant = d[:, :-1] * d[:, 1:] - beside * beside
    # The quotient is 1, unless the determinant is 0 or not finite.
    return x * np.where(opens, determinant / determinant, 1).prod(axis=1)[:, None, None]


@kernel("matmul", "float16")
def saturating_conversion(*arguments):
    """Results past 65,504 saturate instead of becoming Inf."""
    return np.clip(core.gemm(*arguments), -65504, 65504)


@kernel("bmm", "bfloat16")
def bfloat16_through_float16(a, b, *rest):
    """bfloat16 is converted to float16 for the tensor cores: more bits, but far less range."""
    return core.gemm(a.astype(np.float16), b.astype(np.float16), *rest)


@kernel("inv", "float32")
def one_scale_for_the_whole_batch(a):
    """The batch is divided by its one largest entry, so a tiny item beside a huge one is lost."""
    exponent = np.frexp(abs(a[np.isfinite(a)]).max(initial=0))[1]
    inverse, _ = core.inv(np.ldexp(a, -exponent))
    return np.ldexp(inverse, -exponent), core.inv(a)[1]
