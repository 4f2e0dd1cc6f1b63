"""The digits and the range that cases must stay within."""

from dataclasses import dataclass
from functools import cache

from harness.contract.dtypes import DTYPES, PRECISION_BITS, finfo


@dataclass(frozen=True)
class Precision:
    bits: int  # of the significand, with the hidden one
    accumulator_bits: int
    lowest: int  # the exponents of the smallest normal number and of the first to overflow
    highest: int

    @property
    def reach(self) -> int:
        """log2(eps / tiny), with the eps of the accumulator wherever the range allows."""
        bits = self.accumulator_bits if self.lowest < -100 else self.bits
        return 1 - bits - self.lowest


@cache
def working_precision(dtype: str, declared: str | None = None) -> Precision:
    """That of `dtype`, or of the narrower format that a backend declares it computes in."""
    formats = [finfo(DTYPES[dtype])]
    if declared in DTYPES:
        formats.append(finfo(DTYPES[declared]))
    bits = min(int(f.nmant) + 1 for f in formats)
    if declared == "tf32" and bits == 24:  # a mode of single precision, which spares other types
        bits = PRECISION_BITS["tf32"]
    lowest, highest = max(int(f.minexp) for f in formats), min(int(f.maxexp) for f in formats)
    return Precision(bits, max(24, bits), lowest, highest)
