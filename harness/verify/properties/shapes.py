"""Empty dimensions, broadcasting and vectors; and each dimension in turn made huge."""

from collections.abc import Iterator
from itertools import product

from msgspec.structs import replace

from harness.cases import stations
from harness.cases.budget import Budget
from harness.cases.choices import Chooser
from harness.cases.recipe import Form, Recipe
from harness.cases.roles import CASTS
from harness.cases.stations import shaped
from harness.cases.support import Support
from harness.verify.properties.base import Property

# A batch, and how the first and the last operand broadcast to it.
_BROADCASTS = (
    ((4,), "1", None),
    ((4,), None, "1"),
    ((4,), "", None),
    ((4,), None, ""),
    ((2, 3), "x1", "1x"),
    ((2, 3), "x", "x1"),
    ((3, 3), "x1", "x"),
    ((2, 3), None, None),
)
_MORE_BROADCASTS = (
    ((2, 3), None, "x1"),
    ((2, 3), "x1", None),
    ((3, 2), "x", None),
    ((3, 2), None, "x"),
    ((1,), "", None),
    ((1, 1), None, ""),
    ((2, 3, 2), "x1x", "x1"),
    ((2, 2, 3, 2), "1x1x", "x1x1"),
    ((2, 1, 2, 1, 3), None, None),
    ((0,), "1", None),
    ((0,), None, ""),
    ((2, 0), "x1", "x"),
    ((70,), "", None),
    ((70,), None, "1"),
)
_ADDENDS = ("", "x", "1", "1x", "x1", "11", "xx", "1xx", "x1x", "xx1", "x11")


class Shapes(Property):
    name = "shapes"
    weight = 2

    def cover(self, support: Support, budget: Budget) -> Iterator[Recipe]:
        yield from _empties(support, budget)
        yield from _broadcasts(support, budget)
        yield from _vectors(support, budget)
        yield from _addends(support, budget)
        if support.own:
            yield from _companions(support)

    def vary(self, recipe: Recipe, choose: Chooser) -> Recipe:
        if choose.rarely(6):
            recipe = replace(recipe, **{choose.one(recipe.cast.dimensions): 0})
        if choose.rarely(12):
            recipe = replace(recipe, batch=(*recipe.batch, 0))
        return choose.broadcasts(recipe)


def _empties(support: Support, budget: Budget) -> Iterator[Recipe]:
    names = CASTS[support.op].dimensions
    emptied = [{name: 0} for name in names] + [dict.fromkeys(names, 0)]
    sites = budget.pick([stations.batched(support)], stations.stations(support, budget)[:3])
    for site in sites:
        for beta in budget.pick(["-1.7"], ["-1.7", "1", "0"]):
            scaled = replace(site, alpha="0.3", beta=beta)
            yield from (replace(scaled, **sizes) for sizes in emptied)
            yield from (replace(scaled, batch=batch) for batch in ((0,), (2, 0)))


def _broadcasts(support: Support, budget: Budget) -> Iterator[Recipe]:
    cast, choose = CASTS[support.op], Chooser.fixed()
    if cast.batching != "broadcast":
        return
    first, last = cast.matrix.name, cast.roles[-1].name
    alone = cast.roles[-1].content not in ("right", "sides")
    for index, site in enumerate(stations.stations(support, budget)[1:]):
        more = _MORE_BROADCASTS if budget.level and not index else ()
        for batch, left, right in (_BROADCASTS[::2] if index else _BROADCASTS) + more:
            forms = () if alone else (Form(first, axes=left), Form(last, axes=right))
            recipe = replace(site, batch=batch, forms=forms)
            yield choose.options(recipe) if index else recipe
    for _, left, right in budget.pick((), () if alone else _BROADCASTS[:4]):
        forms = (Form(first, axes=left), Form(last, axes=right))
        yield replace(stations.crowded(support), forms=forms)
        yield replace(shaped(support, 140, 133, 5, (3,)), forms=forms)


def _vectors(support: Support, budget: Budget) -> Iterator[Recipe]:
    if support.op != "matmul" and not CASTS[support.op].has_sides:
        return
    a, b = Form("a", vector=True), Form("b", vector=True)
    choices = [(a,), (b,), (a, b)] if support.op == "matmul" else [(b,)]
    # With all sizes equal, nothing but the rules tells a matrix from a stack of vectors.
    cube = shaped(support, 3, 3, 3, (3,))
    sites = [*stations.stations(support, budget), cube]
    sites += budget.pick([], [stations.crowded(support), stations.large(support)])
    for site, forms in product(sites, choices):
        yield replace(site, forms=forms)
    yield replace(cube, forms=(Form("b", axes=""),))
    yield replace(cube, batch=(2, 3), forms=(b,))
    yield replace(cube, m=0, n=0, k=0, forms=(b,))


def _addends(support: Support, budget: Budget) -> Iterator[Recipe]:
    if CASTS[support.op].role("c"):
        cube = shaped(support, 4, 4, 4, (4,))  # where a row and a column of c can be confused
        sites = budget.pick([cube], [cube, stations.batched(support), stations.blocked(support)])
        for site, axes in product(sites, _ADDENDS):
            yield replace(site, beta="0.3", forms=(Form("c", axes=axes),))
        for site in budget.pick([], [stations.crowded(support), stations.large(support)]):
            yield from (replace(site, forms=(Form("c", axes=axes),)) for axes in ("x", "x1"))
        yield replace(cube, k=0, beta="2", forms=(Form("c", axes="x"),))


def _companions(support: Support) -> Iterator[Recipe]:
    """Pivots and tau whose batch is not their factor's, which other libraries do not take."""
    cast = CASTS[support.op]
    for role in cast.roles:
        if role.is_companion:
            for own, factor in (("", None), ("1", None), ("xx", ""), ("x1", "x")):
                forms = (Form(role.name, axes=own), Form(cast.matrix.name, axes=factor))
                yield replace(stations.batched(support), batch=(2, 3), forms=forms)


class Extremes(Property):
    """Grids hold 65,535 blocks along two of their axes."""

    name = "extremes"
    weight = 0

    def cover(self, support: Support, budget: Budget) -> Iterator[Recipe]:
        cast = CASTS[support.op]
        family = "integers" if cast.is_product else "random"
        tiny = replace(shaped(support, 2, 2, 2), family=family)
        if budget.level or support.dtype == "float32":
            yield replace(tiny, k=1, batch=(2**16 + 3,), beta="-1")
        for name in _may_be_huge(support.op):
            for size in budget.pick([2**12 + 3], [2**14 + 1, 2**16 + 3]):
                yield replace(tiny, **{name: size})
            if budget.level:
                yield replace(tiny, **{"m": 1, "n": 1, "k": 1, name: 2**20 + 19})
        if cast.is_product:
            yield from _long_sums(support, budget)
        if budget.level > 1:
            yield replace(tiny, batch=(2**20 + 3,))


def _may_be_huge(op: str) -> str:
    cast = CASTS[op]
    return "m" if cast.matrix.content == "reflectors" else cast.free_dimensions


def _long_sums(support: Support, budget: Budget) -> Iterator[Recipe]:
    """Like terms along each summed dimension: a short accumulator stalls on them."""
    for family, length in product(("ones", "constant"), budget.pick([4099], [300, 4099, 20011])):
        yield replace(shaped(support, 2, 2, length), family=family)
        if CASTS[support.op].batching == "summed":
            yield replace(shaped(support, 2, 2, 1, (length,)), family=family)
