"""The rules on everything but shapes: types, scalars, `out` and sizes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from harness.contract.dtypes import DTYPES, PIVOT_DTYPE, DType, Shape
from harness.contract.shapes import Problem
from harness.contract.signatures import SIGNATURES

INT32_MAX = 2**31 - 1


def common_dtype(op: str, dtypes: Sequence[DType]) -> DType:
    """The one type that all operands but the pivots must have."""
    signature = SIGNATURES[op]
    named = dict(zip(signature.operands, dtypes, strict=True))
    pivots = named.pop("pivots", PIVOT_DTYPE)
    if pivots != PIVOT_DTYPE:
        raise TypeError(f"{op}: pivots must be int32; received {pivots}")
    dtype = dtypes[0]
    if any(other != dtype for other in named.values()):
        received = ", ".join(f"{name} of type {other}" for name, other in named.items())
        raise TypeError(f"{op}: the operands must have one type; received {received}")
    if not any(dtype == DTYPES[name] for name in signature.dtypes):
        raise TypeError(
            f"{op}: the type must be one of {', '.join(signature.dtypes)}; received {dtype}"
        )
    return dtype


def result_dtypes(op: str, dtype: DType) -> list[DType]:
    return [PIVOT_DTYPE if name == "pivots" else dtype for name in SIGNATURES[op].results]


def scalar(op: str, name: str, value: Any, dtype: DType) -> float | complex:
    """`alpha` or `beta` as a Python number, which is a float if it has no imaginary part."""
    try:
        number = complex(None if isinstance(value, str) else value)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        raise TypeError(f"{op}: {name} must be a number; received {value!r}") from None
    if number.imag == 0:
        return number.real + 0.0  # cuBLAS does not take a complex -0 for zero
    if dtype.kind != "c":
        raise TypeError(f"{op}: {name} must be real for {dtype} operands; received {value!r}")
    return number


def check_out(problem: Problem, dtype: DType, shape: Shape, strides: Shape, given: DType) -> None:
    """Refuse an `out` of this shape, byte strides and type if it cannot hold the result."""
    op, (expected,) = problem.op, problem.results
    if given != dtype:
        raise TypeError(f"{op}: out must have the operands' type {dtype}; received {given}")
    if shape != expected:
        raise ValueError(f"{op}: out must have the result's shape {expected}; received {shape}")
    if overlaps_itself(shape, strides, dtype.itemsize):
        raise ValueError(
            f"{op}: out must not overlap itself; received shape {shape} with byte strides {strides}"
        )


def overlaps_itself(shape: Shape, strides: Shape, itemsize: int) -> bool:
    """Whether two elements of an array with these byte strides share memory."""
    if 0 in shape:
        return False
    axes = sorted((abs(step), size) for step, size in zip(strides, shape, strict=True) if size > 1)
    span, count, nested = itemsize, 1, True
    for step, size in axes:
        nested &= step >= span
        span += step * (size - 1)
        count *= size
    if nested or count * itemsize > span:
        return not nested
    # Interleaved axes may still miss each other, and only listing the offsets tells.
    offsets = np.zeros(1, np.int64)
    for step, size in axes:
        offsets = np.add.outer(offsets, step * np.arange(size)).ravel()
    return bool((np.diff(np.sort(offsets)) < itemsize).any())


def check_int32(op: str, sizes: Sequence[int], library: str) -> None:
    """Refuse a size that the library's 32-bit arguments cannot express."""
    if max(sizes, default=0) > INT32_MAX:
        raise ValueError(
            f"{op}: {library} takes 32-bit sizes, up to {INT32_MAX}; received {max(sizes)}"
        )


def different_devices(op: str, places: Sequence[str]) -> ValueError:
    return ValueError(f"{op}: all arrays must be on one device; received {', '.join(places)}")


def not_an_array(op: str, expected: str, value: object) -> TypeError:
    kind = type(value)
    name = f"{kind.__module__}.{kind.__qualname__}".removeprefix("builtins.")
    return TypeError(f"{op}: operands and out must be {expected} arrays; received {name}")
