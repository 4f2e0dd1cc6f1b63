"""Reproduces one finding of linalg-harness. Exits with 0 once the fault is gone."""

# torch:cuda, eigh float32: a (7, 13, 13); family:clustered
#
# eigh is wrong in batch item [3]: the eigenvalues must be in ascending order; entry [3, 3] is
# -1.080735445022583

from pathlib import Path

import numpy as np
import torch


def eigh(a, *, upper=False):
    return torch.linalg.eigh(a, UPLO="U" if upper else "L")


def stored(name):
    return np.load(Path(__file__).with_name("torch-cuda-eigh-order-arrays.npz"))[name]


def host(x):
    """A copy in NumPy, in a wider type."""
    x = np.array(x.tolist()).reshape(x.shape)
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


a = torch.tensor(stored("a"), dtype=torch.float32, device="cuda")

given = [host(x) for x in (a,)]

result = eigh(a)
torch.cuda.synchronize()

got = [host(x) for x in result]
assert [x.shape for x in got] == [(7, 13), (7, 13, 13)], [x.shape for x in got]
np.seterr(all="ignore")
ranked = zip(given + got, [2, 1, 2], strict=True)
stacks = [np.broadcast_to(x, (7, *x.shape[x.ndim - r :])) for x, r in ranked]
for item in np.ndindex(7):
    error = eigh_error(*(x[item] for x in stacks))
    assert error <= 1.82e-05, f"in item {item} the error is {error:.3g}, and its limit 1.82e-05"

print("The fault is gone.")
