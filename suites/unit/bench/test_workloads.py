import pytest

from harness.backends.names import BackendSpec
from harness.bench.grid import GRIDS
from harness.bench.request import REFERENCE_BACKEND, BenchRequest, LoadedBackend
from harness.bench.workload import Workload
from harness.cases.shape_spec import ShapeSpec, parse_shape
from harness.cases.support import Support
from harness.contract.errors import UsageError
from harness.contract.interface import SIGNATURES
from harness.contract.shapes import resolve
from harness.operations import OPERATIONS
from harness.verify.selection import select
from suites.recipes import support_for

MINE = BackendSpec("mine", "mine")
LAPACK = BackendSpec("lapack", "lapack")


def backend(spec, *supports):
    return LoadedBackend(spec, {(one.op, one.dtype): one for one in supports}, on_gpu=False)


def timings(request, *backends):
    return [timing for case in request.cases(backends) for timing in case.timings]


@pytest.mark.parametrize(
    ("op", "text", "case", "shapes"),
    [
        ("solve", "100x8", "100x8", ((100, 8, 8), (100, 8, 4))),
        ("solve", "8,k=1", "1x8,k=1", ((8, 8), (8, 1))),
        ("lstsq", "5x8", "5x8", ((5, 16, 8), (5, 16, 4))),
        ("lstsq", "lstsq:5×8, m=3", "5x8,m=3", ((5, 3, 8), (5, 3, 4))),
        ("inv", "5x8,m=3,k=2", "5x8", ((5, 8, 8),)),
        ("bmm", "8", "1x8", ((1, 8, 8), (1, 8, 8))),
        ("mm", "5x8,m=3,k=2", "1x8,m=3,k=2", ((3, 2), (2, 8))),
        ("dot", "5x1000", "1x1000", ((1000,), (1000,))),
    ],
)
def test_a_shape_gives_operands_and_a_name_that_reads_back(op, text, case, shapes):
    workload = Workload.of(op, "float32", parse_shape(text))

    assert workload.case == case
    assert workload.shapes == shapes == tuple(x.shape for x in workload.operands(seed=0))
    assert Workload.of(op, "float32", parse_shape(case)) == workload


@pytest.mark.parametrize("text", ["", "0", "4x", "-4x8", "4x8x2", "8,r=1", "1e3", "9" * 19])
def test_a_shape_that_cannot_be_read_is_explained(text):
    with pytest.raises(UsageError, match="such as 4096x32"):
        BenchRequest.of([LAPACK], shapes=[text])


def test_a_mistyped_operation_in_a_shape_gets_a_suggestion():
    with pytest.raises(UsageError, match="did you mean 'solve'"):
        BenchRequest.of([LAPACK], shapes=["slove:8"])


def test_a_shape_that_an_operation_refuses_is_explained():
    with pytest.raises(UsageError, match="m >= n >= k"):
        BenchRequest.of([LAPACK], shapes=["householder_product:8,m=4"])


@pytest.mark.parametrize("name", GRIDS)
def test_every_case_of_a_grid_is_a_valid_call(name):
    grid = GRIDS[name]
    pairs = select(None, [*grid.dtypes, "float8_e4m3fn"])
    cases = [one for op, dtype in pairs for one in grid.cases(OPERATIONS[op], dtype)]

    assert all(
        not resolve(one.operation.signature, one.shapes).is_empty and one.flops for one in cases
    )
    assert name == "peers" or {one.op for one in cases} == set(SIGNATURES)


@pytest.mark.parametrize("op", [op for op, one in OPERATIONS.items() if one.benchmarks.without_at])
def test_a_peer_is_left_out_of_the_listed_shapes_and_no_others(op):
    cases = GRIDS["peers"].cases(OPERATIONS[op], "float32")
    left_out = {(peer, one.case) for one in cases for peer in one.without}

    assert left_out == set(OPERATIONS[op].benchmarks.without_at)
    assert {peer for peer, _ in left_out} < {"torch:cuda", "cupy", "jax"}


def test_the_grid_is_adapted_to_a_backend_but_the_users_shapes_are_not():
    mine = backend(MINE, support_for("solve", "complex64", {"multiple_of": 16, "max_size": 64}))

    adapted = timings(BenchRequest.of([MINE], grid="quick"), mine)
    (own,) = timings(BenchRequest.of([MINE], shapes=["8"]), mine)

    assert [(one.planned.dtype, one.planned.case, one.outcome) for one in adapted] == [
        ("complex64", "256x16,k=16", None),
        ("complex64", "16x32,k=16", None),
        ("complex64", "1x128,k=16", ("unsupported", "it takes n up to 64, not 128")),
    ]
    assert own.outcome == ("unsupported", "it takes n in multiples of 16, not 8")


def test_the_reference_joins_only_in_cheap_cases_that_a_backend_has():
    mine = backend(MINE, Support("inv", "float32"))
    reference = backend(REFERENCE_BACKEND, Support("inv", "float32"), Support("solve", "float32"))
    request = BenchRequest.of([MINE], shapes=["8", "4096"], with_reference=True)

    planned = [(*one.planned.key(), one.rounds > 1) for one in timings(request, mine, reference)]

    assert planned == [
        ("mine", "inv", "float32", "1x8", True),
        ("reference", "inv", "float32", "1x8", False),
        ("mine", "inv", "float32", "1x4096", True),
    ]


def test_costs_are_the_textbook_ones():
    workload = Workload.of("bmm", "float64", ShapeSpec(10, 8))

    assert (workload.flops, workload.bytes) == (10 * 2 * 8**3, 10 * 3 * 8 * 8 * 8)
