"""What a measure returns, and the accurate arithmetic that the measures share."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from harness.contract.dtypes import Array, Shape
from harness.operations.verdict import Kind
from harness.reference.splitting import exponents, largest, split_product, times

_QUARTERED_SIZE = 1024


@dataclass(frozen=True)
class Entry:
    """An entry within one batch item, for the failure message."""

    index: Shape
    observed: Any
    expected: Any = None


@dataclass(frozen=True)
class Check:
    """Errors and their limits. The first axis is the batch item."""

    kind: Kind
    what: str
    error: Array  # of booleans, true where a rule is broken, if there is no limit
    limit: Array | float | None = None
    entry: Callable[[Shape], Entry] | None = None  # from an index into `error`


@dataclass(frozen=True)
class Assessment:
    """A measure's findings on a stack of batch items. The functions give one value per item."""

    checks: Sequence[Check]  # the main one last
    vacuous: Array  # true throughout if the limits are too wide to reject anything
    typical: Callable[[], Array]  # the root mean square error, in units of the result's roundoff
    # The typical error that pivot growth and the like explain, in the same units.
    explained: Callable[[], Array] = field(default=lambda: np.zeros(1))
    # For products, the typical error without the result's own rounding, in roundoffs of the sums.
    in_sums: Callable[[], Array] | None = None


def rule(kind: Kind, what: str, broken: Array, values: Array) -> Check:
    """A rule about single entries of `values`, which is `broken` where that is true."""
    return Check(kind, what, broken, entry=lambda at: Entry(at[1:], values[at]))


def rebuilt_entry(a: Array, residual: Array, scale: Array) -> Callable[[Shape], Entry]:
    """The entry of a, beside that of the factors' product. Both arrays were divided by `scale`."""

    def entry(at: Shape) -> Entry:
        factor = np.broadcast_to(scale, a.shape)[at]
        return Entry(at[1:], (a[at] - residual[at]) * factor, a[at] * factor)

    return entry


def residual(c: Array, a: Array, b: Array, *, extended: bool) -> Array:
    """c − a·b, with an error far below the roundoff of the type being judged."""
    if not extended:
        product = times(a, b)
        return np.asarray(np.subtract(c, product, out=product))
    (items, m, _), n = a.shape, b.shape[-1]
    if min(m, n) >= _QUARTERED_SIZE:  # which halves the memory that the slices take
        c = np.broadcast_to(c, (items, m, n))
        difference = np.empty(c.shape, a.dtype)
        for rows in (slice(m // 2), slice(m // 2, m)):
            for columns in (slice(n // 2), slice(n // 2, n)):
                quarter = c[:, rows, columns], a[:, rows], b[:, :, columns]
                difference[:, rows, columns] = _split_residual(*quarter)
        return difference
    return _split_residual(c, a, b)


def _split_residual(c: Array, a: Array, b: Array) -> Array:
    high, low = split_product(a, b)
    np.subtract(c, high, out=high)
    high -= low
    return high


def column_scales(a: Array) -> Array:
    """For each column, the power of two that brings its largest entry near 1."""
    return np.asarray(np.ldexp(1.0, -exponents(a, -2)))


def squares(x: Array) -> Array:
    return np.asarray(x.real**2 + x.imag**2 if x.dtype.kind == "c" else x * x)


def column_norms(x: Array) -> Array:
    return np.asarray(np.sqrt(np.einsum("bij,bij->bj", x.conj(), x).real)[:, None])


def column_maxima(x: Array) -> Array:
    return largest(np.abs(x), -2)


def item_maxima(x: Array) -> Array:
    return largest(x.reshape(len(x), -1), -1)[:, 0]


def item_norms(x: Array) -> Array:
    return column_norms(x.reshape(len(x), -1, 1))[:, 0, 0]


def quotient(error: Any, size: Any) -> Array:
    """error / size, where 0 / 0 is 0."""
    return np.asarray(error / np.maximum(size, sys.float_info.min))


def root_mean_square(x: Array) -> Array:
    return np.asarray(item_norms(x) / np.sqrt(x[0].size))
