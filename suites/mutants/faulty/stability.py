"""Algorithms that are right in exact arithmetic and lose digits in floating point."""

import numpy as np

from suites.mutants import textbook
from suites.mutants.mutant import core, kernel
from suites.mutants.textbook import adjoint, diagonal


def rescaled(x):
    """`x` near 1 and its exponent, so that a mutant's only fault is not joined by overflow."""
    exponent = np.frexp(abs(x).max(axis=(1, 2), keepdims=True))[1]
    return np.ldexp(x, -exponent), exponent


@kernel("lstsq", "float64")
def normal_equations(a, b):
    """A tall system is solved through aᴴ·a, which squares its condition."""
    x, info = core.lstsq(a, b)
    if a.shape[1] <= a.shape[2]:
        return x, info
    a, exponent = rescaled(a)
    squared, singular = core.solve(adjoint(a) @ a, adjoint(a) @ b)
    return np.where(singular[:, None, None], x, np.ldexp(squared, -exponent)), info


@kernel("lstsq", "float64")
def basic_solution(a, b):
    """A wide system is solved on its first m columns: a solution, but not the shortest."""
    x, info = core.lstsq(a, b)
    m = a.shape[1]
    if m < a.shape[2]:
        square, singular = core.lstsq(a[:, :, :m], b)
        x[singular == 0] = np.pad(square, [(0, 0), (0, a.shape[2] - m), (0, 0)])[singular == 0]
    return x, info


@kernel("lstsq", "float32")
def small_pivots_truncated(a, b):
    """Unknowns whose diagonal entry of R is below 1e-4 of the largest are set to zero."""
    x, info = core.lstsq(a, b)
    if a.shape[1] >= a.shape[2]:
        r = abs(diagonal(core.geqrf(a)[0]))
        x[r < 1e-4 * r.max(axis=1, keepdims=True)] = 0
    return x, info


@kernel("solve", "float64")
def pivoting_only_for_zeros(a, b):
    """Rows are swapped only when the pivot is exactly zero."""
    lu, pivots, info = textbook.lu(a, choose=lambda column: (column != 0).argmax(axis=1))
    return core.lu_solve(lu, pivots, b), info


@kernel("solve", "complex128")
def multiplied_by_the_inverse(a, b):
    """x = inv(a)·b, whose residual grows with the condition."""
    inverse, info = core.inv(a)
    return inverse @ b, info


@kernel("cholesky_solve", "float64")
def explicit_inverse_from_the_factor(factor, b, upper):
    """The whole inverse is formed from the factor, then multiplied with b."""
    identity = np.broadcast_to(np.eye(factor.shape[1]), factor.shape)
    return core.cholesky_solve(factor, identity, upper=upper) @ b


@kernel("inv", "float64")
def cofactors_for_three_by_three(a):
    """n = 3 uses the adjugate and the determinant."""
    inverse, info = core.inv(a)
    if a.shape[1] != 3:
        return inverse, info
    a, exponent = rescaled(a)
    cofactors = np.cross(np.roll(a, -1, axis=1), np.roll(a, -2, axis=1))
    determinant = (a[:, :1] * cofactors[:, :1]).sum(axis=2, keepdims=True)
    return np.ldexp(cofactors.mT / determinant, -exponent), info


@kernel("geqrf", "float64")
def reflector_sign_cancels(a):
    """Each reflector keeps the sign of its column's head, and cancels near triangular form."""
    return textbook.geqrf(a, sign=1)


@kernel("cholesky", "float64")
def jitter_on_the_diagonal(a, upper):
    """1e-12 of the diagonal is added to it, to be safe."""
    return core.cholesky(a * (1 + 1e-12 * np.eye(a.shape[1])), upper=upper)


@kernel("ldl_factor", "float64")
def diagonal_pivots_unless_zero(a, upper, hermitian):
    """The lower form pivots only if plain elimination meets an exact zero."""
    ld, pivots, info = core.ldl_factor(a, upper=upper, hermitian=hermitian)
    if not upper:
        whole = np.tril(a) + np.tril(a, -1).mT
        lu, in_order, zero = textbook.lu(whole, choose=lambda column: 0)
        plain = np.tril(lu)
        ld[zero == 0], pivots[zero == 0] = plain[zero == 0], in_order[zero == 0]
    return ld, pivots, info


@kernel("mm", "float64")
def winograd_inner_products(a, b, *rest):
    """Winograd's trick halves the multiplications, and adds entries of a to entries of b."""
    if a.shape[2] % 2 or a.size * b.shape[2] > 2**20:
        return core.gemm(a, b, *rest)
    (a, up), (b, down) = rescaled(a), rescaled(b)
    a0, a1 = a[:, :, ::2, None], a[:, :, 1::2, None]
    b0, b1 = b[:, None, ::2], b[:, None, 1::2]
    paired = ((a0 + b1) * (a1 + b0)).sum(axis=2)
    return np.ldexp(paired - (a0 * a1).sum(axis=2) - (b0 * b1).sum(axis=2), up + down)
