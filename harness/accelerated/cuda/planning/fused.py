"""Which of our own kernels does a whole operation in one launch, and how."""

from collections.abc import Iterator, Sequence

from harness.accelerated.cuda.planning.launch import (
    Flag,
    Kernel,
    Launch,
    Limits,
    Sizes,
    ceil_div,
    plan_launch,
)
from harness.accelerated.cuda.planning.teams import SCOPES, column_blocks, plan_team
from harness.accelerated.cuda.planning.views import View
from harness.contract.dtypes import LAPACK_DTYPES
from harness.contract.signatures import SIGNATURES

ROW_THREADS = 128
ROW_CHUNK = 4

_ROW_KERNELS = {op: f"rows_{op}" for op in ("lu_factor", "solve", "inv", "cholesky")}
_TEAM_KERNELS = {
    "lu_factor": ("team_lu", Flag.NONE),
    "solve": ("team_lu", Flag.SOLVE),
    "inv": ("team_lu", Flag.INVERT),
    "cholesky": ("team_cholesky", Flag.NONE),
    "lu_solve": ("team_substitute", Flag.PIVOTED),
    "solve_triangular": ("team_substitute", Flag.NONE),
    "cholesky_solve": ("team_substitute", Flag.HERMITIAN),
    "geqrf": ("team_qr", Flag.NONE),
    "lstsq": ("team_qr", Flag.SOLVE),
    "householder_product": ("team_qr", Flag.MULTIPLY_OUT),
    "ldl_factor": ("team_ldl_factor", Flag.NONE),
    "ldl_solve": ("team_ldl_solve", Flag.NONE),
}


def buckets(name: str, dtype: str) -> tuple[int, ...]:
    """The sizes for which a rows_ kernel is compiled. Longer rows would not stay in registers."""
    if dtype not in LAPACK_DTYPES:
        return ()
    return (8, 16) if name == "rows_product" or dtype.startswith("complex") else (8, 16, 32)


def instances() -> Iterator[Kernel]:
    """Every fused kernel that a call can need."""
    for dtype in LAPACK_DTYPES:
        for name in (*_ROW_KERNELS.values(), "rows_product"):
            yield from (Kernel(name, dtype, bucket) for bucket in buckets(name, dtype))
        for name, scopes in SCOPES.items():
            yield from (Kernel(name, dtype, scope=scope) for scope in scopes)


def plan_product(views: Sequence[View]) -> Launch | None:
    """The launch for a tiny product. `views` are c if it is read, then a, b and the result."""
    *addend, a, b, _ = views
    sizes = Sizes(a.rows, b.columns, a.columns, Flag.ADDEND.when(addend))
    return _plan_rows("rows_product", views, sizes, max(sizes[:3]))


def plan_solver(op: str, views: Sequence[View], options: Flag, limits: Limits) -> Launch | None:
    """The launch for a solver or factorization. `views` are its operands, then its results."""
    views, options = _oriented(op, views, options)
    m, n = views[0].rows, views[0].columns
    right_sides = views[-1].columns if "b" in SIGNATURES[op].operands or op == "inv" else 0
    sizes = Sizes(m, n, views[1].rows if op == "householder_product" else right_sides)

    launch = _plan_rows(_ROW_KERNELS[op], views, sizes, n) if op in _ROW_KERNELS else None
    if not launch:
        name, mode = _TEAM_KERNELS[op]
        return plan_team(name, views, sizes._replace(flags=mode | options), right_sides, limits)
    if op == "solve":
        blocks, enough = launch.grid[0], 8 * limits.multiprocessors
        return launch._replace(grid=(blocks, column_blocks(right_sides, ROW_CHUNK, blocks, enough)))
    return launch


def _oriented(op: str, views: Sequence[View], options: Flag) -> tuple[Sequence[View], Flag]:
    """Look at the arrays in the one orientation that the kernel knows."""
    if op == "cholesky" and Flag.UPPER in options:
        return [view.transposed for view in views], Flag.NONE
    if op.startswith("ldl") and Flag.UPPER in options:
        return [view.reversed for view in views], options
    if op == "lstsq" and views[0].rows < views[0].columns:
        return [views[0].transposed, *views[1:]], Flag.ADJOINT
    return views, options


def _plan_rows(name: str, views: Sequence[View], sizes: Sizes, largest: int) -> Launch | None:
    dtype = views[0].dtype
    bucket = next((size for size in buckets(name, dtype) if size >= largest), None)
    if bucket is None:
        return None
    grid = ceil_div(views[0].items, ROW_THREADS // bucket), 1
    return plan_launch(Kernel(name, dtype, bucket), views, sizes, grid, ROW_THREADS)
