"""Which items of the operands meet."""

import math

import numpy as np

from harness.accelerated import lapack
from suites.mutants.mutant import wrapper


def cycled(x, batch, dimensions=2):
    """Broadcasting by `index % count`, which is right only for missing leading dimensions."""
    core = x.shape[x.ndim - dimensions :]
    return np.resize(x, (math.prod(batch), *core)).reshape(*batch, *core)


@wrapper("matmul", "float32")
def batch_index_modulo_count(a, b):
    """A smaller batch is indexed modulo its count, which is wrong for (3, 1) against (3, 4)."""
    if a.ndim > 2 and b.ndim > 2:
        a = cycled(a, np.broadcast_shapes(a.shape[:-2], b.shape[:-2]))
    return lapack.matmul(a, b)


@wrapper("addmm", "float32")
def bias_along_the_wrong_axis(c, a, b, *, beta=1, alpha=1):
    """A 1-D c is matched with the rows first, which goes wrong when m = n."""
    return lapack.addmm(c[:, None] if c.shape == a.shape[:1] else c, a, b, beta=beta, alpha=alpha)


@wrapper("baddbmm", "float16")
def one_bias_for_all_batches(c, a, b, *, beta=1, alpha=1):
    """A c of shape (B, 1, n) takes the bias path, which has no batch stride."""
    is_bias = c.ndim == 3 and c.shape[1] == 1 < a.shape[1]
    return lapack.baddbmm(c[:1] if is_bias else c, a, b, beta=beta, alpha=alpha)


@wrapper("solve", "float64")
def matrix_taken_for_vectors(a, b):
    """A b of shape (n, n) beside n matrices is taken for n vectors, as NumPy 1 did."""
    if b.ndim > 1 and b.shape == a.shape[:-1]:
        return lapack.solve(a, b[..., None])[..., 0]
    return lapack.solve(a, b)


@wrapper("lu_solve", "float32")
def pivots_not_broadcast(lu, pivots, b):
    """The factors are broadcast against b, but the pivots are only repeated."""
    batch = np.broadcast_shapes(lu.shape[:-2], pivots.shape[:-1], b.shape[:-2])
    return lapack.lu_solve(lu, cycled(pivots, batch, 1), b)


@wrapper("cholesky_solve", "float64")
def batch_of_one_squeezed(factor, b, *, upper=False):
    """A factor of shape (1, n, n) takes the unbatched path, and the result loses that axis."""
    is_single = factor.shape[:-2] == (1,)
    return lapack.cholesky_solve(factor[0] if is_single else factor, b, upper=upper)


@wrapper("lstsq", "float32")
def shared_matrix_overwritten(a, b):
    """One a serves a whole batch of b, though the first solve leaves its QR factors there."""
    x = lapack.lstsq(a, b)
    if math.prod(a.shape[:-2]) == 1 and x.ndim == b.ndim == 3 and len(b) > 1:
        x[1:] = lapack.lstsq(lapack.geqrf(a)[0], b[1:], check=False)
    return x
