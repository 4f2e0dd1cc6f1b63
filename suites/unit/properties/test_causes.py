"""A cause is named by experiments, and only where they show it."""

from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest

from harness.accelerated import lapack
from harness.backends.backend import Backend
from harness.cases.case import build
from harness.cases.limits import fit
from harness.cases.recipe import Defect, Form
from harness.numerics.precision import shortened
from harness.verify.diagnosis.examination import examine
from harness.verify.diagnosis.experiments import Experiments
from harness.verify.properties.checks import call_and_judge
from harness.verify.properties.outcome import Outcome
from harness.verify.units import Failure
from suites.mutants.hardware import load
from suites.recipes import recipe_for, support_for


def diagnosed(function, recipe, **declared):
    module = SimpleNamespace(**{recipe.op: function}, dtypes=[recipe.dtype], **declared)
    backend = Backend.from_module(module, "faulty")
    support = backend.support(recipe.op, recipe.dtype)
    recipe = fit(recipe, support)
    failure = Failure(recipe, call_and_judge(backend, build(recipe)))
    assert failure.outcome.wrong
    run = cache(lambda one: examine(backend, build(one)))
    return Experiments(failure, support, run).diagnosed().outcome


def without_tail(a, b):
    k = len(b) - len(b) % 16 if len(b) > 16 else len(b)
    return lapack.mm(a[:, :k], b[:k])


def first_tile_only(a, b):
    c = np.zeros((len(a), b.shape[1]), a.dtype)
    c[:32, :32] = a[:32] @ b[:, :32]
    return c


def cramer(a, b):
    (p, q), (r, s) = a
    return np.stack([s * b[0] - q * b[1], p * b[1] - r * b[0]]) / (p * s - q * r)


def unpivoted(a, b):
    both = np.hstack([a, b])
    for j in range(len(a)):
        both[j + 1 :] -= np.outer(both[j + 1 :, j] / both[j, j], both[j])
    return lapack.solve_triangular(both[:, : len(a)], both[:, len(a) :], upper=True, check=False)


@pytest.mark.parametrize(
    "recipe",
    [
        recipe_for("mm", "float32", 1, 1, 17),
        recipe_for("mm", "float16", 9, 5, 70, family="positive"),
        recipe_for("mm", "float64", 5, 9, 40, family="integers"),
        recipe_for("mm", "complex64", 7, 5, 33, scale="tiny", forms=(Form("a", ("offset",)),)),
        recipe_for("mm", "float32", 7, 5, 33, defect=Defect("nan", "a")),
    ],
    ids=str,
)
def test_one_fault_has_one_fingerprint_whatever_case_met_it(recipe):
    outcome = diagnosed(without_tail, recipe)
    found = outcome.fingerprint
    assert (found.needs, found.large, found.pattern) == ((), ("k",), "missing terms")
    assert "leave out the last" in outcome.cause


def test_a_nan_in_a_dropped_tail_is_blamed_on_the_tail():
    recipe = recipe_for("mm", "float32", k=17, defect=Defect("nan", "a", "upper-corner"))
    outcome = diagnosed(without_tail, recipe)
    assert (outcome.kind, outcome.fingerprint.pattern) == ("lost-nan", "missing terms")


def test_the_map_shows_the_tiles_that_are_missing():
    outcome = diagnosed(first_tile_only, recipe_for("mm", "float32", 33, 1, 1))
    assert "tiles are missing" in outcome.cause
    assert outcome.entries.where == "from row 32 on and from column 32 on"
    assert (outcome.entries.shape, outcome.entries.cell) == ((49, 49), (2, 2))
    assert outcome.entries.cells == ("." * 16 + "#" * 9,) * 16 + ("#" * 25,) * 9


def test_a_trait_without_which_the_case_is_declined_is_not_blamed():
    def mm(a, b):
        if not np.shares_memory(a, b):
            raise NotImplementedError
        return first_tile_only(a, b)

    outcome = diagnosed(mm, recipe_for("mm", "float32", 40, 40, 3, alias="b=a.T"))
    assert "tiles are missing" in outcome.cause


def test_a_layout_that_the_limits_demand_is_not_blamed():
    recipe = recipe_for("mm", "float32", 3, 3, 17)
    outcome = diagnosed(without_tail, recipe, limits={"layouts": ["column-major"]})
    assert outcome.fingerprint.needs == ()


def test_ignored_strides_are_not_taken_for_a_convention():
    def inv(a):
        return lapack.inv(load(a, steps=(len(a), 1)))

    outcome = diagnosed(
        inv, recipe_for("inv", "float32", n=3, forms=(Form("a", ("column-major",)),))
    )
    assert "strides" in outcome.cause


def test_a_convention_is_named():
    outcome = diagnosed(lambda a: lapack.inv(a).mT, recipe_for("inv", "float32", n=5, batch=(2,)))
    assert "the convention differs" in outcome.cause


def test_a_transposed_twin_is_not_blamed_for_a_fault_in_strides():
    def mm(a, b):
        return lapack.mm(a, load(b, steps=(b.shape[1], 1)))

    assert "strides" in diagnosed(mm, recipe_for("mm", "float32", 3, 3, 2, alias="b=a.T")).cause


def test_nan_that_must_be_ignored_is_not_taken_for_a_convention():
    recipe = recipe_for("addmm", "float32", 2, 2, 2, options={"beta": 0}, unread="nan")
    outcome = diagnosed(lambda c, a, b, *, beta=1: beta * c + a @ b, recipe)
    assert outcome.cause == "entries that must be ignored are read"


def test_cramers_rule_is_called_unstable():
    recipe = recipe_for("solve", "float32", n=2, k=8, family="extreme", sides="consistent")
    outcome = diagnosed(cramer, recipe, limits={"multiple_of": 2, "max_size": 2})
    assert "unstable" in outcome.cause


@pytest.mark.parametrize("family", ["permutation", "tiny-pivots"])
def test_missing_pivots_are_named(family):
    outcome = diagnosed(unpivoted, recipe_for("solve", "float32", n=6, k=2, family=family))
    assert "pivoting is missing" in outcome.cause


def test_a_rounded_matrix_is_blamed_on_rounding():
    def solve(a, b):
        return lapack.solve(shortened(a.astype(float), 11).astype(a.dtype), b, check=False)

    outcome = diagnosed(solve, recipe_for("solve", "float32", n=6, k=2, family="ill"))
    assert "rounded" in outcome.cause


def test_a_wrong_formula_is_given_no_cause():
    outcome = diagnosed(lambda a, b: lapack.solve(a, b) + b, recipe_for("solve", "float32", n=3))
    assert not outcome.cause


def test_a_size_at_which_a_fault_sets_in_is_named():
    def solve(a, b):
        return lapack.solve(a, b) + b * (len(a) > 20)

    assert "n=21" in diagnosed(solve, recipe_for("solve", "float32", n=50)).cause


def test_the_wrong_items_of_a_batch_are_marked():
    def bmm(a, b):
        c = a @ b
        c[2:] = c[:1]
        return c

    outcome = diagnosed(bmm, recipe_for("bmm", "float32", 2, 2, 2, (6,)))
    assert "batch" in outcome.cause
    assert outcome.entries.items == "..#"


def test_a_nan_is_not_blamed_because_one_case_passes_by_luck_without_it():
    recipe = recipe_for("mm", "float32", 2, 2, 2, defect=Defect("nan", "a"))
    wrong = Outcome("fail", "wrong-value")

    def examine(case):
        return Outcome("pass") if case.seed == recipe.seed and not case.defect else wrong

    failure = Experiments(Failure(recipe, wrong), support_for("mm"), examine).diagnosed()
    assert "NaN" not in failure.outcome.cause


@pytest.mark.parametrize(("one_seed_in", "is_blamed"), [(1, True), (4, True), (1000, False)])
def test_an_option_is_blamed_only_if_other_values_fail_with_it(one_seed_in, is_blamed):
    recipe = recipe_for("eigvalsh", "float64", n=4, options={"upper": True}, seed=0)
    wrong = Outcome("fail", "wrong-value")

    def examine(case):
        return wrong if "upper" in case.traits and case.seed % one_seed_in == 0 else Outcome("pass")

    experiments = Experiments(Failure(recipe, wrong), support_for("eigvalsh", "float64"), examine)
    assert ("`upper`" in experiments.diagnosed().outcome.cause) == is_blamed


def test_a_batch_is_not_blamed_for_a_fault_that_few_matrices_show():
    def inv(a):
        return lapack.inv(a) + (a[..., :1, :1] > 0) * (a[..., -1:, -1:] > 0) * (a[..., :1, -1:] > 0)

    for seed in range(4):
        recipe = recipe_for("inv", "float32", n=3, batch=(40,), seed=seed)
        assert diagnosed(inv, recipe).fingerprint.needs == ()


def test_an_exception_for_a_zero_pivot_is_blamed_on_pivoting():
    def solve(a, b):
        if not np.isfinite(x := unpivoted(a, b)).all():
            raise ZeroDivisionError
        return x

    outcome = diagnosed(solve, recipe_for("solve", "float32", n=6, k=2, family="permutation"))
    assert (outcome.kind, outcome.cause[:8]) == ("raised", "pivoting")
