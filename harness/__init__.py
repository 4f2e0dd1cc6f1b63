"""Verify, time and compare linear algebra routines."""

from harness.contract.errors import LinAlgError

__all__ = ["LinAlgError"]
