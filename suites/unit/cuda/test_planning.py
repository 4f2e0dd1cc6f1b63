"""What the CUDA code decides, checked without a GPU."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.accelerated import cuda
from harness.accelerated.cuda import ahead
from harness.accelerated.cuda.planning.calls import plan_call
from harness.accelerated.cuda.planning.dispatch import TABLE, thresholds
from harness.accelerated.cuda.planning.gemm import plan_gemm, side_by_side
from harness.accelerated.cuda.planning.launch import MANY_DIMS, DeviceLimits, Flag
from harness.accelerated.cuda.planning.views import (
    as_one_matrix,
    column_major,
    merge_batches,
    row_major,
    strided,
)
from harness.contract.dtypes import DTYPES, LAPACK_DTYPES, PIVOT_DTYPE
from harness.contract.interface import SIGNATURES

HOPPER = DeviceLimits(132, 232_448)
SMALL = DeviceLimits(20, 49_152)
INSTANCES = set(ahead.instances())
SOLVERS = list(TABLE)


def described(shape, dtype):
    strides = row_major("int32", shape).strides
    return shape, tuple(step * dtype.itemsize for step in strides), dtype


def plan(op, batch, n, dtype="float32", *, r=4, flags=Flag.NONE, forced=None, limits=HOPPER):
    cores = {"b": (n, r), "pivots": (n,), "tau": (n,)}
    operands = tuple(
        described(
            batch + cores.get(name, (n, n)), PIVOT_DTYPE if name == "pivots" else DTYPES[dtype]
        )
        for name in SIGNATURES[op].operand_names
    )
    return plan_call(op, operands, None, flags, forced, limits)


def places(view):
    """The element offset of every entry."""
    grids = np.indices(view.shape)
    return view.offset + sum(grid * step for grid, step in zip(grids, view.strides, strict=True))


@st.composite
def stacks(draw, shape):
    """Views in any order of axes, padded, stepped, reversed or broadcast."""
    strides, step = [0] * len(shape), draw(st.sampled_from([1, 1, 1, 2]))
    for axis in draw(st.permutations(range(len(shape)))):
        strides[axis] = step * draw(st.sampled_from([1, 1, 1, 1, 1, 1, 0, -1]))
        step = step * shape[axis] + draw(st.sampled_from([0, 0, 3]))
    return strided("float32", shape, strides)


@given(st.data(), st.tuples(*[st.integers(1, 3)] * 4), st.booleans())
def test_gemm_arguments_address_the_operands(data, sizes, row_major_result):
    items, m, n, k = sizes
    a, b = data.draw(stacks((items, m, k))), data.draw(stacks((items, k, n)))
    result = row_major("float32", (items, m, n) if row_major_result else (items, n, m))
    result = result if row_major_result else result.transposed
    gemm = plan_gemm(a, b, result)
    if gemm is None:
        return

    def addressed(factor, rows, columns):
        assert factor.ld >= (columns if factor.transposed else rows)
        steps = (factor.ld, 1) if factor.transposed else (1, factor.ld)
        return places(strided("float32", (gemm.items, rows, columns), (factor.step, *steps)))

    first, second = addressed(gemm.first, gemm.m, gemm.k), addressed(gemm.second, gemm.k, gemm.n)
    values = np.random.default_rng(0).integers(1, 1000, (2, 1000))
    left, right = values[::-1] if gemm.swapped else values
    computed = np.zeros(items * m * n, int)
    computed[addressed(gemm.result, gemm.m, gemm.n)] = left[first] @ right[second]
    assert not gemm.result.transposed
    assert (computed[places(result)] == values[0][places(a)] @ values[1][places(b)]).all()


@pytest.mark.parametrize("a_strides", [(40, 1), (1, 30), (47, 1), (1, 33)])
@pytest.mark.parametrize("b_strides", [(50, 1), (1, 40), (51, 1), (1, 64)])
def test_transposed_and_padded_operands_need_no_copy(a_strides, b_strides):
    a, b = strided("float32", (30, 40), a_strides), strided("float32", (40, 50), b_strides)
    assert plan_gemm(a, b, row_major("float32", (30, 50))) is not None


def test_a_shared_right_factor_makes_one_tall_product():
    a, result = row_major("float32", (9, 30, 40)), row_major("float32", (9, 30, 50))
    gemm = plan_gemm(a, row_major("float32", (40, 50)).broadcast_to((9, 40, 50)), result)
    assert (gemm.items, gemm.m, gemm.n) == (1, 50, 270)


@given(st.tuples(*[st.integers(1, 3)] * 3).flatmap(stacks))
def test_side_by_side_is_concatenation(view):
    if joined := side_by_side(view):
        assert (places(joined) == np.concatenate(list(places(view)), axis=1)).all()


@given(st.tuples(*[st.integers(1, 3)] * 3).flatmap(stacks))
def test_one_matrix_holds_the_columns_of_every_item(view):
    assert as_one_matrix(column_major(view.dtype, view.shape))
    if joined := as_one_matrix(view):
        assert (places(joined) == np.concatenate(list(places(view)), axis=1)).all()


@given(st.data(), st.lists(st.integers(1, 3), max_size=4))
def test_merged_batches_visit_the_same_items(data, batch):
    views = [data.draw(stacks((*batch, 1, 1))) for _ in range(2)]
    sizes, strides = merge_batches(views)
    for view, steps in zip(views, strides, strict=True):
        assert (places(strided("float32", sizes, steps)).ravel() == places(view).ravel()).all()
        assert view.item_offsets() == list(4 * places(view).ravel())


@given(stacks((2, 3, 4)))
def test_reversal_and_span(view):
    assert (places(view.reversed) == places(view)[:, ::-1, ::-1]).all()
    assert view.span == (4 * places(view).min(), 4 * places(view).max() + 4)


@given(
    st.sampled_from(SOLVERS),
    st.sampled_from(LAPACK_DTYPES),
    st.sampled_from([1, 7, 300, 70_000, 2**26]),
    st.integers(1, 700),
    st.sampled_from([1, 4, 65, 2**20]),
    st.sampled_from([HOPPER, SMALL]),
)
def test_launches_stay_within_the_device(op, dtype, items, n, r, limits):
    launch = plan(op, (items,), n, dtype, r=r, limits=limits).launch
    if launch:
        assert launch.kernel in INSTANCES
        assert launch.shared_bytes <= limits.shared_bytes
        assert launch.workspace_bytes <= 2**31
        assert launch.threads in (32, 64, 128, 256, 512, 1024)
        assert 0 < launch.grid[0] < 2**31
        assert 0 < launch.grid[1] < 2**16


@pytest.mark.parametrize("op", SOLVERS)
@pytest.mark.parametrize("dtype", LAPACK_DTYPES)
def test_thresholds_reach_every_route_of_a_square_matrix(op, dtype):
    def route(items, n):
        planned = plan(op, (items,), n, dtype)
        return planned.launch.kernel if planned.launch else planned.path

    covered = {route(*case) for case in thresholds(op)}
    sizes = [*range(1, 70, 3), *range(70, 1025, 53)]  # suites/gpu has the larger ones
    assert {route(items, n) for items in (1, 3, 9, 1000) for n in sizes} <= covered


def test_little_shared_memory_falls_back():
    assert plan("solve", (9,), 128, "float64").launch.kernel.scope == "IN_BLOCK"
    assert plan("solve", (9,), 128, "float64", limits=SMALL).launch.kernel.scope == "IN_GLOBAL"
    assert plan("solve", (9,), 512, "float64", limits=SMALL).path == "blocked"


@pytest.mark.parametrize("dtype", LAPACK_DTYPES)
@pytest.mark.parametrize("kibibytes", [48, 64, 99, 163])
def test_both_halves_of_a_split_fit(dtype, kibibytes):
    limits = DeviceLimits(40, kibibytes << 10)
    for n in range(96, 513, 16):
        if plan("inv", (2,), n, dtype, limits=limits).path == "split":
            for half in ("lu_factor", "lu_solve"):
                assert plan(half, (2,), n, dtype, r=n, forced="fused", limits=limits).launch


@pytest.mark.parametrize("n", [1, 8, 9, 16])
def test_a_lone_tiny_product_has_a_thread_for_each_entry(n):
    launch = plan("mm", (), n, r=n).launch
    assert launch.grid[0] * launch.threads >= launch.kernel.bucket**2 >= n**2


def test_a_matrix_is_copied_if_its_gaps_take_it_past_32_bits():
    x, y = row_major("float16", (1, 3)), row_major("float16", (1, 5))
    assert plan_gemm(x, strided("float16", (3, 5), (2**30 - 8, 1)), y)
    assert plan_gemm(x, strided("float16", (3, 5), (2**30, 1)), y) is None
    dense = row_major("float16", (2**16, 2**16))
    assert plan_gemm(dense, dense, dense)


def test_a_tall_product_stays_within_32_bits():
    a = row_major("float16", (2**28 + 1, 8, 2))
    shared = row_major("float16", (2, 2)).broadcast_to((2**28 + 1, 2, 2))
    assert plan_gemm(a, shared, a).items == 2**28 + 1


def test_hermitian_ldl_has_a_kernel_at_any_size():
    assert plan("ldl_factor", (), 5000, "complex64").path == "looped"
    assert plan("ldl_factor", (), 5000, "complex64", flags=Flag.HERMITIAN).path == "fused"


def test_a_forced_path_declines_what_it_lacks():
    assert plan("solve", (2,), 4, forced="looped").path == "looped"
    with pytest.raises(NotImplementedError, match="batched path"):
        plan("householder_product", (2,), 4, forced="batched")
    with pytest.raises(ValueError, match="did you mean 'fused'"):
        cuda.forced("fuse")


def test_many_batch_dimensions_get_their_own_instance():
    single = DTYPES["float32"]
    operands = described((2, 1) * 3 + (3, 3), single), described((1, 2) * 3 + (3, 1), single)
    assert (
        plan_call("solve", operands, None, Flag.NONE, None, HOPPER).launch.kernel.dims == MANY_DIMS
    )


def test_sizes_past_32_bits_are_refused():
    single = DTYPES["float32"]
    operands = ((2**31, 1), (0, 0), single), ((1, 1), (4, 4), single)
    with pytest.raises(ValueError, match=r"mm: cuBLAS takes 32-bit sizes.*2147483648"):
        plan_call("mm", operands, None, Flag.NONE, None, HOPPER)


@pytest.mark.parametrize("dtype", LAPACK_DTYPES)
@pytest.mark.parametrize("n", [4, 5, 8, 9, 16, 17])
def test_small_geqrf_goes_by_pairs_of_columns_only_along_contiguous_rows(dtype, n):
    launch = plan("geqrf", (33,), n, dtype).launch
    by_pairs = 4 < n <= 16 and dtype != "complex128"
    assert launch.kernel.name == ("pairs_geqrf" if by_pairs else "tile_qr")
    assert not by_pairs or launch.grid[0] * launch.threads >= 33 * launch.kernel.bucket // 2

    shape, (item, row, column), element = described((33, n, n), DTYPES[dtype])
    transposed = shape, (item, column, row), element
    launch = plan_call("geqrf", (transposed,), None, Flag.NONE, None, HOPPER).launch
    assert launch.kernel.name == "tile_qr"


@pytest.mark.parametrize("dtype", LAPACK_DTYPES)
@pytest.mark.parametrize("op", ["geqrf", "cholesky"])
def test_a_square_matrix_fills_much_of_its_tile(op, dtype):
    """A tile's time goes by its own size. One of twice the order took 1.7 to 2.5 times as long."""
    for n in range(17, 257):
        launch = plan(op, (9,), n, dtype).launch
        order = launch.kernel.tile.rows if launch else 0
        assert order < 1.5 * n or (op == "cholesky" and order < 2 * n)


def test_addbmm_of_packed_stacks_is_one_prepared_gemm():
    operands = (described(shape, DTYPES["float32"]) for shape in [(7,), (5, 20, 20), (5, 20, 7)])
    gemm = plan_call("addbmm", tuple(operands), None, Flag.ADDEND, None, HOPPER).gemm
    assert (gemm.items, gemm.k, {gemm.m, gemm.n}) == (1, 100, {20, 7})
