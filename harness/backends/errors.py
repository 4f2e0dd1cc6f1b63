"""The ways in which a call can go wrong that are not the function's own exceptions."""

import re

_OUT_OF_MEMORY = re.compile(
    r"out of memory|can't allocate memory|RESOURCE_EXHAUSTED|ALLOC_FAILED|std::bad_alloc"
    r"|cudaErrorMemoryAllocation",
    re.IGNORECASE,
)


class DeviceFault(RuntimeError):
    """The CUDA context is poisoned: every later call in this process would fail."""


class WrongReturnError(TypeError):
    """The function returned something other than its results. This never reports a bad matrix."""


def is_out_of_memory(error: BaseException) -> bool:
    """Libraries agree on no exception type for this, so their messages are read too."""
    return isinstance(error, MemoryError) or _OUT_OF_MEMORY.search(str(error)) is not None
