"""Least squares: how far the problem must move for the result to be its exact solution."""

import numpy as np

from harness.contract.dtypes import Array
from harness.operations.arithmetic import Arithmetic
from harness.operations.measures.check import (
    Assessment,
    Check,
    column_norms,
    item_maxima,
    item_norms,
    quotient,
    residual,
    root_mean_square,
    rule,
    squares,
)
from harness.operations.measures.reflectors import reflection_limit
from harness.operations.measures.systems import Scaled
from harness.reference.splitting import exponents, largest

_LARGEST_SVD = 512  # beyond so many columns, a tall problem is judged by its gradient alone
_POWER_STEPS = 8


def lstsq(a: Array, b: Array, x: Array, *, model: Arithmetic) -> Assessment:
    items, m, n = a.shape
    if m == 0:
        zero = rule("error", "with no equations, the solution of least norm is 0", x != 0, x)
        return Assessment([zero], np.zeros(items, bool), lambda: item_norms(x) / model.u_out)
    # One scale for all columns: solvers built on the SVD are accurate in no finer sense.
    system = Scaled.of(a, x, b, largest(exponents(a, -2), -1), model.tiny)
    a, b, x = system.a, system.b, system.x
    r = residual(b, a, x, extended=model.extended)
    gradient = residual(np.zeros(1), a.conj().mT, r, extended=model.extended)
    if m >= n > _LARGEST_SVD:
        sigma = _spectral_norm(a)
    else:
        left, values, right = np.linalg.svd(a, full_matrices=False)
        sigma, gradient = values[:, :, None], right @ gradient
    norm = sigma[:, :1]

    # Karlson and Waldén's estimate, with b allowed to move as much as a.
    size = np.hypot(column_norms(x), quotient(column_norms(b), norm))
    weights = np.hypot(sigma * size, column_norms(r))
    slack = quotient(system.underflow * np.sqrt(m), norm * size)
    backward = np.maximum(quotient(column_norms(quotient(gradient, weights)), norm) - slack, 0)
    tolerance = _svd_tolerance(model)
    limit = reflection_limit(max(m, n), min(m, n), model) + tolerance
    checks = [Check("residual", "the backward error", backward, limit)]
    worst = backward
    if m < n:
        y = left @ quotient(right @ x, np.maximum(sigma, model.u_out * norm))
        outside = residual(x, a.conj().mT, y, extended=model.extended)
        outside -= right.conj().mT @ (right @ outside)
        excess = np.maximum(quotient(column_norms(outside), norm * column_norms(y)) - slack, 0)
        checks.append(Check("error", "the part of x that a least norm forbids", excess, limit))
        worst = np.hypot(backward, excess)
    vacuous = (norm[:, 0, 0] == 0) | ~item_maxima((limit + slack < 1) | (size == 0))

    def explained() -> Array:
        """An SVD's tolerance, and the singular values below its usual cutoff."""
        relative = quotient(sigma, norm)
        dropped = item_maxima(relative * (relative <= 4 * max(m, n) * model.u))
        return np.asarray((tolerance / 6 + dropped) / model.u_out)

    return Assessment(checks, vacuous, lambda: root_mean_square(worst) / model.u_out, explained)


def _svd_tolerance(model: Arithmetic) -> float:
    """Twice the relative size of the entries that LAPACK's SVD treats as zero."""
    return float(2 * np.clip(model.u**-0.125, 10, 100) * model.u)


def _spectral_norm(a: Array) -> Array:
    """An estimate from below, by the power method from the longest row."""
    longest = squares(a).sum(axis=-1).argmax(axis=-1)
    vector = a[np.arange(len(a)), longest].conj()[:, :, None]
    for _ in range(_POWER_STEPS):
        image = a @ quotient(vector, column_norms(vector))
        vector = (image.conj().mT @ a).conj().mT
    return column_norms(image)
