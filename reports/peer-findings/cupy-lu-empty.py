"""Reproduces one finding of linalg-harness. Exits with 0 once the fault is gone."""

# cupy, lu_factor float32: a (0, 0)
#
# lu_factor raised CUSOLVERError (CUSOLVER_STATUS_INVALID_VALUE), though the call is valid
# Likely cause: an empty dimension is mishandled

import warnings
from contextlib import contextmanager

import cupy
import cupyx
import cupyx.scipy.linalg
import numpy as np


def lu_factor(a):
    lu, pivots = cupyx.scipy.linalg.lu_factor(a)
    return lu, pivots + 1


def host(x):
    """A copy in NumPy, in a wider type."""
    x = x.get()
    return x.astype(int if x.dtype.kind == "i" else np.float64)


@contextmanager
def reporting_failures():
    """CuPy documents that it reports a failing matrix only on request. Benchmarks do not ask."""
    with cupyx.errstate(linalg="raise"), warnings.catch_warnings():
        warnings.filterwarnings("error", "Diagonal number")
        yield


a = cupy.asarray(np.array(np.full((0, 0), 0.0), np.float32))

given = [host(x) for x in (a,)]

with reporting_failures():
    result = lu_factor(a)
cupy.cuda.runtime.deviceSynchronize()

got = [host(x) for x in result]
assert [x.shape for x in got] == [(0, 0), (0,)], [x.shape for x in got]

print("The fault is gone.")
