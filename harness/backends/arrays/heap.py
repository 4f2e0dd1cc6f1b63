"""Dirtying the C heap, from which NumPy and PyTorch take host memory."""

import ctypes
import os
import platform
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache

from harness.backends.arrays.base import DIRT, DIRTY_BLOCKS

_M_PERTURB = -6
# glibc fills new blocks with the complement of the low byte, and takes 0 to mean "off".
_FILL_WITH_DIRT = 0x100 | (DIRT ^ 0xFF)
_LARGEST_CACHED = 2048  # bytes; small blocks come from per-size caches, which glibc does not fill


@contextmanager
def dirty_heap(sizes: Sequence[int], allocate_dirt: Callable[[int], object]) -> Iterator[None]:
    """Free some dirty blocks, and have glibc dirty the rest: large blocks are fresh zero pages."""
    mallopt = _mallopt()
    cached = [size for size in sizes if size <= _LARGEST_CACHED or mallopt is None]
    blocks = [allocate_dirt(size) for size in cached for _ in range(DIRTY_BLOCKS)]
    del blocks
    if mallopt is None:
        yield
        return
    mallopt(_M_PERTURB, _FILL_WITH_DIRT)
    try:
        yield
    finally:
        mallopt(_M_PERTURB, 0)


@cache
def _mallopt() -> Callable[[int, int], int] | None:
    """None without glibc, and where the user has set the fill byte already."""
    if platform.libc_ver()[0] != "glibc" or "MALLOC_PERTURB_" in os.environ:
        return None
    return ctypes.CDLL(None).mallopt
