"""What a backend can be asked to do, as plain data that the parent process may hold."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Support:
    """One backend's abilities for one operation and dtype. Cases are drawn inside them."""

    op: str
    dtype: str
    arrays: str = "numpy"  # numpy, cupy, torch:cpu, torch:cuda or jax
    keywords: frozenset[str] = frozenset()  # those the function names: out, upper, check, ...
    precision: str | None = None  # declared, such as "tf32"
    layouts: frozenset[str] | None = None  # None: all that the array library has
    multiple_of: int = 1
    max_size: int | None = None
    own: bool = False  # one of our implementations, bound by the rules on errors and NaN-filling
    thresholds: tuple[tuple[int, int], ...] = ()  # (batch, n) on each side of a change of code path
    required: frozenset[str] = frozenset()  # keywords that the function gives no default
