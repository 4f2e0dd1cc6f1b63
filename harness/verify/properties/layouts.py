"""Strides and alignment, of the operands and of `out`."""

from collections.abc import Iterator
from itertools import cycle, product
from typing import TypeAlias

from msgspec.structs import replace

from harness.backends.backend import Backend
from harness.cases import stations
from harness.cases.budget import Budget
from harness.cases.case import Case
from harness.cases.choices import NEAR_FEATURES, Chooser
from harness.cases.recipe import Form, Recipe
from harness.cases.roles import CASTS
from harness.cases.stations import modes, shaped
from harness.cases.support import Support
from harness.verify.properties.base import Property
from harness.verify.properties.checks import call_and_judge, softened
from harness.verify.properties.outcome import Outcome

_Layouts: TypeAlias = list[tuple[str, ...]]

_SINGLE: _Layouts = [(feature,) for feature in NEAR_FEATURES]
# A transposed operand goes to BLAS by a flag, and then has a leading dimension of its own.
_TRANSPOSED: _Layouts = [
    ("column-major", feature)
    for feature in ("padded", "padded-batch", "stepped", "offset", "conjugated", "negative-rows")
]
# Those that a fast path is likely to accept, and then get wrong.
_TEMPTING: _Layouts = [
    ("column-major",),
    ("offset",),
    ("padded",),
    ("padded-aligned",),
    ("padded-batch",),
    ("stepped",),
    ("column-major", "padded"),
    ("negative",),
    ("conjugated",),
    ("zero-batch",),
]


def _all_in(recipe: Recipe, layout: tuple[str, ...]) -> Recipe:
    return replace(recipe, forms=tuple(Form(role.name, layout) for role in recipe.cast.roles))


class Layouts(Property):
    name = "layouts"
    weight = 3

    def applies(self, support: Support) -> bool:
        return support.arrays != "jax"

    def cover(self, support: Support, budget: Budget) -> Iterator[Recipe]:
        single, batched, *larger = stations.stations(support, budget)
        for layout in _SINGLE + _TRANSPOSED:
            yield _all_in(batched, layout)
        yield from _each_operand(batched, budget.pick(_TEMPTING[:3], _SINGLE + _TRANSPOSED))
        for site in (single, *larger, *budget.pick([stations.aligned(support)], [])):
            layouts = budget.pick(_TEMPTING[:3], _TEMPTING)
            yield from map(_all_in, cycle(modes(site)), layouts)
        yield from _special_shapes(support, budget)
        if budget.level:
            yield from _each_operand(stations.aligned(support), _TEMPTING[:3])
            for site in stations.outposts(support, budget):
                layouts = [*_TEMPTING[:3], ("stepped", "padded-batch", "negative")]
                yield from (_all_in(site, layout) for layout in layouts)
        if batched.cast.is_product:
            for site, alias in product((single, batched, *larger), ("b=a", "b=a.T")):
                yield replace(site, alias=alias)

    def vary(self, recipe: Recipe, choose: Chooser) -> Recipe:
        recipe = choose.broadcasts(recipe) if choose.rarely(3) else recipe
        return choose.layouts(choose.values(recipe))


def _each_operand(site: Recipe, layouts: _Layouts) -> Iterator[Recipe]:
    """One operand at a time, since two faults in reading strides can cancel."""
    for role, layout in product(site.cast.roles, layouts):
        yield replace(site, forms=(Form(role.name, layout),))


def _special_shapes(support: Support, budget: Budget) -> Iterator[Recipe]:
    """Square, where a transpose keeps the shape; size 1, where a stride means nothing."""
    cast = CASTS[support.op]
    for mode in modes(shaped(support, 4, 4, 4, (4,))):
        yield from _each_operand(mode, budget.pick(_TEMPTING[:1], _TEMPTING[:1] + _TRANSPOSED[:1]))
    thin = [("padded-units",), ("column-major",), ("stepped",), ("padded",), ("negative",)]
    for name, layout in product(cast.dimensions, budget.pick(thin[:2], thin)):
        yield _all_in(replace(shaped(support, 5, 4, 3, (1,)), **{name: 1}), layout)
    for layout in (("padded-batch",), ("permuted",)):
        yield _all_in(shaped(support, 5, 4, 3, (2, 3)), layout)
    for layout in budget.pick(thin[2:3], thin[2:]):
        yield replace(stations.batched(support), forms=(Form("b", layout, vector=True),))
        yield replace(stations.batched(support), forms=(Form("c", layout, axes="x"),))
        yield replace(stations.batched(support), forms=(Form(cast.matrix.name, layout, axes="1"),))


class Out(Property):
    """`out` starts as NaN, inside a poisoned buffer."""

    name = "out"

    def applies(self, support: Support) -> bool:
        return "out" in support.keywords and support.arrays != "jax"

    def cover(self, support: Support, budget: Budget) -> Iterator[Recipe]:
        single, batched, *larger = stations.stations(support, budget)
        for layout in [(), *budget.pick(_TEMPTING, _SINGLE + _TRANSPOSED)]:
            yield replace(batched, out=layout, beta="0.3")
        for site in (single, *larger, *stations.outposts(support, budget)):
            layouts = [(), *_TEMPTING[: budget.pick(1, 3 if site.work < 10**6 else 1)]]
            for layout, mode in zip(layouts, cycle(modes(site))):
                yield replace(mode, out=layout)
        for name in CASTS[support.op].dimensions:
            yield replace(batched, out=(), beta="2", **{name: 0})
            yield replace(batched, out=("padded",), **{name: 1})
        yield replace(batched, out=(), batch=(0,), beta="0")
        yield replace(batched, out=("padded-batch",), batch=(2, 3), forms=(Form("b", axes="x"),))
        gaps = [("padded",), ("stepped",)]
        for site, name, layout in product((batched, replace(batched, k=1)), "ab", gaps):
            yield replace(site, out=layout, forms=(Form(name, vector=True),))
        yield from (replace(mode, out=(), unread="junk") for mode in modes(batched))
        if batched.cast.role("c"):
            yield from _with_addend([batched, *larger], budget)

    def vary(self, recipe: Recipe, choose: Chooser) -> Recipe:
        recipe = choose.layouts(choose.broadcasts(recipe)) if choose.rarely(2) else recipe
        return replace(recipe, out=choose.layout(), alias=choose.one((None, "out=c")))


def _with_addend(sites: list[Recipe], budget: Budget) -> Iterator[Recipe]:
    for site in sites:
        for alpha, beta in (("1", "1"), ("-1.7", "0.3"), ("2", "0"), ("0", "2")):
            yield replace(site, out=(), alpha=alpha, beta=beta)
            yield replace(site, out=(), alias="out=c", alpha=alpha, beta=beta)
    in_place = replace(sites[0], out=(), alias="out=c", beta="-1.7")
    for layout in budget.pick(_TEMPTING[:3], _TEMPTING):
        yield replace(in_place, forms=(Form("c", layout),))
    yield from (replace(in_place, k=0), replace(in_place, beta="0", unread="nan"))
    yield replace(sites[0], out=(), forms=(Form("c", axes="x"),))


class Overlap(Out):
    """`out` shares memory with an input, other than as the in-place form."""

    name = "overlap"
    weight = 0.5

    def advisory(self, support: Support) -> bool:
        return True

    def cover(self, support: Support, budget: Budget) -> Iterator[Recipe]:
        for site in stations.stations(support, budget):
            yield from (replace(site, out=(), alias=alias) for alias in _aliases(support.op))

    def vary(self, recipe: Recipe, choose: Chooser) -> Recipe:
        return replace(choose.layouts(recipe), out=(), alias=choose.one(_aliases(recipe.op)))

    def check(self, backend: Backend, case: Case) -> Outcome:
        return softened(call_and_judge(backend, case))


def _aliases(op: str) -> list[str]:
    names = [role.name for role in CASTS[op].roles if not role.is_companion]
    return [f"out{how}{name}" for name in names for how in "=~" if how + name != "=c"]
