"""Reproduces one finding of linalg-harness. Exits with 0 once the fault is gone."""

# cupy, eigvalsh complex128: a (63, 63); family:clustered
#
# eigvalsh is wrong: the eigenvalues must be in ascending order; entry [50] is 1.6137313237422948

from pathlib import Path

import cupy
import numpy as np


def eigvalsh(a, *, upper=False):
    return cupy.linalg.eigvalsh(a, UPLO="U" if upper else "L")


def stored(name):
    return np.load(Path(__file__).with_name("cupy-eigvalsh-order-arrays.npz"))[name]


def host(x):
    """A copy in NumPy, in a wider type."""
    x = x.get()
    return x.astype(int if x.dtype.kind == "i" else np.clongdouble)


def relative(error, size):
    """The largest error / size, where 0 / 0 is 0."""
    return np.max(np.where(error == 0, 0, error / size), initial=0)


def eigvalsh_error(a, w, upper=False):
    assert (np.diff(w.real) >= 0).all(), "the eigenvalues are not in ascending order"
    exact = np.linalg.eigvalsh(a.astype(complex), "U" if upper else "L")
    return relative(abs(w - exact), abs(exact).max())


a = cupy.asarray(np.array(stored("a"), np.complex128))

given = [host(x) for x in (a,)]

result = eigvalsh(a)
cupy.cuda.runtime.deviceSynchronize()

got = [host(x) for x in [result]]
assert [x.shape for x in got] == [(63,)], [x.shape for x in got]
np.seterr(all="ignore")
error = eigvalsh_error(*given, *got)
assert error <= 2.52e-13, f"the error is {error:.3g}, and its limit 2.52e-13"

print("The fault is gone.")
