"""Verify, time and compare linear algebra routines."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from harness.contract.errors import LinAlgError
    from harness.verify.judge import assert_correct, judge

__all__ = ["LinAlgError", "assert_correct", "judge"]

# Loaded on first use, because the pytest plugin imports this package into every test run.
_HOMES = {
    "LinAlgError": "harness.contract.errors",
    "assert_correct": "harness.verify.judge",
    "judge": "harness.verify.judge",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
