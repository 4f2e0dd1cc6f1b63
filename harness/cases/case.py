"""The arguments of one call."""

from dataclasses import dataclass
from typing import Any

from harness.cases.operand import Operand
from harness.cases.recipe import Recipe
from harness.contract.dtypes import Array


@dataclass(frozen=True, eq=False)
class Case:
    """All that a check needs, so that a saved case replays without its seed."""

    recipe: Recipe
    operands: tuple[Operand, ...]
    options: dict[str, Any]  # only those that differ from the default; `check` is among them
    out: Operand | None = None

    def values(self) -> tuple[Array, ...]:
        return tuple(operand.value() for operand in self.operands)
