"""QR, as packed reflectors or with Q itself: the matrix rebuilt, and Q's orthogonality."""

from dataclasses import replace
from typing import Any

import numpy as np

from harness.contract.dtypes import Array, DType, Shape
from harness.contract.interface import SIGNATURES
from harness.inputs import matrices
from harness.inputs.draws import Draws
from harness.inputs.matrix_structures import TOO_LARGE, AnyRank, Matrix
from harness.inputs.structures import Companion, Options, Sizes, Structure
from harness.judging.assessment import (
    REBUILT,
    Assessment,
    Entry,
    Measurement,
    orthogonality,
    rebuilt_entry,
    relative_norm,
    rule,
    worst_row,
)
from harness.judging.call import Piece
from harness.judging.quoted import lengths, relative, skew
from harness.judging.solvers import FactorCheck, SolutionCheck
from harness.numerics.precision import Precision
from harness.numerics.residuals import (
    column_maxima,
    column_norms,
    column_scales,
    gram_residual,
    item_maxima,
    residual,
    root_mean_square,
)
from harness.numerics.splitting import exponents, split_product, times, two_sum
from harness.numerics.wide import Wide
from harness.operations.record import (
    LONG_STACKS,
    MEDIUM_STACKS,
    SPECTRAL_BENCHMARKS,
    STACK_OF_3X3,
    Benchmarks,
    Operation,
)
from harness.reference.triangular import diagonal, substitute, triangle

_SKEWED = "a reflector's loss of orthogonality"


class Factorable(Matrix):
    """A QR factorization exists whatever the rank."""

    families = matrices.ANY_RANK
    breakdown = TOO_LARGE


class PackedReflectors(Factorable):
    """Vectors below the diagonal of the first k columns. The next operand holds their tau."""

    is_packed = True
    may_be_wide = False
    repeats = ("zero-batch",)

    def pack(self, stack: Array, sizes: Sizes, options: Options) -> tuple[Array, ...]:
        from harness.accelerated import lapack  # SciPy is slow to load, and seldom needed

        packed, tau = lapack.geqrf(stack)
        return packed, tau[:, : sizes["k"]]

    def matrix(self, stacks: list[Array], options: Options) -> Array:
        return np.ones((len(stacks[0]), 1, 1))  # reflections are perfectly conditioned

    def corpus(self, name: str, shape: Shape, dtype: DType, earlier: list[Array]) -> Array:
        return Structure().corpus(name, shape, dtype, earlier)

    def fit_sizes(self, sizes: Sizes) -> Sizes:
        n, m = sorted((sizes["m"], sizes["n"]))
        return {"m": m, "n": n, "k": min(sizes["k"], n)}

    def read(self, stack: Array, sizes: Sizes, options: Options) -> Array:
        return np.tril(stack[:, :, : sizes["k"]], -1)

    def nearest_read(self, i: int, j: int, sizes: Sizes, options: Options) -> tuple[int, int]:
        j = min(j, sizes["k"] - 1, sizes["m"] - 2)
        return max(i, j + 1), j

    def can_hold_defect(self, sizes: Sizes, options: Options) -> bool:
        return sizes["m"] > 1


class Tau(Companion):
    def corpus(self, name: str, shape: Shape, dtype: DType, earlier: list[Array]) -> Array:
        """What makes each column before it a reflector: 2 / ‖v‖², summed in a fixed order."""
        below = np.tril(earlier[0], -1).astype(np.complex128)
        sums = np.cumsum(below.real * below.real + below.imag * below.imag, axis=-2)[..., -1, :]
        return np.asarray(2 / (1 + sums))[..., : shape[-1]].astype(dtype)

    def vary_factors(self, draws: Draws, factors: Array) -> Array:
        return np.asarray(factors * draws.signs(*factors.shape))


class ReflectionCheck(SolutionCheck):
    def largest_value(self, piece: Piece) -> Array:
        return FactorCheck.largest_value(self, piece)  # there is no residual to form


class _Reflectors:
    """Reflectors that are multiplied out accurately, all at once.

    With V their vectors, Q·c = c − V·S⁻¹·Vᴴ·c, where S is the strict upper triangle of Vᴴ·V with
    1/tau on its diagonal.
    """

    def __init__(self, qr: Array, tau: Array, model: Precision) -> None:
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
        squared = diagonal(high).real + (0 if low is None else diagonal(low).real)
        self.defects = np.abs(tau) ** 2 * squared * np.abs(squared - 2 * reciprocal.high.real)
        self.norms = np.maximum(np.abs(1 - tau * squared), 1)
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
            w = substitute(self.s, y, upper=True)
            return residual(gap, self.v, -w, extended=False)

        s = self.s + self.s_low
        w = substitute(s, y + y_low, upper=True)
        y = residual(y, self.s, w, extended=True) + (y_low - times(self.s_low, w))
        correction = substitute(s, y, upper=True)
        gap[:, rows], gap_low = two_sum(target[:, rows], -c)
        distance = residual(gap, self.v, -w, extended=True) + times(self.v, correction)
        distance[:, rows] += gap_low
        return np.asarray(distance)


def geqrf(a: Array, qr: Array, tau: Array, *, model: Precision) -> Assessment:
    m, k = a.shape[-2], tau.shape[-1]
    scales, q = column_scales(a), _Reflectors(qr, tau, model)
    a = a * scales
    r = q.distance(a, np.triu(qr[:, :k]) * scales)
    underflow = 2 * m * model.tiny * (1 + scales)
    sizes = column_norms(a)
    # Q undoes the reflections only as far as they are unitary.
    limit = (model.reflections(m, k) + model.worst(m)) * sizes + underflow
    entry = rebuilt_entry(a, r, 1 / scales)
    measurements = [
        Measurement("orthogonality", _SKEWED, q.defects, 3 * model.worst(m)),
        Measurement(
            "residual", REBUILT, column_norms(r), limit, lambda at: entry(worst_row(r, at))
        ),
    ]
    vacuous = ~item_maxima(limit < sizes) & item_maxima(sizes > 0)
    return Assessment(measurements, vacuous, lambda: relative_norm(r, a, underflow, model))


def householder_product(qr: Array, tau: Array, result: Array, *, model: Precision) -> Assessment:
    (items, m, n), k = qr.shape, tau.shape[-1]
    if k == 0:
        r = result - np.eye(m, n)
        error, limit = column_maxima(r), np.full((items, 1, 1), model.u_out)
    else:
        q = _Reflectors(qr, tau, model)
        r = q.distance(result, np.broadcast_to(np.eye(n, dtype=qr.dtype), (items, n, n)))
        # The factors need not come from a QR factorization, and then they may stretch errors.
        error = column_norms(r)
        limit = model.reflections(m, k) * q.norms.prod(axis=-1)[:, None, None]

    def entry(at: Shape) -> Entry:
        at = worst_row(r, at)
        return Entry(at[1:], result[at], result[at] - r[at])

    sizes = np.maximum(column_norms(result - r), 1)
    return Assessment(
        [Measurement("error", "the error of a column", error, limit, entry)],
        ~item_maxima(limit < sizes),
        lambda: root_mean_square(column_norms(r) / sizes) / model.u_out,
    )


def explicit_qr(a: Array, q: Array, r: Array, *, model: Precision) -> Assessment:
    """‖aⱼ − q·rⱼ‖ ≤ limit·‖aⱼ‖ for each column, and ‖(I − qᴴ·q)ⱼ‖ ≤ limit."""
    m, k = q.shape[1:]
    scales = column_scales(a)
    a = a * scales
    rest = residual(a, q, np.triu(r) * scales, extended=model.extended)
    gram = gram_residual(q, extended=model.extended)
    # The reflections are applied twice: to a, and to the identity that becomes q.
    tolerance, sizes = 2 * model.reflections(m, k), column_norms(a)
    underflow = 2 * m * model.tiny * (1 + scales)
    limit, entry = tolerance * sizes + underflow, rebuilt_entry(a, rest, 1 / scales)
    measurements = [
        rule("structure", "r must be zero below its diagonal", np.tril(r, -1) != 0, r),
        orthogonality("q", gram, tolerance),
        Measurement(
            "residual", REBUILT, column_norms(rest), limit, lambda at: entry(worst_row(rest, at))
        ),
    ]

    def typical() -> Array:
        skewed = root_mean_square(column_norms(gram)) / model.u_out
        return np.asarray(np.hypot(relative_norm(rest, a, underflow, model), skewed / 2))

    return Assessment(measurements, np.full(len(a), tolerance >= 1), typical)


def reflected(qr: Any, tau: Any, c: Any) -> Any:
    """Q·c, for the Q that LAPACK's packed reflectors stand for."""
    for j in reversed(range(len(tau))):
        v = np.concatenate([np.zeros(j), [1], qr[j + 1 :, j]])
        c = c - tau[j] * np.outer(v, v.conj() @ c)
    return c


def geqrf_error(a: Any, qr: Any, tau: Any) -> Any:
    q = reflected(qr, tau, np.eye(len(a), len(tau)))
    skewed = abs(q.conj().T @ q - np.eye(len(tau))).max() / 2
    return max(relative(lengths(q @ np.triu(qr[: len(tau)]) - a), lengths(a)), skewed)


def householder_product_error(qr: Any, tau: Any, q: Any) -> Any:
    return lengths(q - reflected(qr, tau, np.eye(*qr.shape))).max()


def qr_error(a: Any, q: Any, r: Any) -> Any:
    assert not np.tril(r, -1).any(), "r is not zero below its diagonal"
    return max(relative(lengths(q @ r - a), lengths(a)), skew(q))


def _factoring(m: int, n: int, k: int) -> float:
    return 2 * k**2 * (max(m, n) - k / 3)


def _multiplying(m: int, n: int, k: int) -> float:
    return 4 * m * n * k - 2 * (m + n) * k**2 + 4 * k**3 / 3


RECORDS = (
    Operation(
        SIGNATURES["geqrf"],
        {"a": Factorable()},
        FactorCheck(geqrf, geqrf_error, floor=3),
        _factoring,
        # CuPy loops over a long batch, which takes seconds.
        benchmarks=Benchmarks(
            float32=LONG_STACKS + MEDIUM_STACKS,
            without_at=tuple(("cupy", stack) for stack in LONG_STACKS),
        ),
    ),
    Operation(
        SIGNATURES["householder_product"],
        {"qr": PackedReflectors(), "tau": Tau()},
        ReflectionCheck(householder_product, householder_product_error, floor=2),
        _multiplying,
    ),
    Operation(
        SIGNATURES["qr"],
        {"a": AnyRank()},
        FactorCheck(explicit_qr, qr_error, floor=4),
        lambda m, n, k: _factoring(m, n, k) + _multiplying(m, k, k),
        benchmarks=replace(
            SPECTRAL_BENCHMARKS, without_at=(("torch:cuda", STACK_OF_3X3), ("cupy", STACK_OF_3X3))
        ),
    ),
)
