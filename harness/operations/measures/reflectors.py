"""Householder QR: the reflectors are multiplied out accurately, all at once.

With V the reflectors' vectors, Q·c = c − V·S⁻¹·Vᴴ·c, where S is the strict upper triangle of Vᴴ·V
with 1/tau on its diagonal.
"""

import math

import numpy as np

from harness.contract.dtypes import Array, Shape
from harness.operations.arithmetic import Arithmetic
from harness.operations.measures.check import (
    Assessment,
    Check,
    Entry,
    column_maxima,
    column_norms,
    column_scales,
    item_maxima,
    rebuilt_entry,
    residual,
    root_mean_square,
)
from harness.operations.measures.factors import REBUILT, relative_norm
from harness.reference.splitting import exponents, split_product, times, two_sum
from harness.reference.triangular import diagonal, solve_triangular, triangle
from harness.reference.wide import Wide

_SKEWED = "a reflector's loss of orthogonality"


def reflection_limit(m: int, k: int, model: Arithmetic) -> float:
    """The relative change in a column after k reflections of length m."""
    return model.worst(m) * math.sqrt(1 + k / 4)


class _Reflectors:
    def __init__(self, qr: Array, tau: Array, model: Arithmetic) -> None:
        k, steps = tau.shape[-1], np.arange(tau.shape[-1])
        self.extended = model.extended
        v = triangle(qr[:, :, :k], upper=False, unit_diagonal=True)
        # Some conventions pair a huge v with a tiny tau. A zero tau switches its vector off.
        scales = np.ldexp(1.0, 1 - exponents(v, -2))[:, 0]
        tau = tau / scales / scales
        active = np.abs(tau) > 2.0**-900
        self.v = v * (scales * active)[:, None]
        tau = np.where(active, tau, 1)

        high, low = self._product(self.v.conj().mT, self.v)
        wide_tau = Wide.of(tau)
        reciprocal = wide_tau.like(np.ones(1)) / wide_tau
        lengths = diagonal(high).real + (0 if low is None else diagonal(low).real)
        self.defects = np.abs(tau) ** 2 * lengths * np.abs(lengths - 2 * reciprocal.high.real)
        self.norms = np.maximum(np.abs(1 - tau * lengths), 1)
        self.s, self.s_low = np.triu(high), None if low is None else np.triu(low)
        self.s[:, steps, steps] = reciprocal.high
        if self.s_low is not None:
            self.s_low[:, steps, steps] = reciprocal.low

    def _product(self, a: Array, b: Array) -> tuple[Array, Array | None]:
        return split_product(a, b) if self.extended else (times(a, b), None)

    def distance(self, target: Array, c: Array) -> Array:
        """target − Q·c, where the rows that c lacks are zero."""
        rows = slice(0, c.shape[-2])
        y, y_low = self._product(self.v[:, rows].conj().mT, c)
        gap = target.copy()
        if y_low is None or self.s_low is None:
            gap[:, rows] -= c
            w = solve_triangular(Wide(self.s), Wide(y), upper=True).high
            return residual(gap, self.v, -w, extended=False)

        s = Wide(self.s + self.s_low)
        w = solve_triangular(s, Wide(y + y_low), upper=True).high
        y = residual(y, self.s, w, extended=True) + (y_low - times(self.s_low, w))
        correction = solve_triangular(s, Wide(y), upper=True).high
        gap[:, rows], gap_low = two_sum(target[:, rows], -c)
        distance = residual(gap, self.v, -w, extended=True) + times(self.v, correction)
        distance[:, rows] += gap_low
        return np.asarray(distance)


def _worst_row(errors: Array, at: Shape) -> Shape:
    item, _, column = at
    return item, int(np.abs(errors[item, :, column]).argmax()), column


def geqrf(a: Array, qr: Array, tau: Array, *, model: Arithmetic) -> Assessment:
    m, k = a.shape[-2], tau.shape[-1]
    scales, q = column_scales(a), _Reflectors(qr, tau, model)
    a = a * scales
    r = q.distance(a, np.triu(qr[:, :k]) * scales)
    underflow = 2 * m * model.tiny * (1 + scales)
    sizes = column_norms(a)
    # Q undoes the reflections only as far as they are unitary.
    limit = (reflection_limit(m, k, model) + model.worst(m)) * sizes + underflow
    entry = rebuilt_entry(a, r, 1 / scales)
    checks = [
        Check("orthogonality", _SKEWED, q.defects, 3 * model.worst(m)),
        Check("residual", REBUILT, column_norms(r), limit, lambda at: entry(_worst_row(r, at))),
    ]
    vacuous = ~item_maxima(limit < sizes) & item_maxima(sizes > 0)
    return Assessment(checks, vacuous, lambda: relative_norm(r, a, underflow, model))


def householder_product(qr: Array, tau: Array, result: Array, *, model: Arithmetic) -> Assessment:
    (items, m, n), k = qr.shape, tau.shape[-1]
    if k == 0:
        r = result - np.eye(m, n)
        error, limit = column_maxima(r), np.full((items, 1, 1), model.u_out)
    else:
        q = _Reflectors(qr, tau, model)
        r = q.distance(result, np.broadcast_to(np.eye(n, dtype=qr.dtype), (items, n, n)))
        # The factors need not come from a QR factorization, and then they may stretch errors.
        error = column_norms(r)
        limit = reflection_limit(m, k, model) * q.norms.prod(axis=-1)[:, None, None]

    def entry(at: Shape) -> Entry:
        at = _worst_row(r, at)
        return Entry(at[1:], result[at], result[at] - r[at])

    sizes = np.maximum(column_norms(result - r), 1)
    return Assessment(
        [Check("error", "the error of a column", error, limit, entry)],
        ~item_maxima(limit < sizes),
        lambda: root_mean_square(column_norms(r) / sizes) / model.u_out,
    )
