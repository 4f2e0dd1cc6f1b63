"""Random choices for recipes, written once for Hypothesis and for the fixed covering set."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from msgspec.structs import replace

from harness.cases.families import MIXED, SIDES, families
from harness.cases.layouts import FAR, FEATURES
from harness.cases.recipe import Form, Recipe
from harness.cases.support import Support

T = TypeVar("T")

FLAGS = ("upper", "unit_diagonal", "hermitian", "unchecked")
# On real operands a complex one stands for the sum of its parts.
SCALARS = ("1", "0", "-1", "2", "0.3", "-1.7", "0.6-1.1j", "0.7j", "1+0.4j", "1.3+0j")
NEAR_FEATURES = tuple(feature for feature in FEATURES if feature not in FAR)

_BATCHES = ((), (2,), (3,), (1,), (5,), (2, 3), (3, 1), (17,), (2, 1, 2), (33,))


@dataclass(frozen=True)
class Chooser:
    """Every list of choices has the plainest first."""

    below: Callable[[int], int]

    @classmethod
    def fixed(cls) -> "Chooser":
        """One that makes the same choices in every run and under every version of Python."""
        source = random.Random(0)
        return cls(lambda count: int(source.random() * count))

    def one(self, choices: Sequence[T]) -> T:
        return choices[self.below(len(choices))]

    def rarely(self, one_in: int = 4) -> bool:
        return self.below(one_in) == one_in - 1

    def size(self, largest: int) -> int:
        """Small more often than large, and often beside a power of two."""
        size = 1 + self.below(self.one((4, 9, min(17, largest), largest)))
        return (1 << size.bit_length() - 1) + self.one((0, 1)) if self.rarely() else size

    def plain(self, support: Support, largest: int) -> Recipe:
        m, n, k = (self.size(largest) for _ in "mnk")
        batch, seed = self.one(_BATCHES), self.below(2**32)
        return self.options(Recipe(support.op, support.dtype, m, n, k, batch, seed=seed))

    def options(self, recipe: Recipe) -> Recipe:
        flags = tuple(flag for flag in FLAGS if self.rarely(4 if flag == "unchecked" else 2))
        # alpha = 0 would leave the product itself untested.
        alpha = self.one([scalar for scalar in SCALARS if scalar != "0"])
        return replace(recipe, flags=flags, alpha=alpha, beta=self.one(SCALARS))

    def values(self, recipe: Recipe) -> Recipe:
        family = MIXED if self.rarely(3) else self.one(families(recipe.op))
        sides = self.one(SIDES) if self.rarely(2) else "random"
        return replace(recipe, family=family, sides=sides, unread=self.one((None, "junk")))

    def layout(self) -> tuple[str, ...]:
        return tuple(self.one(NEAR_FEATURES) for _ in range(self.below(4)))

    def layouts(self, recipe: Recipe) -> Recipe:
        forms = (replace(recipe.form(r.name), layout=self.layout()) for r in recipe.cast.roles)
        return replace(recipe, forms=tuple(forms))

    def broadcasts(self, recipe: Recipe) -> Recipe:
        forms = []
        for role in recipe.cast.roles:
            form = recipe.form(role.name)
            if not role.is_companion:
                form = Form(role.name, form.layout, self._axes(), self.rarely(6))
            forms.append(form)
        return replace(recipe, forms=tuple(forms))

    def _axes(self) -> str | None:
        return "".join(self.one("x1") for _ in range(self.below(4))) if self.rarely(2) else None
