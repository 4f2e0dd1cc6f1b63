"""Square systems and inverses: the backward error of each column, whatever the columns' scales."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from harness.contract.dtypes import Array
from harness.operations.arithmetic import Arithmetic
from harness.operations.measures import growth
from harness.operations.measures.check import (
    Assessment,
    Check,
    column_maxima,
    column_norms,
    item_maxima,
    quotient,
    residual,
    root_mean_square,
    squares,
)
from harness.operations.measures.growth import Factor
from harness.reference import ldl
from harness.reference.lu import permutation
from harness.reference.splitting import exponents, largest, ldexp, split_product, times
from harness.reference.triangular import triangle

_WHAT = "the backward error"
_DOUBTFUL = 0.5  # of the limit without growth; beyond this, growth is worked out
_PROBED_COLUMNS = 48
_NO_EXPONENT = -4000  # below that of any product of two doubles


@dataclass(frozen=True)
class Scaled:
    """A system a·x = b multiplied by powers of two, so that no term of it exceeds 1."""

    a: Array
    x: Array
    b: Array
    scales: Array  # what a's columns were multiplied by
    underflow: Array  # for each column of b, the residual that flushing to zero may leave

    @classmethod
    def of(cls, a: Array, x: Array, b: Array, columns: Array, tiny: Array | float) -> "Scaled":
        """Divide a's columns by 2^columns, and move that factor to x."""
        terms = np.where(x != 0, np.frexp(np.abs(x))[1] + columns.mT, _NO_EXPONENT)
        top = np.maximum(largest(terms, -2), exponents(b, -2))
        scales = np.ldexp(1.0, -columns)
        flushed = tiny + tiny * column_maxima(x) + (tiny / scales).max(axis=-1, keepdims=True)
        underflow = 2 * max(a.shape[1:]) * np.ldexp(flushed, -top)
        b = b * np.ldexp(1.0, -top)
        return cls(a * scales, ldexp(x, columns.mT - top), b, scales, underflow)


class _Solution:
    """The residual of a solution, and what it is allowed to be."""

    def __init__(
        self, system: Scaled, r: Array, model: Arithmetic, grown: Callable[[Array], Array]
    ) -> None:
        self.system, self.r, self.model, self.grown = system, r, model, grown
        self.size = largest(times(np.abs(system.a), np.abs(system.x)) + np.abs(system.b), -2)
        self.error = quotient(np.maximum(column_maxima(r) - system.underflow, 0), self.size)
        self.limit = np.full(self.error.shape, model.worst(system.a.shape[-1]))

    def ratios(self) -> Array:
        return item_maxima(self.error / self.limit)

    def allow_for_growth(self, items: Array) -> None:
        if items.any():
            relative = quotient(largest(self.grown(items), -2), self.size[items])
            self.limit[items] += self.model.random(self.system.a.shape[-1]) * relative

    def vacuous(self) -> Array:
        return ~item_maxima(self.limit < 1)

    def _unit(self) -> Array:
        system = self.system
        terms = squares(column_norms(system.a)) @ squares(system.x)
        return np.asarray(np.sqrt(terms + squares(column_norms(system.b))) * self.model.u_out)

    def typical(self) -> Array:
        error = np.maximum(column_norms(self.r) - self.system.underflow, 0)
        return root_mean_square(quotient(error, self._unit()))

    def explained(self) -> Array:
        grown = self.grown(np.ones(len(self.r), bool))
        # Over many equations the errors average out at about a third of a roundoff each.
        grown = np.maximum(largest(grown, -2), column_norms(grown) / 3)
        return root_mean_square(quotient(grown * self.model.u_out, self._unit()))

    def assessment(self) -> Assessment:
        self.allow_for_growth(self.ratios() > _DOUBTFUL)
        check = Check("residual", _WHAT, self.error, self.limit)
        return Assessment([check], self.vacuous(), self.typical, self.explained)


def _eliminated(a: Array, b: Array, x: Array, model: Arithmetic) -> _Solution:
    system = Scaled.of(a, x, b, exponents(a, -2), model.tiny)

    def grown(items: Array) -> Array:
        return growth.elimination(system.a[items], system.x[items], system.scales[items])

    r = residual(system.b, system.a, system.x, extended=model.extended)
    return _Solution(system, r, model, grown)


def solve(a: Array, b: Array, x: Array, *, model: Arithmetic) -> Assessment:
    return _eliminated(a, b, x, model).assessment()


def inv(a: Array, inverse: Array, *, model: Arithmetic) -> Assessment:
    """An algorithm promises a small residual on one side only, so the better side counts."""
    n = a.shape[-1]
    identity, sides = np.eye(n, dtype=np.float32)[None], [(a, inverse), (a.mT, inverse.mT)]
    if n > 4 * _PROBED_COLUMNS:
        # A few columns tell which side is likely to do, and then the other is not needed.
        matrix, x = min(sides, key=lambda side: _probe(side[0], side[1], model))
        likely = _eliminated(matrix, identity, x, model)
        if (likely.ratios() <= _DOUBTFUL).all():
            return likely.assessment()

    right, left = (_eliminated(m, identity, x, model) for m, x in sides)
    doubtful = np.minimum(right.ratios(), left.ratios()) > _DOUBTFUL
    for side in (right, left):
        side.allow_for_growth(doubtful)
    use_left = left.ratios() < right.ratios()
    error = np.where(use_left[:, None, None], left.error, right.error)
    limit = np.where(use_left[:, None, None], left.limit, right.limit)
    return Assessment(
        [Check("residual", f"{_WHAT} on the better side", error, limit)],
        np.where(use_left, left.vacuous(), right.vacuous()),
        lambda: np.minimum(left.typical(), right.typical()),
        lambda: np.maximum(left.explained(), right.explained()),
    )


def _probe(a: Array, inverse: Array, model: Arithmetic) -> float:
    n = a.shape[-1]
    some = slice(0, n, n // _PROBED_COLUMNS)
    identity = np.eye(n, dtype=np.float32)[None, :, some]
    return float(_eliminated(a, identity, inverse[:, :, some], model).typical().max())


def _factored(
    factors: Sequence[Factor], b: Array, x: Array, model: Arithmetic, tiny: Array | float
) -> Assessment:
    """Judge against the product of the factors given. Only the last may be badly scaled."""
    *others, last = factors
    system = Scaled.of(last.matrix, x, b, exponents(last.matrix, -2), tiny)
    a, low = system.a, None
    for factor in reversed(others):
        if model.extended:
            carried = 0 if low is None else times(factor.matrix, low)
            a, low = split_product(factor.matrix, a)
            low += carried
        else:
            a = times(factor.matrix, a)
    r = residual(system.b, a, system.x, extended=model.extended)
    if low is not None:
        r -= low @ system.x
        a = a + low

    def grown(items: Array) -> Array:
        scaled = [*others, Factor(system.a, last.upper)]
        chosen = [Factor(factor.matrix[items], factor.upper) for factor in scaled]
        return growth.substitution(chosen, system.x[items])

    whole = Scaled(a, system.x, system.b, system.scales, system.underflow)
    return _Solution(whole, r, model, grown).assessment()


def solve_triangular(
    a: Array, b: Array, x: Array, *, model: Arithmetic, upper: bool, unit_diagonal: bool
) -> Assessment:
    factor = Factor(triangle(a, upper=upper, unit_diagonal=unit_diagonal), upper)
    return _factored([factor], b, x, model, model.tiny)


def lu_solve(lu: Array, pivots: Array, b: Array, x: Array, *, model: Arithmetic) -> Assessment:
    lower = Factor(triangle(lu, upper=False, unit_diagonal=True), upper=False)
    permuted = b[np.arange(len(b))[:, None], permutation(pivots - 1)]
    return _factored([lower, Factor(np.triu(lu), upper=True)], permuted, x, model, model.tiny)


def cholesky_solve(
    factor: Array, b: Array, x: Array, *, model: Arithmetic, upper: bool
) -> Assessment:
    """Symmetric scaling is undone first: each equation is divided by its row of the factor."""
    lower = np.tril(factor.conj().mT if upper else factor)
    rows = np.ldexp(1.0, -exponents(lower, -1))
    factors = [Factor(lower * rows, upper=False), Factor(lower.conj().mT, upper=True)]
    tiny = model.tiny * np.maximum(largest(rows, -2), 1)
    return _factored(factors, b * rows, x, model, tiny)


def ldl_solve(
    ld: Array, pivots: Array, b: Array, x: Array, *, model: Arithmetic, upper: bool, hermitian: bool
) -> Assessment:
    if upper:
        ld, pivots, b, x = ldl.reverse(ld), ldl.reverse_pivots(pivots), b[:, ::-1], x[:, ::-1]
    parts = ldl.unpack(ld, pivots, hermitian=hermitian)
    rows = np.arange(len(b))[:, None], parts.order
    # The scale of D moves to the last factor, which is the one that gets normalised.
    exponent = largest(exponents(parts.blocks, -1), -2)
    transposed = parts.lower.conj().mT if hermitian else parts.lower.mT
    factors = [
        Factor(parts.lower, upper=False),
        Factor(parts.blocks * np.ldexp(1.0, -exponent)),
        Factor(ldexp(transposed, exponent), upper=True),
    ]
    return _factored(factors, b[rows], x[rows], model, model.tiny)
