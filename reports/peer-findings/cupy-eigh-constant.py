"""Reproduces one finding of linalg-harness. Exits with 0 once the fault is gone."""

# cupy, eigh float32: a (9, 9); family:constant
#
# eigh is wrong: the loss of orthogonality in v is 0.000935, 36.4 times its limit of 2.57e-05
# Likely cause: a matrix without full rank is mishandled

import cupy
import numpy as np


def eigh(a, *, upper=False):
    return cupy.linalg.eigh(a, UPLO="U" if upper else "L")


def host(x):
    """A copy in NumPy, in a wider type."""
    x = x.get()
    return x.astype(int if x.dtype.kind == "i" else np.float64)


def from_lower(a, hermitian):
    """The whole matrix, from its lower triangle."""
    below, diagonal = np.tril(a, -1), np.diag(np.diag(a))
    return below + (below.conj().T + diagonal.real if hermitian else below.T + diagonal)


def relative(error, size):
    """The largest error / size, where 0 / 0 is 0."""
    return np.max(np.where(error == 0, 0, error / size), initial=0)


def lengths(x):
    return np.sqrt((abs(x) ** 2).sum(0))


def skew(q):
    """How far the columns are from orthonormal."""
    return lengths(q.conj().T @ q - np.eye(q.shape[1])).max()


def eigh_error(a, w, v, upper=False):
    assert (np.diff(w.real) >= 0).all(), "the eigenvalues are not in ascending order"
    a = from_lower(a.T, True).T if upper else from_lower(a, True)
    return max(relative(lengths(a @ v - v * w), abs(w).max()), skew(v))


a = cupy.asarray(np.array(np.full((9, 9), -1.5060099), np.float32))

given = [host(x) for x in (a,)]

result = eigh(a)
cupy.cuda.runtime.deviceSynchronize()

got = [host(x) for x in result]
assert [x.shape for x in got] == [(9,), (9, 9)], [x.shape for x in got]
np.seterr(all="ignore")
error = eigh_error(*given, *got)
assert error <= 1.28e-05, f"the error is {error:.3g}, and its limit 1.28e-05"

print("The fault is gone.")
