"""The values of a recipe's operands, before defects and layouts."""

from math import prod

import numpy as np

from harness.cases import matrices, scales, symmetric, terms
from harness.cases.draws import Draws, adjoint, diagonals
from harness.cases.families import MIXED, families
from harness.cases.recipe import Recipe
from harness.cases.roles import Role
from harness.contract.dtypes import DTYPES, PIVOT_DTYPE, Array

# A larger batch repeats these many matrices in random order, which is as good and much cheaper.
_MOST_DISTINCT = 1021
_MOST_DISTINCT_ELEMENTS = 2**22


def operand_values(recipe: Recipe) -> list[Array]:
    """New contiguous arrays of the recipe's type, in the order of the operands."""
    roles, draws = recipe.cast.roles, Draws(recipe)
    if 0 in recipe.shape(recipe.cast.matrix):
        made = [_filler(recipe, role, draws) for role in roles]
    elif recipe.cast.is_product:
        made = _product(recipe, draws)
    else:
        made = _system(recipe, draws)
    return [_typed(recipe, x).reshape(recipe.shape(r)) for x, r in zip(made, roles, strict=True)]


def _typed(recipe: Recipe, values: Array) -> Array:
    dtype = PIVOT_DTYPE if values.dtype.kind == "i" else DTYPES[recipe.dtype]
    with np.errstate(over="ignore", under="ignore"):
        return np.asarray(values, dtype, order="C")


def _filler(recipe: Recipe, role: Role, draws: Draws) -> Array:
    """For the operands of a call that has no arithmetic to do."""
    shape = recipe.shape(role)
    if role.content == "pivots":
        return np.broadcast_to(np.arange(1, recipe.n + 1), shape).copy()
    return draws.uniform(*shape)


def _product(recipe: Recipe, draws: Draws) -> list[Array]:
    *addend, left, right = recipe.cast.roles
    if 0 in recipe.shape(right):
        return [_filler(recipe, role, draws) for role in recipe.cast.roles]
    family, m, n, k = terms.TERMS[recipe.family], recipe.m, recipe.n, recipe.k
    if recipe.cast.batching == "summed":
        # Side by side the batches are one long product, which is what a family describes.
        a, b = family(draws, (1, m, recipe.items * k), (1, recipe.items * k, n))
        a = a.reshape(m, recipe.items, k).swapaxes(0, 1)
    else:
        counts = [prod(recipe.batch_of(role)) for role in (left, right)]
        a, b = family(draws, (counts[0], m, k), (counts[1], k, n))
    factors = [scales.scale_first(recipe, a), scales.scale(b, scales.exponents(recipe)[1])]
    return [_addend(recipe, role, draws) for role in addend] + factors


def _addend(recipe: Recipe, role: Role, draws: Draws) -> Array:
    shape = recipe.shape(role)
    if recipe.family in ("ones", *terms.SELECTIONS) or recipe.scale == scales.OVERFLOW:
        return draws.zeros(shape)
    if recipe.family in terms.EXACT:
        return draws.integers(3, *shape)
    return scales.scale(np.asarray(draws.uniform(*shape)), sum(scales.exponents(recipe)))


def _system(recipe: Recipe, draws: Draws) -> list[Array]:
    role = recipe.cast.matrix
    *batch, m, n = recipe.shape(role)
    count = prod(batch)
    distinct = min(count, _MOST_DISTINCT, max(2, _MOST_DISTINCT_ELEMENTS // (m * n)))
    companion = next((r for r in recipe.cast.roles if r.is_companion), None)
    apart = companion is not None and recipe.batch_of(companion) != tuple(batch)
    if apart or "zero-batch" in recipe.form(role.name).layout:
        distinct = 1
    pool = _matrices(recipe, draws, distinct, m, n)
    chosen = np.arange(count) if distinct == count else draws.rng.integers(distinct, size=count)
    made = [_typed(recipe, x)[chosen] for x in _packed(recipe, scales.scale_first(recipe, pool))]
    if companion and apart:
        made = _with_shared_companion(recipe, companion, draws, *made)
    if recipe.cast.has_sides:
        sides = _sides(recipe, draws, pool, chosen)
        made.append(scales.scale(sides, scales.exponents(recipe)[1]))
    return made


def _matrices(recipe: Recipe, draws: Draws, count: int, m: int, n: int) -> Array:
    """Whole matrices, of the recipe's family or of each in turn."""
    if recipe.family != MIXED:
        return _of_family(recipe, recipe.family, draws, count, m, n)
    names = draws.rng.permutation(families(recipe.op))
    stack = draws.zeros((count, m, n))
    for start, name in enumerate(names[:count]):
        share = stack[start :: len(names)]
        share[...] = _of_family(recipe, name, draws, len(share), m, n)
    return stack


def _of_family(recipe: Recipe, name: str, draws: Draws, count: int, m: int, n: int) -> Array:
    role = recipe.cast.matrix
    if role.content in ("definite", "cholesky"):
        return symmetric.mirror(symmetric.DEFINITE[name](draws, count, n, True), True)
    if role.content in ("symmetric", "ldl"):
        hermitian = "hermitian" in recipe.flags
        return symmetric.mirror(symmetric.INDEFINITE[name](draws, count, n, hermitian), hermitian)
    if role.content == "triangular":
        return _triangular(recipe, name, draws, count, n)
    if "overlapping" in recipe.form(role.name).layout:
        return matrices.hankel(draws, count, m, n)
    return matrices.ANY_RANK[name](draws, count, m, n)


def _triangular(recipe: Recipe, name: str, draws: Draws, count: int, n: int) -> Array:
    a = matrices.LOWER_TRIANGULAR[name](draws, count, n, n)
    if "unit_diagonal" in recipe.flags:
        a = a / np.expand_dims(diagonals(a), 2 if name == "graded-rows" else 1)
        diagonals(a)[...] = 1
    return adjoint(a) if "upper" in recipe.flags else a


def _packed(recipe: Recipe, stack: Array) -> tuple[Array, ...]:
    """The matrices themselves, or their factors for an operation that takes those."""
    if recipe.cast.matrix.name == "a":
        return (stack,)
    from harness.accelerated import lapack  # SciPy is slow to load, and most cases do without

    upper, hermitian = "upper" in recipe.flags, "hermitian" in recipe.flags
    match recipe.cast.matrix.content:
        case "lu":
            return tuple(lapack.lu_factor(stack))
        case "cholesky":
            return (lapack.cholesky(stack, upper=upper),)
        case "ldl":
            return tuple(lapack.ldl_factor(stack, upper=upper, hermitian=hermitian))
    qr, tau = lapack.geqrf(stack)
    return qr, tau[:, : recipe.k]


def _with_shared_companion(
    recipe: Recipe, role: Role, draws: Draws, factors: Array, companions: Array
) -> list[Array]:
    """From copies of one factor, different ones that the same pivots or tau are valid for."""
    if role.content == "tau":
        factors = factors * draws.signs(*factors.shape)
    else:
        diagonals(factors)[...] *= draws.rng.uniform(1, 1.1, (len(factors), 1))
    return [factors, np.broadcast_to(companions[0], recipe.shape(role)).copy()]


def _sides(recipe: Recipe, draws: Draws, pool: Array, chosen: Array) -> Array:
    count = prod(recipe.batch_of(recipe.cast.roles[-1]))
    (_, m, n), k = pool.shape, recipe.k
    if recipe.sides == "consistent" and count:
        stack = pool[chosen].reshape(*recipe.batch_of(recipe.cast.matrix), m, n)
        return np.asarray(stack @ draws.uniform(*recipe.batch, n, k))
    b = draws.uniform(count, m, k)
    if recipe.sides == "sparse":
        return np.asarray(b * (draws.rng.random(b.shape) < 1.5 / m))
    if recipe.sides == "graded":
        return np.asarray(b * draws.grades(2.0**24, count, k)[:, None])
    return draws.zeros(b.shape) if recipe.sides == "zeros" else b
