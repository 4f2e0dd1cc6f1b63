"""An array as it was found in a file, and the limits on what is read."""

import math
from dataclasses import dataclass
from typing import Literal

from harness.contract.dtypes import Array, Shape
from harness.contract.errors import UsageError

MAX_ELEMENTS = 2**26  # 8,192 × 8,192
MAX_BYTES = 16 * MAX_ELEMENTS  # of one binary file, unpacked: as many complex128 elements
MAX_TEXT_BYTES = 2**28

DecimalMark = Literal["point", "comma"]


@dataclass(frozen=True, eq=False)
class Stored:
    values: Array
    key: str = ""  # its name, in a file that holds several
    is_text: bool = False  # then it has no type of its own, and a vector is a row or a column
    decimal: DecimalMark | None = None  # where the file's own spelling shows it
    notes: tuple[str, ...] = ()  # what was skipped or assumed


def require_size(shape: Shape, what: str = "the array") -> None:
    if any(size < 0 for size in shape):
        raise UsageError(f"{what} has the impossible shape {shape}")
    if math.prod(max(size, 1) for size in shape) > MAX_ELEMENTS:
        raise UsageError(
            f"{what} has shape {shape}, which is too large: the limit is {MAX_ELEMENTS:,} elements"
        )


def require_bytes(count: int, limit: int) -> None:
    if count > limit:
        raise UsageError(f"it holds {count:,} bytes, which is too large: the limit is {limit:,}")


def quoted(text: str) -> str:
    """A short excerpt for a message, with control characters spelt out."""
    return repr(text if len(text) <= 40 else text[:37] + "...")
