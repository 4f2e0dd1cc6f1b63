"""What is planted in valid values: NaN, failing matrices, and junk where nothing may be read."""

from math import prod

import numpy as np

from harness.cases.draws import Draws, diagonals
from harness.cases.recipe import Defect, Recipe
from harness.cases.roles import Role
from harness.contract.dtypes import Array

# Row and column; None is the middle. Where one triangle is read, they are mirrored into it.
PLACES: dict[str, tuple[int | None, int | None]] = {
    "first": (0, 0),
    "below": (1, 0),
    "above": (0, 1),
    "middle": (None, None),
    "last": (-1, -1),
    "lower-corner": (-1, 0),
    "upper-corner": (0, -1),
}
DIAGONAL_PLACES = ("first", "middle", "last")
ITEMS = ("last", "first", "middle", "several", "all")

NON_FINITE = ("nan", "inf")
BAD_PIVOTS = ("pivot-zero", "pivot-too-high", "pivot-too-low")

# Only these make a pivot exactly zero, or negative, whatever the order of the arithmetic.
FAILURES: dict[str, tuple[str, ...]] = {
    "lu_factor": ("singular",),
    "solve": ("singular",),
    "inv": ("singular",),
    "lstsq": ("singular",),
    "ldl_factor": ("singular",),
    "cholesky": ("negative", "singular", "indefinite"),
    "lu_solve": BAD_PIVOTS,
    "ldl_solve": BAD_PIVOTS,
}

_ONE_TRIANGLE = ("definite", "symmetric", "triangular", "cholesky", "ldl")


def _index(place: int | None, size: int) -> int:
    return size // 2 if place is None else min(place, size - 1) % size


def _items(which: str, count: int) -> list[int]:
    named = {"first": [0], "middle": [count // 2], "last": [count - 1]}
    if which == "several":
        return sorted({count // 3, (2 * count) // 3, count - 1})
    return named.get(which) or list(range(count))


def _role(recipe: Recipe, defect: Defect) -> Role:
    return next(role for role in recipe.cast.roles if role.name == defect.operand)


def affected(recipe: Recipe) -> Array:
    """Which items of the result's batch hold the recipe's defect."""
    batch = () if recipe.cast.batching == "summed" else recipe.batch
    if recipe.defect is None:
        return np.zeros(batch, bool)
    own = recipe.batch_of(_role(recipe, recipe.defect))
    marked = np.zeros(prod(own), bool)
    marked[_items(recipe.defect.items, marked.size)] = True
    return np.broadcast_to(marked.reshape(own), batch) if batch else np.asarray(marked.any())


def failing_step(recipe: Recipe, defect: Defect) -> int:
    """The 0-based step at which a factorization meets a planted failure."""
    steps = min(recipe.shape(recipe.cast.matrix)[-2:])
    step = _index(PLACES[defect.place][0], steps)
    return max(step, 1) if defect.kind == "indefinite" and steps > 1 else step


def plant(recipe: Recipe, defect: Defect, values: list[Array]) -> None:
    role = _role(recipe, defect)
    core = [getattr(recipe, name) for name in role.core]
    stack = values[recipe.cast.roles.index(role)].reshape(-1, *[1, *core][-2:])
    for item in _items(defect.items, len(stack)):
        if defect.kind in NON_FINITE:
            stack[item][_read_entry(recipe, role, defect, stack[item])] = float(defect.kind)
        elif defect.kind in BAD_PIVOTS:
            wrong = (0, recipe.n + 1, -recipe.n - 1)[BAD_PIVOTS.index(defect.kind)]
            stack[item, 0, failing_step(recipe, defect)] = wrong
        else:
            _make_fail(role, defect.kind, stack[item], failing_step(recipe, defect))


def _read_entry(recipe: Recipe, role: Role, defect: Defect, matrix: Array) -> tuple[int, int]:
    """The entry nearest to the defect's place that the operation has to read."""
    i, j = (_index(p, size) for p, size in zip(PLACES[defect.place], matrix.shape, strict=True))
    if role.content == "reflectors":
        j = min(j, recipe.k - 1, recipe.m - 2)
        return max(i, j + 1), j
    if role.content not in _ONE_TRIANGLE:
        return i, j
    i, j = max(i, j), min(i, j)
    if i == j and "unit_diagonal" in recipe.flags:
        i, j = max(i, 1), max(i, 1) - 1
    return (j, i) if "upper" in recipe.flags else (i, j)


def _make_fail(role: Role, kind: str, a: Array, step: int) -> None:
    if kind == "singular":
        wide = a.shape[0] < a.shape[1]
        if wide or role.content != "general":
            a[step] = 0
        if not wide:
            a[:, step] = 0
    elif kind == "indefinite" and step:
        # The diagonal stays positive, so that only the factorization itself can tell.
        a[step, 0] = a[0, step] = 4 * max(abs(a[0, 0]), abs(a[step, step]))
    else:
        a[step, step] *= -1


def has_unread(recipe: Recipe) -> bool:
    if recipe.cast.role("c"):
        return complex(recipe.beta) == 0
    return recipe.cast.matrix.content in _ONE_TRIANGLE


def spoil_unread(recipe: Recipe, first: Array) -> None:
    """Overwrite what the contract says is ignored, which is always in the first operand."""
    unread = np.ones(first.shape[-2:], bool)
    if not recipe.cast.role("c"):
        unread = np.triu(unread, 0 if "unit_diagonal" in recipe.flags else 1)
        unread = unread.T if "upper" in recipe.flags else unread
    junk = np.asarray(3 * Draws(recipe).sizable(*first.shape))
    if recipe.unread == "nan":
        junk = np.resize([np.nan, np.inf, np.nan, -np.inf, np.nan], first.shape)
    elif not recipe.cast.role("c") and first.size:
        junk *= np.abs(diagonals(first)).max(axis=-1)[..., None, None] / 4
    np.copyto(first, junk.astype(first.dtype), where=unread)
