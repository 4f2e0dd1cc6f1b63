"""The model of rounding that every limit is derived from."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from harness.contract.dtypes import PRECISION_BITS, Array, DType, finfo
from harness.contract.errors import unknown_name


@dataclass(frozen=True)
class Arithmetic:
    """What a correct implementation may do to numbers."""

    u: float  # the unit roundoff of sums
    u_in: float  # how far a declared precision may move an operand; 0 without one
    u_out: float  # the unit roundoff of the result's type
    tiny: float  # sums below this may be flushed to zero
    tiny_out: float  # the error of rounding a result that is subnormal
    huge: float  # sums above this overflow
    huge_out: float
    is_complex: bool
    extended: bool  # whether judging takes more than double precision

    def worst(self, n: int) -> float:
        """The relative error of n steps whose roundings all point the same way."""
        return (2 if self.is_complex else 1) * ((2 * n + 16) * self.u + 16 * self.u_in)

    def random(self, n: int) -> float:
        """The same for independent roundings, relative to the root sum of squares of the terms."""
        return (2 if self.is_complex else 1) * (4 * (math.sqrt(n) + 2) * self.u + 8 * self.u_in)


@cache
def arithmetic(operands: DType, result: DType, precision: str | None = None) -> Arithmetic:
    """The model for these types, under a declared precision if that is the narrower."""
    given, out = finfo(operands), finfo(result)
    sums = finfo(np.float64 if given.bits == 64 else np.float32)
    u_in = 0.0
    if precision is not None:
        if precision not in PRECISION_BITS:
            raise unknown_name("precision", str(precision), PRECISION_BITS)
        # TF32 is a mode of single precision: declaring it for a whole module spares float64.
        applies = precision != "tf32" or given.bits == 32
        if applies and PRECISION_BITS[precision] <= given.nmant:
            u_in = 2.0 ** (1 - PRECISION_BITS[precision])
            sums = finfo(np.float32)
    return Arithmetic(
        u=float(sums.eps) / 2,
        u_in=u_in,
        u_out=float(out.eps) / 2,
        tiny=float(sums.tiny),
        tiny_out=float(out.smallest_subnormal) / 2,
        huge=float(sums.max),
        huge_out=float(out.max),
        is_complex=operands.kind == "c",
        extended=given.bits == 64,
    )


def shortened(x: Array, bits: int, *, truncate: bool = False) -> Array:
    """Double-precision values cut to a mantissa of so many bits."""
    if x.dtype.kind == "c":
        real, imag = (shortened(part, bits, truncate=truncate) for part in (x.real, x.imag))
        return real + 1j * imag
    mantissa, exponent = np.frexp(x)
    kept = (np.trunc if truncate else np.rint)(mantissa * 2.0**bits)
    return np.asarray(np.ldexp(kept, exponent - bits))
