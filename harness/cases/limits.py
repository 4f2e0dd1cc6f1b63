"""Moving recipes inside a backend's limits, so that a limited kernel loses no cases."""

from collections.abc import Iterable
from math import prod

from msgspec.structs import replace

from harness.cases.layouts import FEATURES, layouts_of
from harness.cases.recipe import Form, Recipe
from harness.cases.roles import Role
from harness.cases.support import Support
from harness.cases.valid import keyword_of, valid

# Rounding sizes up may grow a case to this, which still holds 2¹⁶ + 1 matrices of 16×16.
_MOST_ELEMENTS = 2**24 + 2**16


def allowed_layouts(support: Support) -> frozenset[str]:
    available = layouts_of(support.arrays)
    return available if support.layouts is None else available & support.layouts


def fit(recipe: Recipe, support: Support) -> Recipe:
    """The nearest valid recipe inside the limits."""
    recipe = valid(_fit_keywords(replace(recipe, precision=support.precision), support))
    if support.multiple_of > 1 or support.max_size is not None:
        recipe = _fit_sizes(recipe, support)
    return valid(_fit_layouts(recipe, support))


def fit_all(recipes: Iterable[Recipe], support: Support) -> list[Recipe]:
    """Each fitted and given values of its own.

    Those that the operation makes alike count once. Those that only the limits make alike stay.
    """
    distinct = dict.fromkeys(valid(recipe) for recipe in recipes)
    return [fit(replace(recipe, seed=seed), support) for seed, recipe in enumerate(distinct)]


def _fit_keywords(recipe: Recipe, support: Support) -> Recipe:
    named = support.keywords
    return replace(
        recipe,
        flags=tuple(flag for flag in recipe.flags if keyword_of(flag) in named),
        alpha=recipe.alpha if "alpha" in named else "1",
        beta=recipe.beta if "beta" in named else "1",
        out=recipe.out if "out" in named else None,
    )


def _fit_sizes(recipe: Recipe, support: Support) -> Recipe:
    step, allowance = support.multiple_of, max(recipe.elements, _MOST_ELEMENTS)
    # Unequal small sizes stay unequal, unless the case is large already.
    spread = 4 if recipe.elements < 2**12 else 1
    sizes = {name: _fit_size(size, support, spread) for name, size in recipe.sizes.items()}
    if step > 1:
        forms = tuple(_without_unit_sizes(form) for form in recipe.forms)
        recipe = replace(recipe, forms=forms)
    recipe = replace(recipe, **sizes)
    while recipe.elements > allowance:
        longest = max(recipe.sizes, key=recipe.sizes.__getitem__)
        if recipe.items > 1 and recipe.items >= recipe.size // step:
            recipe = replace(recipe, batch=(prod(recipe.batch) // 2,))
        elif recipe.size > step:
            recipe = replace(recipe, **{longest: recipe.size // (2 * step) * step})
        else:
            break
    return recipe


def _fit_size(size: int, support: Support, spread: int) -> int:
    step = support.multiple_of
    steps = -(-size // step)
    if 0 < size < step:
        steps = (size - 1) % spread + 1
    if support.max_size is not None and steps * step > support.max_size:
        # Mostly the limit itself, where a kernel's buffers are full, and sometimes just under it.
        most = support.max_size // step
        steps = most - 1 if size % 4 == 3 and most > 1 else most
    return steps * step


def _without_unit_sizes(form: Form) -> Form:
    axes = form.axes
    if form.name == "c" and axes is not None:
        axes = axes[:-2] + "xx"
    return replace(form, axes=axes, vector=False)


def _fit_layouts(recipe: Recipe, support: Support) -> Recipe:
    allowed = allowed_layouts(support)
    # A kernel that does not take contiguous arrays gets the plainest layout that it does take.
    plainest = [name for name in FEATURES if name in allowed and "contiguous" not in allowed][:1]

    def inside(layout: tuple[str, ...]) -> tuple[str, ...]:
        return tuple([feature for feature in layout if FEATURES[feature] in allowed] or plainest)

    def fitted(role: Role) -> Form:
        form = recipe.form(role.name)
        return replace(form, layout=inside(form.layout))

    alias = recipe.alias
    if alias and not _alias_needs(alias) <= allowed:
        alias = None
    out = None if recipe.out is None else inside(recipe.out)
    return replace(recipe, forms=tuple(map(fitted, recipe.cast.roles)), out=out, alias=alias)


def _alias_needs(alias: str) -> set[str]:
    if alias == "b=a.T":
        return {"contiguous", "column-major"}
    return {"contiguous", "offset"} if alias.startswith("out~") else set()
