"""What the property suites do not reach: tall and wide shapes, late failures, range of det."""

import itertools
import math

import numpy as np
import pytest

import harness
from harness.accelerated import cuda
from harness.accelerated.cuda.planning import tiles
from harness.accelerated.cuda.planning.dispatch import TABLE
from harness.contract.dtypes import LAPACK_DTYPES
from suites.gpu.device_calls import gaussian, operands, upload
from suites.spectral_routes import both_sides
from suites.unit.cuda.test_planning import plan

pytestmark = pytest.mark.gpu

# (path, order) for each kernel and routine behind det
DETERMINANTS = [("fused", 6), ("fused", 40), ("blocked", 70), ("batched", 20), ("looped", 20)]


def assert_qr_family(dtype, batch, m, n, r=2):
    a, b = gaussian(dtype, *batch, m, n), gaussian(dtype, *batch, m, r)
    harness.assert_correct("qr", (a,), cuda.qr(*upload([a])))
    harness.assert_correct("geqrf", (a,), cuda.geqrf(*upload([a])))
    harness.assert_correct("lstsq", (a, b), cuda.lstsq(*upload([a, b])))
    return a


@pytest.mark.parametrize("dtype", LAPACK_DTYPES)
@pytest.mark.parametrize("skipped", [0, 1])
def test_small_geqrf_of_every_shape_and_alignment(dtype, skipped):
    """Each matrix has a scale of its own, so that the teams of a warp take different branches."""
    far = np.finfo(dtype).maxexp * 3 // 4
    scales = np.ldexp(1.0, [0, far, 0, -far, 0]).astype(dtype).reshape(-1, 1, 1)
    whole = gaussian(dtype, 5, 17, 18) * scales
    whole[2], whole[4, :, 2] = 1, 0
    (given,) = upload([whole])
    for m, n in itertools.product(range(4, 18), repeat=2):
        part = np.s_[:, :m, skipped : skipped + n]
        harness.assert_correct("geqrf", (whole[part],), cuda.geqrf(given[part]))


@pytest.mark.parametrize("dtype", LAPACK_DTYPES)
def test_both_sides_of_every_tall_tile(dtype):
    for kernel in tiles.variants("tile_qr", dtype):
        rows, columns, *_ = kernel.tile
        for m, n in [(rows, columns), (rows + 1, columns), (rows, columns + 1)] * (rows > columns):
            a = assert_qr_family(dtype, (2,), m, n)
            packed = cuda.geqrf(*upload([a]))
            q = cuda.householder_product(*packed)
            harness.assert_correct("householder_product", tuple(x.get() for x in packed), q)


@pytest.mark.parametrize("dtype", LAPACK_DTYPES)
@pytest.mark.parametrize(
    ("batch", "m", "n", "r"),
    [
        ((), 100_003, 1, 1),
        ((2, 3), 9001, 5, 9),
        ((), 40_000, 32, 33),
        ((2,), 5003, 70, 1),
        ((9,), 2049, 3, 1),
        ((), 2111, 33, 1),
        ((), 2112, 33, 1),
        ((4,), 2100, 129, 1),
        ((), 2**14, 256, 1),
        ((), 2100, 257, 1),
        ((2,), 6, 7001, 3),
    ],
)
def test_trees_of_several_levels(dtype, batch, m, n, r):
    assert_qr_family(dtype, batch, m, n, r)


@pytest.mark.parametrize("dtype", LAPACK_DTYPES)
@pytest.mark.parametrize(("items", "m", "n"), [(100, 301, 290), (40, 1000, 230), (140, 80, 800)])
def test_qr_gathers_its_panels_in_a_large_batch(dtype, items, m, n):
    """Only the first and last items are judged, which saves most of the time."""
    a, b = gaussian(dtype, items, m, n), gaussian(dtype, items, m, 3)
    given, ends = upload([a, b]), slice(None, None, items - 1)
    calls = [("geqrf", given[:1]), ("qr", given[:1]), ("lstsq", given)]
    for op, arrays in calls + [("householder_product", cuda.geqrf(given[0]))] * (m >= n):
        results = getattr(cuda, op)(*arrays)
        results = tuple(x[ends] for x in results) if isinstance(results, tuple) else results[ends]
        harness.assert_correct(op, tuple(x[ends].get() for x in arrays), results)


@pytest.mark.parametrize("dtype", LAPACK_DTYPES)
@pytest.mark.parametrize("sides", [1, 8, 9])
@pytest.mark.parametrize("n", [1, 33, 250])
def test_blocked_solve_with_few_and_more_right_hand_sides(dtype, n, sides):
    a, b = gaussian(dtype, 3, n, n), gaussian(dtype, 3, n, sides)
    a[1, :, -1] = 0
    with pytest.raises(harness.LinAlgError) as raised:
        cuda.forced("blocked").solve(*upload([a, b]))
    assert raised.value.info.tolist() == [0, n, 0]
    x = cuda.forced("blocked").solve(*upload([a, b]), check=False).get()
    assert np.isnan(x[1]).all()
    harness.assert_correct("solve", (a[::2], b[::2]), x[::2])


@pytest.mark.parametrize("dtype", LAPACK_DTYPES)
def test_reflectors_are_reconstructed_whatever_the_rank_and_scale(dtype):
    a = gaussian(dtype, 6, 3000, 40)
    a[0], a[1], a[2] = 0, np.triu(a[1]), a[2, :, :1]
    a[3, 40:] *= 1e-6
    a[4] *= 2.0 ** (np.finfo(dtype).maxexp - 20)
    a[5] *= 2.0 ** -np.arange(0, 120, 3)
    harness.assert_correct("geqrf", (a,), cuda.geqrf(*upload([a])))


def test_a_tree_keeps_failures_and_nan_in_their_items():
    a, b = gaussian("float32", 4, 3001, 5), gaussian("float32", 4, 3001, 2)
    a[1, :, 3], a[2, -1, 0] = 0, np.nan
    with pytest.raises(harness.LinAlgError) as raised:
        cuda.lstsq(*upload([a, b]))
    assert raised.value.info.tolist() == [0, 4, 0, 0]
    x = cuda.lstsq(*upload([a, b]), check=False).get()
    assert np.isnan(x[1:3]).all()
    harness.assert_correct("lstsq", (a[::3], b[::3]), x[::3])
    harness.assert_correct("qr", (a,), cuda.qr(*upload([a])))


def test_a_tree_whose_leaves_go_to_the_library():
    cupy = pytest.importorskip("cupy")
    a = cupy.random.default_rng(0).standard_normal((2**20 + 1, 257), "float32")
    x = cupy.linspace(1, 2, 257, dtype="float32")
    cupy.testing.assert_allclose(cuda.lstsq(a, cuda.matmul(a, x)), x, rtol=1e-4)
    q, r = cuda.qr(a)
    assert abs(cuda.mm(q, r) - a).max() < 1e-3
    assert abs(cuda.mm(q.T, q) - cupy.eye(257)).max() < 1e-4


def test_twenty_million_rows():
    cupy = pytest.importorskip("cupy")
    a = cupy.random.default_rng(0).standard_normal((20_000_000, 4), "float32")
    x, exact = cupy.arange(1, 5, dtype="float32"), a.astype("float64")
    cupy.testing.assert_allclose(cuda.lstsq(a, (a * x).sum(1)), x, rtol=1e-5)
    cupy.testing.assert_allclose(exact.T @ cuda.lstsq(a.T, x), x, rtol=1e-5)
    for q, r in cuda.qr(a), (cuda.householder_product(*(p := cuda.geqrf(a))), cupy.triu(p[0][:4])):
        q = q.astype("float64")
        cupy.testing.assert_allclose(q.T @ q, cupy.eye(4), atol=1e-5)
        assert (cupy.linalg.norm(q @ r - exact, axis=0) < 1e-5 * abs(r.diagonal())).all()


@pytest.mark.parametrize("dtype", LAPACK_DTYPES)
def test_both_sides_of_every_lu_panel(dtype):
    for kernel in tiles.variants("step_lu", dtype):
        for n in (kernel.tile.rows, kernel.tile.rows + 1):
            a, b = gaussian(dtype, 2, n, n), gaussian(dtype, 2, n, 2)
            harness.assert_correct("solve", (a, b), cuda.solve(*upload([a, b])))
            if n == kernel.tile.rows:  # so few would go to the library
                harness.assert_correct(
                    "solve", (a, b), cuda.forced("blocked").solve(*upload([a, b]))
                )


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("op", [op for op, rule in TABLE.items() if rule.panels])
def test_both_sides_of_each_change_of_path_in_a_large_batch(op, dtype):
    """With more items than multiprocessors, which `verify` cannot afford at these orders."""
    from harness.accelerated.cuda import device

    limits = device.limits(0)
    items = limits.multiprocessors + 1

    def path(n):
        return plan(op, (items,), n, dtype, limits=limits).path

    orders = both_sides(path, 1, 300)
    assert orders
    for n in orders:
        host = operands(op, dtype, 1, n)
        results = getattr(cuda, op)(*(array.repeat(items, axis=0) for array in upload(host)))
        last = tuple(x[-1:] for x in results) if isinstance(results, tuple) else results[-1:]
        harness.assert_correct(op, host, last)


@pytest.mark.parametrize("dtype", LAPACK_DTYPES)
def test_blocked_lu_reports_the_first_zero_pivot_of_each_item(dtype):
    a, wanted = gaussian(dtype, 7, 300, 300), [0, 1, 32, 33, 0, 290, 300]
    for item, order in enumerate(wanted):
        if order:
            a[item, :, order - 1] = a[item, :, -1] = 0
    blocked = cuda.forced("blocked")
    with pytest.raises(harness.LinAlgError) as raised:
        blocked.lu_factor(*upload([a]))
    assert raised.value.info.tolist() == wanted
    lu, pivots = (result.get() for result in blocked.lu_factor(*upload([a]), check=False))
    assert np.isnan(lu[np.nonzero(wanted)]).all()
    assert (pivots[np.nonzero(wanted)] == np.arange(1, 301)).all()
    harness.assert_correct("lu_factor", (a[::4],), (lu[::4], pivots[::4]))


@pytest.mark.parametrize("dtype", LAPACK_DTYPES)
@pytest.mark.parametrize(("path", "n"), DETERMINANTS)
def test_determinants_keep_range_sign_zero_and_nan(dtype, path, n):
    large = 2.0 ** (np.finfo(dtype).maxexp - 30)
    a = np.tile(np.eye(n, dtype=dtype), (5, 1, 1))
    a[0] = np.diag([large] * (n // 2) + [1 / large] * (n // 2))  # overflows on the way
    a[1] = large * np.roll(a[1], 1, axis=0)  # a cycle of even length
    a[2:4, :, 1] = 0
    a[3, 0, -1] = np.nan
    functions = cuda.forced(path)
    det = functions.det(*upload([a])).get()
    sign, logarithm = (result.get() for result in functions.slogdet(*upload([a])))
    np.testing.assert_array_equal(det.real, [1, -np.inf, 0, np.nan, 1])
    np.testing.assert_array_equal(sign.real, [1, -1, 0, np.nan, 1])
    expected = [0, n * math.log(large), -np.inf, np.nan, 0]
    np.testing.assert_allclose(logarithm, expected, rtol=2 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", LAPACK_DTYPES)
@pytest.mark.parametrize(("path", "n"), DETERMINANTS)
def test_determinants_at_the_brink_of_overflow(dtype, path, n):
    highest = np.finfo(dtype).maxexp - 1
    a = np.tile(np.eye(n, dtype=dtype), (3, 1, 1))
    a[0, -2:, -2:] = np.array([[1, 1], [-1, 1]]) * 2.0**highest  # the last pivot is twice that
    a[1, 0, 0], a[1, -1, -1] = 2.0**highest, 2.0 ** (1 - highest)  # the small one must not be lost
    sign, logarithm = (result.get() for result in cuda.forced(path).slogdet(*upload([a])))
    np.testing.assert_array_equal(sign, 1)
    expected = np.array([2 * highest + 1, 1, 0]) * math.log(2)
    np.testing.assert_allclose(logarithm, expected, rtol=2 * np.finfo(dtype).eps)


def test_a_nearly_constant_matrix_has_the_right_determinant():
    a = np.full((3, 3), 41927.867, np.float32)
    np.fill_diagonal(a, 41932.215)
    assert cuda.det(*upload([a])).item() == pytest.approx(2.378e6, rel=5e-3)


@pytest.mark.parametrize("op", ["qr", "det", "slogdet"])
def test_a_quarter_of_a_million_tiny_matrices(op):
    a = gaussian("float32", 262_144, 3, 3)
    harness.assert_correct(op, (a,), getattr(cuda, op)(*upload([a])))
