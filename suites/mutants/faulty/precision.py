"""Fewer bits than the type promises."""

import numpy as np
from ml_dtypes import bfloat16

from suites.mutants import textbook
from suites.mutants.hardware import keep_bits, single, tf32
from suites.mutants.mutant import core, kernel
from suites.mutants.textbook import finish


def summed_in_pieces(a, b, piece):
    """a·b with exact pieces of the inner dimension, and a running sum of the operands' type."""
    total = np.zeros((*a.shape[:2], b.shape[2]), a.dtype)
    for k in range(0, a.shape[2], piece):
        part = single(a[:, :, k : k + piece]) @ single(b[:, k : k + piece])
        total = (single(total) + part).astype(a.dtype)
    return total


@kernel("mm", "float32")
def tf32_everywhere(a, b, *rest):
    """Inputs are rounded to TF32."""
    return core.gemm(tf32(a), tf32(b), *rest)


@kernel("matmul", "float32")
def tf32_for_long_products(a, b, *rest):
    """A tensor-core kernel, and so TF32, is chosen from k = 2,048."""
    return core.gemm(tf32(a), tf32(b), *rest) if a.shape[2] >= 2048 else core.gemm(a, b, *rest)


@kernel("bmm", "float32")
def tf32_for_whole_tiles(a, b, *rest):
    """TF32 is used when all three sizes are multiples of 128."""
    whole = all(size % 128 == 0 for size in (*a.shape[1:], b.shape[2]))
    return core.gemm(tf32(a), tf32(b), *rest) if whole else core.gemm(a, b, *rest)


@kernel("mm", "float32")
def split_tf32_drops_low_bits(a, b, *rest):
    """Two TF32 halves of b stand for a float32, but hold only 21 bits."""
    return core.gemm(a, keep_bits(b, 21, np.trunc), *rest)


@kernel("mm", "float16")
def half_sum_between_tiles(a, b, *_):
    """The running sum is stored as float16 after every 256 terms."""
    return summed_in_pieces(a, b, 256)


@kernel("bmm", "bfloat16")
def split_k_in_bfloat16(a, b, *rest):
    """Past k = 1,024 the product is split in four, and the parts are added in bfloat16."""
    k = a.shape[2]
    return summed_in_pieces(a, b, -(-k // 4)) if k > 1024 else core.gemm(a, b, *rest)


@kernel("mm", "bfloat16")
def truncated_output(*arguments):
    """The result is cut to bfloat16 by dropping the low half of its bits."""
    return keep_bits(core.gemm(*arguments), 8, np.trunc)


@kernel("addmm", "bfloat16")
def rounded_before_the_addend(a, b, c, alpha, beta):
    """The product is stored as bfloat16, and a second kernel adds c."""
    return finish(single(core.gemm(a, b, None, alpha, 0).astype(bfloat16)), c, 1, beta)


@kernel("mm", "float16")
def subnormals_flushed(a, b, *rest):
    """Subnormal float16 inputs, those below 6e-5, are read as zero."""
    a, b = (np.where(abs(x) < np.finfo(np.float16).tiny, 0, x) for x in (a, b))
    return core.gemm(a, b, *rest)


@kernel("dot", "float64")
def block_sums_in_float32(x, y):
    """The buffer for the sums of blocks of 4,096 terms is declared as float."""
    if len(x) <= 4096:
        return core.dot(x, y)
    return single(np.add.reduceat(x * y, np.arange(0, len(x), 4096))).sum(dtype=float)


@kernel("matmul", "float64")
def fixed_point_emulation(a, b, *rest):
    """Each row of a shares one exponent and 56 bits, so its small entries lose theirs."""
    exponent = np.frexp(abs(a).max(axis=2, keepdims=True))[1]
    return core.gemm(np.ldexp(np.rint(np.ldexp(a, 56 - exponent)), exponent - 56), b, *rest)


@kernel("solve", "float64")
def reciprocal_short_of_a_newton_step(a, b):
    """Pivots are inverted to 44 bits."""
    lu, pivots, info = textbook.lu(a, divide=lambda x, pivot: x * keep_bits(1 / pivot, 44))
    return core.lu_solve(lu, pivots, b), info


@kernel("cholesky", "float64")
def single_precision_root(a, upper):
    """The square root comes from a float32 estimate and one Newton step: about 46 bits."""

    def root(pivot):
        estimate = keep_bits(1 / np.sqrt(pivot), 22)
        return pivot * estimate * (1.5 - 0.5 * pivot * estimate * estimate)

    return textbook.cholesky(a, upper, root)


@kernel("lu_factor", "float32")
def tf32_trailing_update(a):
    """The blocked path, past n = 64, updates the trailing matrix in TF32."""
    if a.shape[1] <= 64:
        return core.lu_factor(a)
    return textbook.lu(a, multiply=lambda column, row: tf32(column) * tf32(row))


@kernel("householder_product", "float64")
def tau_read_as_float(qr, tau):
    """tau passes through a variable of 24 bits."""
    return core.householder_product(qr, keep_bits(tau, 24))


@kernel("solve_triangular", "float32")
def approximate_division(a, b, **options):
    """Division goes through a reciprocal of 19 bits."""
    return textbook.substitute(a, b, **options, divide=lambda x, d: x * keep_bits(1 / d, 19))
