"""Calling SciPy's one-matrix wrappers on every item of a stack."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from scipy.linalg import blas, lapack

from harness.contract.dtypes import Array

_PREFIXES = {"f": "s", "d": "d", "F": "c", "D": "z"}
_BLOCK = 64  # no smaller than any block size that LAPACK chooses


def routine(name: str, like: Array) -> Callable[..., Any]:
    """The BLAS or LAPACK routine for the type of `like`."""
    typed = _PREFIXES[like.dtype.char] + name
    return cast("Callable[..., Any]", getattr(lapack if hasattr(lapack, typed) else blas, typed))


def each(call: Callable[..., tuple[Any, ...]], *stacks: Array) -> list[Array]:
    """Apply `call` item by item, and stack each of the things that it returns."""
    returned = zip(*map(call, *stacks), strict=True)
    return [np.array(items) for items in returned]


def workspace(width: int, steps: int) -> int:
    """Enough room for a blocked factorization, without a query's cost or its float32 rounding."""
    return min(steps + width * min(steps, _BLOCK), np.iinfo(np.int32).max)
