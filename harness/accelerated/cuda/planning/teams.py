"""How many threads and how much memory a team kernel gets (kernels/team.cuh)."""

from collections.abc import Sequence
from typing import NamedTuple

from harness.accelerated.cuda.planning.launch import (
    Kernel,
    Launch,
    Limits,
    Sizes,
    ceil_div,
    plan_launch,
    power_of_two,
)
from harness.accelerated.cuda.planning.views import ITEMSIZE, View

WARP = 32
MAX_THREADS = 1024
MAX_GRID = 2**31 - 1, 2**16 - 1
MAX_CHUNK = 64
MAX_WORKSPACE_BYTES = 2**31
MAX_AREA = 2**30  # a team indexes its memory with 32-bit integers

SCOPES = {
    "team_lu": ("IN_BLOCK",),
    "team_cholesky": ("IN_BLOCK",),
    "team_substitute": ("IN_WARP", "IN_BLOCK", "IN_GLOBAL"),
    "team_qr": ("IN_WARP", "IN_BLOCK", "IN_GLOBAL"),
    "team_ldl_factor": ("IN_WARP", "IN_BLOCK", "IN_GLOBAL"),
    "team_ldl_solve": ("IN_WARP", "IN_BLOCK", "IN_GLOBAL"),
}
_ONLY_SUBSTITUTES = ("team_substitute", "team_ldl_solve")


class Shape(NamedTuple):
    threads: int
    width: int


def team_shape(name: str, scope: str, m: int, n: int) -> Shape:
    """The team's size, and how many of its threads share a column."""
    if scope == "IN_GLOBAL":
        return Shape(MAX_THREADS, WARP)
    if scope == "IN_WARP":
        threads = _clamp(power_of_two(max(n, m * n // 64)), 4, WARP)
        return Shape(threads, max(threads // power_of_two(n), 1))
    threads = _clamp(power_of_two(m * n // 16), 2 * WARP, MAX_THREADS)
    return Shape(threads, _clamp(2 * threads // power_of_two(n), 2, WARP))


def fits_a_warp(name: str, m: int, n: int) -> bool:
    return n <= WARP and m * n <= 2048


def plan_team(
    name: str, views: Sequence[View], sizes: Sizes, right_sides: int, limits: Limits
) -> Launch | None:
    """The launch in the narrowest scope that holds the matrix, if the kernel has one."""
    dtype = views[0].dtype
    for scope in SCOPES[name]:
        if scope == "IN_WARP" and not fits_a_warp(name, sizes.m, sizes.n):
            continue
        shape = team_shape(name, scope, sizes.m, sizes.n)
        teams = max(2 * WARP // shape.threads, 1)
        room = MAX_AREA if scope == "IN_GLOBAL" else limits.shared_bytes // ITEMSIZE[dtype] // teams
        laid_out = _lay_out(name, sizes, shape, right_sides, room)
        if laid_out:
            kernel = Kernel(name, dtype, scope=scope)
            return _launch(kernel, views, laid_out, teams, right_sides, limits)
    return None


def _lay_out(name: str, sizes: Sizes, shape: Shape, right_sides: int, room: int) -> Sizes | None:
    """Divide a team's memory, with the widest chunk of right-hand sides that fits into `room`."""
    m, n = sizes.m, sizes.n
    # Groups that all read the same column cannot collide in the banks, whatever their width.
    ld = _spread(m, 1 if name in _ONLY_SUBSTITUTES else shape.width)
    chunk = min(right_sides, MAX_CHUNK, shape.threads)
    while True:
        chunk_width = min(shape.threads // power_of_two(chunk), power_of_two(m), WARP)
        chunk_ld = _spread(m, chunk_width)
        area = _spread(ld * n + chunk_ld * chunk + 4 * n, min(shape.threads, WARP))
        if area <= room:
            return sizes._replace(
                team=shape.threads,
                width=shape.width,
                ld=ld,
                chunk=chunk,
                chunk_width=chunk_width,
                chunk_ld=chunk_ld,
                area=area,
            )
        if chunk <= 1:
            return None
        chunk = power_of_two(chunk) // 2


def _launch(
    kernel: Kernel,
    views: Sequence[View],
    sizes: Sizes,
    teams: int,
    right_sides: int,
    limits: Limits,
) -> Launch:
    area_bytes = sizes.area * ITEMSIZE[kernel.dtype]
    in_global = kernel.scope == "IN_GLOBAL"
    enough = 2 * limits.multiprocessors
    if in_global:
        enough = _clamp(MAX_WORKSPACE_BYTES // area_bytes, 1, enough)
    blocks = min(ceil_div(views[0].items, teams), enough if in_global else MAX_GRID[0])
    grid = blocks, column_blocks(right_sides, sizes.chunk, blocks, enough)
    return plan_launch(kernel, views, sizes, grid, teams * sizes.team)._replace(
        shared_bytes=0 if in_global else teams * area_bytes,
        workspace_bytes=grid[0] * grid[1] * area_bytes if in_global else 0,
    )


def column_blocks(right_sides: int, chunk: int, blocks: int, enough: int) -> int:
    """Few items leave the device idle, so several blocks repeat one and share its columns."""
    return _clamp(enough // blocks, 1, min(ceil_div(right_sides, chunk or 1) or 1, MAX_GRID[1]))


def _spread(length: int, width: int) -> int:
    """The next odd multiple of `width`: runs of that width then fall into different banks."""
    return length if width == WARP else (ceil_div(length, width) | 1) * width


def _clamp(value: int, low: int, high: int) -> int:
    return max(low, min(value, high))
