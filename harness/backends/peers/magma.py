"""MAGMA, as PyTorch's CUDA builds carry it: the operations that PyTorch sends to it on request."""

from collections.abc import Callable
from functools import cache
from threading import Lock
from typing import Any

import torch

from harness.backends.peers.conventions import decline_if, matrices_only, unambiguous

if not torch.cuda.has_magma:
    raise ImportError("this build of PyTorch has no MAGMA.")
if torch.__version__ >= "2.12":
    raise ImportError("it needs PyTorch 2.11 or older: later ones call cuSOLVER in MAGMA's place.")

__version__ = f"MAGMA of PyTorch {torch.__version__}"


@cache
def _earlier_preferences() -> tuple[list[Any], Lock]:
    """One for each call in progress. It is a function so that a finding's script can quote it."""
    return [], Lock()


def _on_magma(routine: Callable[..., Any], *operands: Any, **options: Any) -> Any:
    """The preference holds for all threads, so only the last call to end may take it back."""
    earlier, lock = _earlier_preferences()
    with lock:
        earlier.append(torch.backends.cuda.preferred_linalg_library())
        torch.backends.cuda.preferred_linalg_library("magma")
    try:
        return routine(*operands, **options)
    finally:
        with lock:
            torch.backends.cuda.preferred_linalg_library(earlier.pop())


def lu_factor(a: Any) -> Any:
    return _on_magma(torch.linalg.lu_factor, a)


@matrices_only
def lu_solve(lu: Any, pivots: Any, b: Any) -> Any:
    decline_if(lu.shape[:-1] != pivots.shape, "pivots must have their factor's batch shape")
    return _on_magma(torch.linalg.lu_solve, lu, pivots, b)


def solve(a: Any, b: Any) -> Any:
    return _on_magma(torch.linalg.solve, a, unambiguous(b, a))


def inv(a: Any) -> Any:
    return _on_magma(torch.linalg.inv, a)


def slogdet(a: Any) -> Any:
    return _on_magma(torch.linalg.slogdet, a)


def cholesky(a: Any, *, upper: bool = False) -> Any:
    return _on_magma(torch.linalg.cholesky, a, upper=upper)


@matrices_only
def cholesky_solve(factor: Any, b: Any, *, upper: bool = False) -> Any:
    return _on_magma(torch.cholesky_solve, b, factor, upper=upper)
