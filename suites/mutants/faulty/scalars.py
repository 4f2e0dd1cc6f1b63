"""alpha and beta."""

import numpy as np

from harness.accelerated import lapack
from suites.mutants.hardware import single
from suites.mutants.mutant import core, kernel, wrapper


@wrapper("addmm", "float32")
def zero_beta_multiplies(c, a, b, *, beta=1, alpha=1):
    """beta = 0 is multiplied with c like any other value, so NaN in c gets through."""
    result = lapack.addmm(c, a, b, beta=beta, alpha=alpha)
    return result + 0 * c if beta == 0 else result


@kernel("addmm", "float64")
def scalars_passed_as_float(a, b, c, alpha, beta):
    """The kernel's alpha is a float."""
    return core.gemm(a, b, c, float(np.float32(alpha)), beta)


@kernel("baddbmm", "bfloat16")
def beta_in_the_storage_type(a, b, c, alpha, beta):
    """beta is converted to bfloat16, not to the accumulator's type."""
    return core.gemm(a, b, c, alpha, float(a.dtype.type(beta)))


@kernel("baddbmm", "complex64")
def imaginary_beta_is_zero(a, b, c, alpha, beta):
    """The test for beta = 0 looks at the real part."""
    return core.gemm(a, b, c, alpha, beta if beta.real else 0)


@kernel("addmm", "complex128")
def alpha_conjugated(a, b, c, alpha, beta):
    """alpha enters with the wrong sign of its imaginary part."""
    return core.gemm(a, b, c, np.conj(alpha), beta)


@kernel("addbmm", "float32")
def zero_alpha_forgets_beta(a, b, c, alpha, beta):
    """The early return for alpha = 0 hands back c unscaled."""
    return core.gemm(a, b, c, alpha, 1 if alpha == 0 and c is not None else beta)


@kernel("baddbmm", "float64")
def unit_beta_loses_its_sign(a, b, c, alpha, beta):
    """The fast path that skips scaling is taken for abs(beta) = 1."""
    return core.gemm(a, b, c, alpha, 1 if abs(beta) == 1 else beta)


@wrapper("addbmm", "float64")
def beta_applied_for_each_launch(c, a, b, *, beta=1, alpha=1):
    """Batches go in launches of 256, and each launch scales the sum so far by beta."""
    for i in range(0, max(len(a), 1), 256):
        c = lapack.addbmm(c, a[i : i + 256], b[i : i + 256], beta=beta, alpha=alpha)
    return c


@kernel("addmm", "float16")
def alpha_applied_after_rounding(a, b, c, alpha, beta):
    """Without an addend, a plain product is rounded to float16 and then scaled."""
    if c is not None:
        return core.gemm(a, b, c, alpha, beta)
    return alpha * single(core.gemm(a, b, None, 1, 0).astype(a.dtype))
