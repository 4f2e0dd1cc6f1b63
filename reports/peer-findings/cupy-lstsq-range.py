"""Reproduces one finding of linalg-harness. Exits with 0 once the fault is gone."""

# cupy, lstsq float32: a (8, 8), b (8, 2); scaled:tiny
#
# lstsq is wrong: the backward error is 1.17e-05, 2.6 times its limit of 4.5e-06; entry [0, 1] is
# -0.9077283143997192, expected -0.9076964907864555
# Likely cause: an intermediate value underflows or overflows, or meets an absolute threshold

import cupy
import numpy as np


def lstsq(a, b):
    x, *_ = cupy.linalg.lstsq(a, b)
    return x


def host(x):
    """A copy in NumPy, in a wider type."""
    x = x.get()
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


a = cupy.asarray(
    np.array(
        [
            [
                1.1748637e-31,
                -1.6485122e-32,
                -1.552379e-32,
                1.7100034e-32,
                1.2665398e-32,
                1.761636e-33,
                1.6322346e-32,
                1.7136443e-32,
            ],
            [
                -3.7214744e-33,
                -6.29001e-33,
                -1.6096231e-31,
                -1.6712459e-32,
                2.365139e-33,
                9.7445896e-33,
                3.5981177e-33,
                2.5246393e-33,
            ],
            [
                8.371589e-34,
                -1.01264805e-32,
                -2.3966594e-33,
                -1.182125e-31,
                -7.1982616e-33,
                3.4813752e-35,
                -1.7389183e-32,
                1.613653e-33,
            ],
            [
                1.7405545e-32,
                1.3989882e-31,
                1.6847276e-32,
                1.5998108e-32,
                -9.565385e-34,
                2.5971455e-33,
                -1.4835582e-32,
                -1.5063033e-32,
            ],
            [
                -1.0740093e-32,
                -1.0428103e-32,
                -1.0244241e-32,
                5.9836156e-33,
                -1.4765385e-32,
                3.4734742e-35,
                -1.6079718e-32,
                1.728207e-31,
            ],
            [
                1.6881875e-32,
                -4.488604e-33,
                1.4150835e-32,
                -6.7601895e-34,
                1.4446325e-32,
                1.6655788e-31,
                3.929733e-33,
                9.163042e-34,
            ],
            [
                -1.3275772e-32,
                -1.386573e-32,
                1.5948296e-33,
                -5.9741687e-33,
                -1.9174499e-31,
                3.9796332e-33,
                -1.6883902e-32,
                -1.4515871e-32,
            ],
            [
                -1.4339507e-32,
                -7.477667e-33,
                -1.117161e-32,
                -2.2305946e-33,
                -1.3364023e-32,
                -2.4465213e-33,
                1.8280158e-31,
                -5.154836e-33,
            ],
        ],
        np.float32,
    )
)
b = cupy.asarray(
    np.array(
        [
            [-3.015559e-32, -7.9512765e-32],
            [-7.660901e-32, 9.3165644e-32],
            [1.6072127e-32, -8.363379e-32],
            [5.6229755e-32, -7.1440546e-32],
            [-3.1903528e-32, -4.9777954e-32],
            [-6.7584525e-32, 5.563777e-34],
            [5.2445245e-32, -5.219591e-32],
            [-8.650591e-32, 1.5803835e-32],
        ],
        np.float32,
    )
)

given = [host(x) for x in (a, b)]

result = lstsq(a, b)
cupy.cuda.runtime.deviceSynchronize()

got = [host(x) for x in [result]]
assert [x.shape for x in got] == [(8, 2)], [x.shape for x in got]
np.seterr(all="ignore")
error = lstsq_error(*given, *got)
assert error <= 9.54e-07, f"the error is {error:.3g}, and its limit 9.54e-07"

print("The fault is gone.")
