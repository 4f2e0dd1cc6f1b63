"""How much each budget buys. Budgets count cases, so a slow machine runs the same ones."""

from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Budget:
    level: int
    examples: int  # drawn at random for a property of ordinary weight
    largest: int  # the largest dimension that is drawn

    def pick(self, quick: T, standard: T, deep: T | None = None) -> T:
        """This budget's choice; `deep` defaults to that of `standard`."""
        return (quick, standard, standard if deep is None else deep)[self.level]


BUDGETS = {
    "quick": Budget(level=0, examples=4, largest=20),
    "standard": Budget(level=1, examples=25, largest=70),
    "deep": Budget(level=2, examples=400, largest=200),
}
