"""A transpose where an adjoint belongs, or the reverse."""

import numpy as np

from suites.mutants.mutant import core, kernel


@kernel("vdot", "complex64")
def strided_path_does_not_conjugate(x, y):
    """The fallback for strided vectors was copied from dot."""
    return core.vdot(x, y) if x.flags.c_contiguous else core.dot(x, y)


@kernel("matmul", "complex64")
def row_times_column_calls_dotc(a, b, *rest):
    """A single row times a single column goes to dotc."""
    return core.gemm(a.conj() if a.shape[1] == b.shape[2] == 1 else a, b, *rest)


@kernel("mm", "complex128")
def transposed_operand_conjugated(a, b, *rest):
    """A column-major b is passed with the flag C, not T."""
    return core.gemm(a, b.conj() if b.strides[1] < b.strides[2] else b, *rest)


@kernel("cholesky_solve", "complex128")
def upper_factor_only_transposed(factor, b, upper):
    """An upper factor is turned into a lower one by a plain transpose."""
    return core.cholesky_solve(factor.mT if upper else factor, b, upper=False)


@kernel("lstsq", "complex64")
def wide_solution_from_the_transpose(a, b):
    """The minimum-norm path factors aᵀ, so its x solves the conjugate system."""
    return core.lstsq(a.conj() if a.shape[1] < a.shape[2] else a, b)


@kernel("geqrf", "complex128")
def last_tau_not_conjugated(a):
    """The last reflector of a square or wide matrix, which has length 1, gets conj(tau)."""
    qr, tau = core.geqrf(a)
    if a.shape[1] <= a.shape[2]:
        tau[:, -1] = tau[:, -1].conj()
    return qr, tau


@kernel("ldl_solve", "complex128")
def hermitian_flag_lost_for_upper(ld, pivots, b, upper, hermitian):
    """The dispatch on the two flags sends upper Hermitian factors to sytrs."""
    return core.ldl_solve(ld, pivots, b, upper=upper, hermitian=hermitian and not upper)


@kernel("solve_triangular", "complex64")
def diagonal_assumed_real(a, b, **options):
    """Written for Cholesky factors, it divides by the real part of the diagonal."""
    return core.solve_triangular(np.where(np.eye(a.shape[1]), a.real, a), b, **options)
