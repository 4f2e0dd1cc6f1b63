"""Reproduces one finding of linalg-harness. Exits with 0 once the fault is gone."""

# torch:cuda, lstsq float32: a (1, 1, 1), b (129, 1, 1)
#
# lstsq is wrong in batch item [0]: the backward error is 0.707, 2.96e+05 times its limit of
# 2.39e-06; entry [0, 0, 0] is -0.0, expected 0.5199703437084244
# Likely cause: an operand is not broadcast

from pathlib import Path

import numpy as np
import torch


def with_rank(array, ndim):
    """A view of `array` with leading axes of size 1, which broadcasting would add anyway."""
    return array if array.ndim >= ndim else array[(None,) * (ndim - array.ndim)]


def lstsq(a, b):
    return torch.linalg.lstsq(with_rank(a, b.ndim), with_rank(b, a.ndim), driver="gels").solution


def stored(name):
    return np.load(Path(__file__).with_name("torch-cuda-lstsq-broadcast-arrays.npz"))[name]


def host(x):
    """A copy in NumPy, in a wider type."""
    x = np.array(x.tolist()).reshape(x.shape)
    return x.astype(int if x.dtype.kind == "i" else np.float64)


def lengths(x):
    return np.sqrt((abs(x) ** 2).sum(0))


def relative(error, size):
    """The largest error / size, where 0 / 0 is 0."""
    return np.max(np.where(error == 0, 0, error / size), initial=0)


def lstsq_error(a, b, x):
    """Karlson and Waldén's backward error, or the part of x that a least norm forbids."""
    if not a.size:
        return abs(x).max()
    a, b = a / abs(a).max(), b / abs(a).max()
    _, sigma, vh = np.linalg.svd(a.astype(complex), full_matrices=False)
    r, size = b - a @ x, np.hypot(lengths(x), lengths(b) / sigma[0])
    weights = np.hypot(np.outer(sigma, size), lengths(r))
    backward = relative(lengths(vh @ (a.conj().T @ r) / np.where(weights, weights, 1)), sigma[0])
    outside = lengths(x - vh.conj().T @ (vh @ x)) if len(a) < len(x) else 0
    return max(backward, relative(outside * sigma[-1] / sigma[0], lengths(x)))


a = torch.tensor([[[-1.0169028]]], dtype=torch.float32, device="cuda")
b = torch.tensor(stored("b"), dtype=torch.float32, device="cuda")

given = [host(x) for x in (a, b)]

result = lstsq(a, b)
torch.cuda.synchronize()

got = [host(x) for x in [result]]
assert [x.shape for x in got] == [(129, 1, 1)], [x.shape for x in got]
np.seterr(all="ignore")
ranked = zip(given + got, [2, 2, 2], strict=True)
stacks = [np.broadcast_to(x, (129, *x.shape[x.ndim - r :])) for x, r in ranked]
for item in np.ndindex(129):
    error = lstsq_error(*(x[item] for x in stacks))
    assert error <= 5.36e-07, f"in item {item} the error is {error:.3g}, and its limit 5.36e-07"

print("The fault is gone.")
