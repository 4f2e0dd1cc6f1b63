"""One record for each operation: what it takes, how it is judged and what it costs."""

from harness.operations.table import OPERATIONS, Operation

__all__ = ["OPERATIONS", "Operation"]
