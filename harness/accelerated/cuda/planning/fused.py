"""Which of our own kernels does a whole operation in one launch, and how."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from harness.accelerated.cuda.planning import tiles
from harness.accelerated.cuda.planning.launch import (
    DeviceLimits,
    Flag,
    Kernel,
    KernelSizes,
    Launch,
    ceil_div,
    plan_launch,
)
from harness.accelerated.cuda.planning.teams import (
    QR_TEAMS,
    REGISTER_CHUNK,
    column_blocks,
    plan_team,
)
from harness.accelerated.cuda.planning.views import ITEMSIZE, View
from harness.contract.dtypes import LAPACK_DTYPES
from harness.contract.interface import SIGNATURES

ROW_THREADS, PAIR_THREADS = 128, 64
LONGEST_PACKED_ROW = 32  # bytes

_SUBSTITUTIONS = ("warp_substitute", "panel_substitute")

# The kernels of each operation, for smaller matrices first, and the flag that selects it in them.
_KERNELS = {
    "lu_factor": (("rows_lu_factor", "panel_lu"), Flag.NONE),
    "solve": (("rows_solve", "panel_lu"), Flag.SOLVE),
    "inv": (("rows_inv", "panel_lu"), Flag.INVERT),
    "cholesky": (("rows_cholesky", "tile_cholesky", "panel_cholesky"), Flag.NONE),
    "lu_solve": (_SUBSTITUTIONS, Flag.PIVOTED),
    "solve_triangular": (_SUBSTITUTIONS, Flag.NONE),
    "cholesky_solve": (_SUBSTITUTIONS, Flag.HERMITIAN),
    "det": (("rows_det", "panel_det"), Flag.NONE),
    "slogdet": (("rows_det", "panel_det"), Flag.NONE),
    "geqrf": (("pairs_geqrf", "tile_qr", "team_qr"), Flag.NONE),
    "qr": (("tile_qr", "team_qr"), Flag.UNPACK),
    "lstsq": (("team_lstsq",), Flag.NONE),
    "householder_product": (("tile_qr", "team_qr"), Flag.MULTIPLY_OUT),
    "ldl_factor": (("team_ldl",), Flag.NONE),
    "ldl_solve": (("team_ldl",), Flag.SOLVE),
}
_SCOPES = {
    "warp_substitute": ("IN_WARP",),
    "panel_substitute": ("IN_BLOCK",),
    "team_ldl": ("IN_WARP", "IN_BLOCK", "IN_GLOBAL"),
}


def variants(name: str, dtype: str) -> list[Kernel]:
    """A kernel's instances, smallest first. Larger buckets would not stay in registers."""
    if dtype not in LAPACK_DTYPES:
        return []
    if name == "pairs_geqrf":
        return [Kernel(name, dtype, bucket) for bucket in (8, 16) if ITEMSIZE[dtype] <= 8]
    buckets = (8, 16) if name == "rows_product" or dtype.startswith("complex") else (8, 16, 32)
    if name.startswith("rows"):
        return [Kernel(name, dtype, bucket) for bucket in buckets]
    # QR's buckets count rows, of which least squares commonly has twice as many as columns.
    tall = [Kernel(name, dtype, 2 * bucket, "IN_WARP") for bucket in buckets if name in QR_TEAMS]
    scopes = _SCOPES.get(name, ("IN_BLOCK", "IN_GLOBAL"))
    return tall + [Kernel(name, dtype, scope=scope) for scope in scopes]


def tile_kernel(op: str) -> str | None:
    """The kernel that does this operation on a whole matrix in a block's registers."""
    return next((name for name in _KERNELS[op][0] if name in tiles.NAMES), None)


def instances() -> Iterator[Kernel]:
    """Every fused kernel that a call can need."""
    names = {name for kernels, _ in _KERNELS.values() for name in kernels} | {"rows_product"}
    yield from tiles.instances()
    for name in sorted(names.difference(tiles.NAMES)):
        for dtype in LAPACK_DTYPES:
            yield from variants(name, dtype)


def plan_product(views: Sequence[View]) -> Launch | None:
    """The launch for a tiny product. `views` are c if it is read, then a, b and the result."""
    *addend, a, b, result = views
    flags = Flag.ADDEND.when(addend)
    if result.columns * ITEMSIZE[a.dtype] > LONGEST_PACKED_ROW and abs(result.strides[-1]) == 1:
        # In the transposed product, neighbouring threads take neighbouring entries.
        views, flags = [view.transposed for view in views], flags | Flag.ADJOINT
        a, b = b.transposed, a.transposed
    sizes = KernelSizes(a.rows, b.columns, a.columns, flags)
    for kernel in variants("rows_product", a.dtype):
        if max(sizes[:3]) <= kernel.bucket:
            launch = _plan_rows(kernel, views, sizes)
            for_each_entry = ceil_div(kernel.bucket**2, ROW_THREADS), 1
            return launch if a.items > 1 else launch._replace(grid=for_each_entry)
    return None


def plan_solver(
    op: str, views: Sequence[View], options: Flag, limits: DeviceLimits
) -> Launch | None:
    """The launch for a solver or factorization. `views` are its operands, then its results."""
    names, mode = _KERNELS[op]
    views, options = _oriented(op, views, options)
    m, n = views[0].rows, views[0].columns
    right_sides = views[-1].columns if "b" in SIGNATURES[op].operand_names or op == "inv" else 0
    sizes = KernelSizes(
        m, n, views[1].rows if op == "householder_product" else right_sides, mode | options
    )

    for kernel in _candidates(names, views[0], limits):
        if kernel.tile.rows:
            return tiles.plan_tile(kernel, views, sizes)
        if kernel.name == "pairs_geqrf":
            if launch := _plan_pairs(kernel, views, sizes):
                return launch
        elif kernel.scope:
            if launch := plan_team(kernel, views, sizes, right_sides, limits):
                return launch
        elif n <= kernel.bucket:
            launch = _plan_rows(kernel, views, sizes)
            blocks, columns = launch.grid[0], right_sides if op == "solve" else 0
            sharing = column_blocks(columns, REGISTER_CHUNK, blocks, 8 * limits.multiprocessors)
            return launch._replace(grid=(blocks, sharing))
    return None


@lru_cache(maxsize=1024)
def plan_triangularization(views: tuple[View, ...], limits: DeviceLimits) -> Launch | None:
    """For a and b of a tall least-squares problem, then R and the first rows of Qᴴ·b."""
    a, b = views[:2]
    kernel = tiles.for_panel("tile_qr", a.dtype, a.rows, a.columns, limits)
    if not kernel or max(a.columns, b.columns) > kernel.tile.columns:
        return None
    return tiles.plan_tile(kernel, views, KernelSizes(a.rows, a.columns, b.columns, Flag.SOLVE))


def _candidates(names: Sequence[str], a: View, limits: DeviceLimits) -> Iterator[Kernel]:
    for name in names:
        if name not in tiles.NAMES:
            yield from variants(name, a.dtype)
        elif kernel := tiles.for_matrix(name, a.dtype, a.rows, a.columns, limits):
            yield kernel


def _oriented(op: str, views: Sequence[View], options: Flag) -> tuple[Sequence[View], Flag]:
    """Look at the arrays in the one orientation that the kernel knows."""
    if op == "cholesky" and Flag.UPPER in options:
        return [view.transposed for view in views], Flag.NONE
    if op.startswith("ldl") and Flag.UPPER in options:
        return [view.reversed for view in views], options
    if op == "lstsq" and views[0].rows < views[0].columns:
        return [views[0].transposed, *views[1:]], Flag.ADJOINT
    return views, options


def _plan_rows(kernel: Kernel, views: Sequence[View], sizes: KernelSizes) -> Launch:
    grid = ceil_div(views[0].items, ROW_THREADS // kernel.bucket), 1
    return plan_launch(kernel, views, sizes, grid, ROW_THREADS)


def _plan_pairs(kernel: Kernel, views: Sequence[View], sizes: KernelSizes) -> Launch | None:
    """None where a tile is faster: if the rows are not contiguous, or half the bucket is empty."""
    a, team = views[0], kernel.bucket // 2
    if a.strides[-1] != 1 or not all(team < side <= kernel.bucket for side in (a.rows, a.columns)):
        return None
    grid = ceil_div(a.items, PAIR_THREADS // team), 1
    return plan_launch(kernel, views, sizes, grid, PAIR_THREADS)
