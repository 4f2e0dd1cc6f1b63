"""What LAPACK does not promise: that a NaN shows, and that the whole range of a type works.

Its routines skip zero multipliers, which can lose a NaN, and multiply by reciprocals, which
overflow for subnormal pivots. So they never see a matrix with a NaN, and data near either end of
the range is first moved inwards by a power of two. Other data reaches them bit for bit.
"""

from dataclasses import dataclass

import numpy as np

from harness.contract.dtypes import Array

Mask = Array | bool


@dataclass(frozen=True)
class Guarded:
    """A stack of matrices that is safe to hand to LAPACK, and the way back from its results."""

    matrices: Array
    shift: Array  # (B, 1, 1): each matrix was multiplied by 2**shift
    had_nan: Array  # (B,): these were replaced by the identity

    def restore(self, result: Array, shift: Array | int, where: Mask = True) -> Array:
        """`result`, with the entries in `where` multiplied by 2**shift, and the NaN put back."""
        restored = _scale(result, shift, where)
        restored[self.had_nan] = np.nan
        return restored


def guard(a: Array, *, read: Mask = True, scaled: Mask = True, even: bool = False) -> Guarded:
    """Guard the entries of `a` that are `read`, of which those in `scaled` carry its magnitude."""
    matrices = _only(a, read)
    had_nan = np.asarray(np.isnan(matrices).any(axis=(1, 2)))
    if had_nan.any():
        matrices = np.where(had_nan[:, None, None], np.eye(*a.shape[1:], dtype=a.dtype), matrices)
    shift = _safe_shift(_only(matrices, scaled), axis=(1, 2))
    if even:
        shift += shift % 2
    return Guarded(_scale(matrices, shift, scaled), shift, had_nan)


def rescaled_sides(b: Array) -> tuple[Array, Array]:
    """Right-hand sides, each multiplied by its own 2**shift, and those shifts."""
    shift = _safe_shift(b, axis=(1,))
    return _scale(b, shift), shift


def triangle(a: Array, *, upper: bool, diagonal: bool = True) -> Array:
    """The mask of one triangle of the matrices in `a`."""
    m, n = a.shape[-2:]
    offset = 0 if diagonal else -1
    return np.tri(n, m, offset, dtype=bool).T if upper else np.tri(m, n, offset, dtype=bool)


def _safe_shift(x: Array, axis: tuple[int, ...]) -> Array:
    """The least power of two that leaves room for growth above `x` and cancellation below it."""
    limits = np.finfo(x.dtype)
    lowest, highest = limits.minexp // 2, limits.maxexp - limits.nmant
    sizes = np.maximum(abs(x.real), abs(x.imag)) if x.dtype.kind == "c" else abs(x)
    exponent = np.frexp(sizes.max(axis, keepdims=True))[1]
    shift: Array = np.clip(exponent, lowest, highest) - exponent
    if (shift < 0).any():
        # Shrinking must not turn the small entries of a graded matrix into zero pivots.
        smallest = sizes.min(axis, keepdims=True, where=sizes > 0, initial=limits.max)
        shift = np.maximum(shift, np.minimum(limits.minexp + 1 - np.frexp(smallest)[1], 0))
    return shift


def _scale(x: Array, shift: Array | int, where: Mask = True) -> Array:
    """`x` with the entries in `where` multiplied by 2**shift: itself, if that changes nothing."""
    if not np.any(shift):
        return x
    scaled = np.array(x)
    for part in (scaled.real, scaled.imag) if x.dtype.kind == "c" else (scaled,):
        np.ldexp(part, shift, out=part, where=where)
    return scaled


def _only(x: Array, mask: Mask) -> Array:
    return x if mask is True else np.where(mask, x, 0)
