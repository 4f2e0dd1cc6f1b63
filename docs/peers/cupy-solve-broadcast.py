"""Reproduces one finding of linalg-harness. Exits with 0 once the fault is gone."""

# cupy, solve complex128: a (1, 1, 1), b (2, 1, 1)
#
# solve raised ValueError (a must have (..., M, M) shape and b must have (..., M, K) for
# multidimensional b), though the call is valid

import warnings
from contextlib import contextmanager

import cupy
import cupyx
import cupyx.scipy.linalg
import numpy as np


def solve(a, b):
    return cupy.linalg.solve(a, b)


def host(x):
    """A copy in NumPy, in a wider type."""
    x = x.get()
    return x.astype(int if x.dtype.kind == "i" else np.clongdouble)


@contextmanager
def reporting_failures():
    """CuPy documents that it reports a failing matrix only on request. Benchmarks do not ask."""
    with cupyx.errstate(linalg="raise"), warnings.catch_warnings():
        warnings.filterwarnings("error", "Diagonal number")
        yield


def relative(error, size):
    """The largest error / size, where 0 / 0 is 0."""
    return np.max(np.where(error == 0, 0, error / size), initial=0)


def backward_error(a, x, b):
    """The residual of the worst column, beside the size of its terms."""
    return relative(abs(a @ x - b).max(0), (abs(a) @ abs(x) + abs(b)).max(0))


def solve_error(a, b, x):
    return backward_error(a, x, b)


a = cupy.asarray(
    np.array(
        [
            [
                [complex(-1.691561265290669, -0.5395868787751494)],
            ],
        ],
        np.complex128,
    )
)
b = cupy.asarray(
    np.array(
        [
            [
                [complex(0.32460563417861166, 0.3688899936477861)],
            ],
            [
                [complex(-0.07750213514127735, -0.20215648269592312)],
            ],
        ],
        np.complex128,
    )
)

given = [host(x) for x in (a, b)]

with reporting_failures():
    result = solve(a, b)
cupy.cuda.runtime.deviceSynchronize()

got = [host(x) for x in [result]]
assert [x.shape for x in got] == [(2, 1, 1)], [x.shape for x in got]
np.seterr(all="ignore")
ranked = zip(given + got, [2, 2, 2], strict=True)
stacks = [np.broadcast_to(x, (2, *x.shape[-rank:])) for x, rank in ranked]
for item in np.ndindex(2):
    error = solve_error(*(x[item] for x in stacks))
    assert error <= 2e-15, f"in item {item} the error is {error:.3g}, and its limit 2e-15"

print("The fault is gone.")
