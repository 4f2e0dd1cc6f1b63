"""Races and faulty hardware: a few wrong entries among many right ones."""

import itertools

import numpy as np

from suites.mutants.mutant import core, kernel

_calls = itertools.count(1)


@kernel("bmm", "float32")
def one_item_in_a_thousand(a, b, *rest):
    """Every thousandth item loses the last term of one entry to a missing barrier."""
    result = core.gemm(a, b, *rest)
    result[999::1000, -1, -1] -= a[999::1000, -1, -1] * b[999::1000, -1, -1]
    return result


@kernel("solve", "float32")
def stale_shared_memory(a, b):
    """Item 4,096, the first of a second wave of blocks, solves for item 0's right-hand side."""
    b = np.array(b)
    b[4096:4097] = b[:1]
    return core.solve(a, b)


@kernel("mm", "float64")
def flipped_bit(*arguments):
    """One mantissa bit in the middle flips in one result entry in 50,000."""
    result = core.gemm(*arguments)
    result.reshape(-1).view(np.uint64)[49_999::50_000] ^= 1 << 26
    return result


@kernel("dot", "float32")
def lost_atomic_update(x, y):
    """Among more than 64 blocks of 256 terms, one block's sum is lost."""
    lost = slice(64 * 256, 65 * 256)
    return core.dot(np.delete(x, lost), np.delete(y, lost))


@kernel("cholesky", "float32")
def ragged_last_group(a, upper):
    """Past 512 items, the last of an odd count is not factored."""
    factor, info = core.cholesky(a, upper=upper)
    if len(a) > 512 and len(a) % 2:
        factor[-1] = np.triu(a[-1]) if upper else np.tril(a[-1])
    return factor, info


@kernel("geqrf", "complex64")
def intermittent_race(a):
    """One call in fifty returns before the last tau is written."""
    qr, tau = core.geqrf(a)
    if next(_calls) % 50 == 0:
        tau[-1, -1] = 0
    return qr, tau


@kernel("ldl_solve", "complex64")
def data_dependent_glitch(ld, pivots, b, **options):
    """In about one item in 2,048, chosen by its bits, one entry is off by a thousandth."""
    x = core.ldl_solve(ld, pivots, b, **options)
    x[x[:, 0, 0].real.view(np.uint32) % 2048 == 1234, 0, 0] *= 1.001
    return x
