"""Finding what a failure needs, by calls that differ from the failing one in one respect.

A condition counts only if the case is judged without it, and passes. A case that is declined
instead, or that the backend's limits forbid, shows nothing.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from dataclasses import replace as changed
from typing import TypeAlias

from msgspec.structs import replace

from harness.cases.limits import fit
from harness.cases.recipe import Form, Recipe
from harness.cases.shrink import smaller
from harness.cases.support import Support
from harness.judging.diagnosis.patterns import ACCURACY, COARSE_STEP, CONVENTION
from harness.records.model import Fingerprint
from harness.verify.diagnosis.accuracy import NEAR_MISS, inaccuracy
from harness.verify.diagnosis.conditions import (
    THREADS,
    Condition,
    Weight,
    conditions_of,
    most_telling,
)
from harness.verify.properties.outcome import Outcome
from harness.verify.shrinking import shrink
from harness.verify.units import CRASH_KINDS, Failure

# An ordinary call and its examination. None if there is no time for it, or it fails as is known.
RecipeRunner: TypeAlias = Callable[[Recipe], Outcome | None]

_WRONG_RESULT = ("wrong-value", "wrong-shape", "inexact", "lost-precision")
_SEEDS = 3  # a small case may pass by luck
_MANY_SEEDS = 24  # for a fault that only some values show
_CHEAP_WORK = 10**5  # multiplications in a case that may be repeated so often
_SMALL = 8  # sizes up to this are needed just to have some entries
_ENOUGH = 4  # along each dimension, for a pattern to be no coincidence
_LARGEST_PICTURE = 300


def fingerprint_of(failure: Failure) -> Fingerprint:
    """Without experiments: the cause that the check named, or else all of the case's conditions."""
    outcome = failure.outcome
    if outcome.kind == "lost-precision" and outcome.cause:
        return Fingerprint("wrong-value", pattern=ACCURACY, by_values=True)
    if outcome.cause and outcome.kind not in (*CRASH_KINDS, *_WRONG_RESULT):
        return Fingerprint(outcome.kind, pattern=outcome.cause)
    conditions = most_telling(conditions_of(failure.recipe))
    present = _names([one for one in conditions if one.weight < Weight.REVEALING])
    if _symptom(outcome) not in ("wrong-value", "raised"):
        return Fingerprint(outcome.kind, present)  # shrinking has removed what it could
    large = tuple(name for name, size in failure.recipe.dimensions if size > _SMALL)
    return Fingerprint(_symptom(outcome), present, large, untested=True)


def _symptom(outcome: Outcome) -> str:
    return "wrong-value" if outcome.kind in _WRONG_RESULT else outcome.kind


def _repeats(recipe: Recipe, seeds: int = _SEEDS) -> list[Recipe]:
    return [replace(recipe, seed=recipe.seed + i) for i in range(seeds)]


def _names(conditions: list[Condition]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(one.name for one in conditions))


@dataclass(frozen=True)
class Experiments:
    """On one failure. `serial` has no library threads, and is given if `examine` has them."""

    failure: Failure
    support: Support
    examine: RecipeRunner
    serial: RecipeRunner | None = None

    def diagnosed(self) -> Failure:
        """The failure, with its cause, its fingerprint and a map of its wrong entries."""
        outcome = self.failure.outcome
        if outcome.kind == "lost-nan" and (plain := self._without_defect()):
            other = changed(self, failure=plain).diagnosed().outcome
            outcome = changed(outcome, cause=other.cause, fingerprint=other.fingerprint)
            return changed(self.failure, outcome=outcome)
        # A solver's probe measures bits, and only guesses that a narrow format lost them.
        is_guess = outcome.kind == "lost-precision" and self.support.operation.matrix is not None
        if not (is_guess or fingerprint_of(self.failure).untested):
            return self.failure
        if (found := self._isolated()) is None:
            return self.failure
        recipe, needs = found
        if self.serial and (alone := self.serial(recipe)) and alone.status == "pass":
            needs = {THREADS}
        result = self._conclusion(recipe, most_telling(needs))
        confirms_guess = not result.cause or COARSE_STEP in result.cause
        if is_guess and outcome.cause and confirms_guess:
            return self.failure
        cause = result.cause
        if any(map(str.isdigit, cause)) and recipe.dimensions != self.failure.recipe.dimensions:
            cause += f" (seen in the smaller case {str(recipe).partition(': ')[2]})"
        outcome = changed(
            outcome,
            cause=cause or outcome.cause,
            fingerprint=result.fingerprint,
            entries=result.entries,
        )
        return changed(self.failure, outcome=outcome)

    def _without_defect(self) -> Failure | None:
        """If that is wrong too, a NaN is lost only because its entry is never used."""
        recipe = fit(replace(self.failure.recipe, defect=None), self.support)
        outcome = self.examine(recipe)
        return Failure(recipe, outcome) if outcome and outcome.kind == "wrong-value" else None

    def _fails(self, recipe: Recipe) -> Outcome | None:
        """The outcome, if it has the failure's symptom."""
        outcome = self.examine(recipe)
        alike = outcome and outcome.wrong and _symptom(outcome) == _symptom(self.failure.outcome)
        return outcome if alike else None

    def _passes(self, recipe: Recipe) -> bool:
        return (outcome := self.examine(recipe)) is not None and outcome.status == "pass"

    def _is_rare(self, recipe: Recipe) -> bool:
        """Whether the case passes with other values of the same kind."""
        return not all(map(self._fails, _repeats(recipe)))

    def _isolated(self) -> tuple[Recipe, set[Condition]] | None:
        """The simplest ordinary call that fails like it, and the conditions that this needs."""
        recipe = self.failure.recipe
        if recipe.defect:
            sound = fit(replace(recipe, defect=None), self.support)
            if all(map(self._passes, _repeats(sound))):
                return recipe, conditions_of(recipe, but=sound.traits)
            recipe = next(filter(self._fails, _repeats(sound)), sound)
        if self._passes(recipe):
            return None  # it takes the values, or the calls, of its own property
        if recipe.alias == "b=a.T":  # which also gives b the other order than a
            a, b = (operand.name for operand in recipe.operands[-2:])
            order = () if "column-major" in recipe.form(a).layout else ("column-major",)
            forms = (*recipe.forms, Form(b, order))
            apart = fit(replace(recipe, alias=None, forms=forms), self.support)
            recipe = apart if self._fails(apart) else recipe
        while True:
            recipe = self._shrunk(recipe)
            needs, plainer = self._needs(recipe)
            if plainer is None:
                return (recipe, needs) if needs or self._fails(recipe) else None
            recipe = plainer

    def _shrunk(self, recipe: Recipe) -> Recipe:
        outcome = self.failure.outcome

        def check(neighbour: Recipe) -> Outcome | None:
            return outcome if self._fails(neighbour) else None

        return shrink(Failure(recipe, outcome), self.support, check, math.inf).recipe

    def _needs(self, recipe: Recipe) -> tuple[set[Condition], Recipe | None]:
        """Or else a case with fewer traits that fails too."""
        needs = set()
        is_rare = self._is_rare(recipe)
        for neighbour in self._with_fewer_traits(recipe):
            is_cheap = neighbour.work <= _CHEAP_WORK
            repeats = _repeats(neighbour, _MANY_SEEDS if is_rare and is_cheap else _SEEDS)
            if failing := next(filter(self._fails, repeats), None):
                return set(), failing
            removed = conditions_of(recipe, but=neighbour.traits)
            if len(removed) != 1 or not all(map(self._passes, repeats)):
                continue
            # An option changes the rounding, as other values do, so it can hide a fault by luck.
            is_option = neighbour.option_traits != recipe.option_traits
            if not is_option or self._recurs(recipe, len(repeats)):
                needs |= removed
        return needs, None

    def _recurs(self, recipe: Recipe, seeds: int) -> bool:
        """Whether the case fails with any other values of the same kind."""
        return any(map(self._fails, _repeats(recipe, seeds)[1:]))

    def _with_fewer_traits(self, recipe: Recipe) -> Iterator[Recipe]:
        sizes = recipe.sizes
        filled = recipe.resized(**{name: size or 1 for name, size in sizes.items()})
        candidates = [
            *(one for one in smaller(recipe, self.support) if one.sizes == sizes),
            fit(replace(filled, batch=tuple(size or 1 for size in recipe.batch)), self.support),
        ]
        if recipe.is_wide:
            candidates.append(
                fit(recipe.resized(**dict.fromkeys(sizes, recipe.size)), self.support)
            )
        return (one for one in candidates if set(one.traits) < set(recipe.traits))

    def _conclusion(self, recipe: Recipe, needs: list[Condition]) -> Outcome:
        symptom, large = _symptom(self.failure.outcome), self._large_dimensions(recipe)
        seen = None if recipe.defect else self._fails(self._at_least(recipe, _ENOUGH))
        seen = seen or self._fails(recipe) or self.failure.outcome
        if large:
            seen = changed(seen, entries=self._picture(recipe, seen).entries)

        if needs and needs[0].weight < Weight.REVEALING:
            by_convention = seen.fingerprint and seen.fingerprint.pattern == CONVENTION
            first = needs[0]
            cause = seen.cause if by_convention and first.weight == Weight.TELLING else first.cause
            fingerprint = Fingerprint(symptom, _names(needs), by_values=first.is_hard)
            return changed(seen, cause=cause, fingerprint=fingerprint)

        if self._is_rare(recipe):  # a batch may only give it more chances
            needs = [one for one in needs if one.weight != Weight.COMMON]
        pattern, cause = self._pattern(recipe, seen, large, needs[0] if needs else None)
        is_hard = any(one.is_hard for one in needs) or self._is_rare(recipe)
        if pattern == ACCURACY:
            needs, large = [], ()
        elif pattern or large:
            needs = [one for one in needs if one.weight != Weight.REVEALING]
        by_values = pattern == ACCURACY or (is_hard and not pattern)
        fingerprint = Fingerprint(symptom, _names(needs), large, pattern, by_values)
        return changed(seen, cause=cause, fingerprint=fingerprint)

    def _pattern(
        self, recipe: Recipe, seen: Outcome, large: tuple[str, ...], need: Condition | None
    ) -> tuple[str, str]:
        """The pattern and the cause of a fault on ordinary operands. Either may be empty."""
        # In a special matrix, entries may be zero or tie for reasons of their own.
        if seen.fingerprint and not (need and need.is_hard and recipe.operation.matrix):
            return seen.fingerprint.pattern, seen.cause
        if seen.kind == "wrong-value" or (need and need.is_hard):
            cause = inaccuracy(self._at_least(recipe, _ENOUGH), seen, self.support, self.examine)
            if cause or (seen.ratio or math.inf) < NEAR_MISS:
                return ACCURACY, cause
        if large and seen.entries and seen.entries.is_edge:
            return "edge", "the tiles after the first, or a last partial one, are wrong"
        return "", (self._threshold(recipe, large) if large else "") or (need.cause if need else "")

    def _at_least(self, recipe: Recipe, least: int) -> Recipe:
        sizes = {name: size and max(size, least) for name, size in recipe.sizes.items()}
        return fit(recipe.resized(**sizes), self.support)

    def _large_dimensions(self, recipe: Recipe) -> tuple[str, ...]:
        least = fit(recipe.resized(**dict.fromkeys(recipe.sizes, 1)), self.support).sizes
        large = [name for name, size in recipe.sizes.items() if size > max(_SMALL, least[name])]
        return (*large, *["batch"] * (recipe.items > _SMALL))

    def _picture(self, recipe: Recipe, seen: Outcome) -> Outcome:
        """The smallest case has the fault in its last row alone. A larger one shows its extent."""
        if recipe.size > _LARGEST_PICTURE or recipe.items > _SMALL:
            return seen
        larger = self._fails(self._at_least(recipe, recipe.size * 3 // 2))
        is_alike = larger and larger.entries and larger.fingerprint == seen.fingerprint
        return larger if larger and is_alike else seen

    def _threshold(self, recipe: Recipe, large: tuple[str, ...]) -> str:
        """Words for a fault that sets in at some size, if the nearest smaller case does pass."""
        below = (one for one in smaller(recipe, self.support) if one.traits == recipe.traits)
        nearest = max(below, key=lambda one: one.work, default=None)
        if nearest is None or not all(map(self._passes, _repeats(nearest))):
            return ""
        if self._is_rare(recipe):
            return ""
        sizes = {"batch": recipe.items} | recipe.sizes
        where = ", ".join(f"{name}={sizes[name]}" for name in large)
        return (
            f"a tile's remainder, or another code path, is wrong at {where}, and smaller sizes pass"
        )
