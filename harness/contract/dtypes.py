"""The element types."""

from typing import Any, TypeAlias

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]
Shape: TypeAlias = tuple[int, ...]

HALF_DTYPES = ("float16", "bfloat16")
LAPACK_DTYPES = ("float32", "float64", "complex64", "complex128")

DTYPES: dict[str, DType] = {
    "float16": np.dtype(np.float16),
    "bfloat16": np.dtype(ml_dtypes.bfloat16),
    **{name: np.dtype(name) for name in LAPACK_DTYPES},
}
PIVOT_DTYPE: DType = np.dtype(np.int32)
