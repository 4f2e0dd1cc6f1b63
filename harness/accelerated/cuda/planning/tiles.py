"""The kernels that hold a whole matrix or panel in registers, and which instance takes a size."""

from collections.abc import Iterator, Sequence

from harness.accelerated.cuda.planning.launch import (
    DeviceLimits,
    Kernel,
    KernelSizes,
    Launch,
    Tile,
    ceil_div,
    plan_launch,
)
from harness.accelerated.cuda.planning.views import ITEMSIZE, View
from harness.contract.dtypes import LAPACK_DTYPES

MOST_PADDING = 8  # the factor by which a tile may be larger than the matrix in it

_Shapes = dict[int, list[tuple[int, int, int, int]]]

# By kernel and bytes to an element, smallest first. A block holds little more than half of a
# multiprocessor's 256 KiB of registers, so the tallest tiles are narrow.
_TILES: dict[str, _Shapes] = {
    "tile_qr": {
        4: [
            *[(4, 4, 1, 1), (8, 8, 2, 1), (16, 16, 1, 4), (24, 24, 2, 8), (32, 32, 2, 8)],
            *[(48, 48, 4, 16), (64, 64, 4, 16), (512, 8, 32, 2), (256, 32, 16, 8)],
            *[(96, 96, 4, 32), (128, 128, 8, 32)],
            *[(512, 32, 32, 8), (1024, 32, 32, 8), (2048, 16, 32, 8)],
        ],
        8: [
            *[(4, 4, 1, 1), (8, 8, 1, 2), (16, 16, 2, 4), (24, 24, 4, 8), (32, 32, 4, 8)],
            *[(48, 48, 8, 8), (64, 64, 8, 16), (512, 8, 32, 4), (256, 32, 32, 8)],
            *[(96, 96, 8, 16), (128, 128, 8, 32)],
            *[(512, 32, 32, 8), (1024, 16, 32, 8), (2048, 8, 32, 8)],
        ],
        16: [
            *[(4, 4, 1, 1), (8, 8, 1, 4), (12, 12, 2, 4), (16, 16, 2, 8), (24, 24, 4, 8)],
            *[(32, 32, 4, 16), (48, 48, 8, 8), (64, 64, 8, 32)],
            *[(256, 32, 32, 8), (512, 16, 32, 8), (1024, 8, 32, 8), (96, 96, 16, 16)],
        ],
    },
    "tile_cholesky": {
        4: [(n, n, 8, 8) for n in (64, 96)] + [(n, n, 16, 16) for n in (128, 192, 256)],
        8: [(n, n, 8, 8) for n in (32, 48, 64)] + [(n, n, 16, 16) for n in (96, 128, 192)],
        16: [(n, n, 8, 8) for n in (32, 48)] + [(n, n, 16, 16) for n in (64, 96)],
    },
    "step_lu": {
        4: [(1024, 32, 512, 1), (2048, 16, 512, 1)],
        8: [(512, 32, 512, 1), (1024, 16, 512, 1), (2048, 8, 512, 1)],
        16: [(512, 16, 512, 1), (1024, 8, 512, 1)],
    },
    "step_cholesky": {4: [(256, 32, 256, 1)], 8: [(128, 32, 128, 1)], 16: [(128, 16, 128, 1)]},
}
NAMES = tuple(_TILES)


def variants(name: str, dtype: str) -> list[Kernel]:
    scope = "IN_BLOCK" if name == "tile_qr" else ""
    shapes = _TILES[name][ITEMSIZE[dtype]]
    return [Kernel(name, dtype, scope=scope, tile=Tile(*shape)) for shape in shapes]


def instances() -> Iterator[Kernel]:
    for name in NAMES:
        for dtype in LAPACK_DTYPES:
            yield from variants(name, dtype)


def orders(name: str | None) -> set[int]:
    """Of the kernel's square tiles, in any type."""
    shapes = [shape for some in _TILES.get(name or "", {}).values() for shape in some]
    return {rows for rows, columns, *_ in shapes if rows == columns}


def for_matrix(name: str, dtype: str, m: int, n: int, limits: DeviceLimits) -> Kernel | None:
    """The smallest instance that holds the matrix, unless it would be mostly padding."""
    for kernel in _usable(name, dtype, limits):
        rows, columns, *_ = kernel.tile
        if m <= rows and n <= columns:
            return kernel if rows * columns <= MOST_PADDING * max(m * n, 8) else None
    return None


def for_panels(name: str, dtype: str, limits: DeviceLimits) -> list[Kernel]:
    """The instances for tall matrices, smallest first."""
    return [one for one in _usable(name, dtype, limits) if one.tile.rows > one.tile.columns]


def for_panel(name: str, dtype: str, m: int, n: int, limits: DeviceLimits) -> Kernel | None:
    """The smallest instance that holds m rows and as many as it can of n columns."""
    tall_enough = [one for one in for_panels(name, dtype, limits) if one.tile.rows >= m]
    return max(tall_enough, key=lambda one: min(one.tile.columns, n), default=None)


def plan_tile(kernel: Kernel, views: Sequence[View | None], sizes: KernelSizes) -> Launch:
    """For tile_qr and tile_cholesky, which give a matrix one team of threads."""
    items = next(view.items for view in views if view)
    teams, area = _teams(kernel), _area(kernel)
    threads = teams * kernel.tile.lanes * kernel.tile.groups
    grid = ceil_div(items, teams), 1
    launch = plan_launch(kernel, views, sizes._replace(area=area), grid, threads)
    return launch._replace(shared_bytes=_shared_bytes(kernel))


def _usable(name: str, dtype: str, limits: DeviceLimits) -> list[Kernel]:
    return [one for one in variants(name, dtype) if _shared_bytes(one) <= limits.shared_bytes]


def _teams(kernel: Kernel) -> int:
    return max(64 // (kernel.tile.lanes * kernel.tile.groups), 1)


def _area(kernel: Kernel) -> int:
    """The elements of a team's shared memory, padded so that neighbouring teams use other banks."""
    if not kernel.scope:
        return 0
    rows, columns, lanes, _ = kernel.tile
    packed = 16 // ITEMSIZE[kernel.dtype]
    band = lanes * packed
    return (ceil_div((rows + packed + 1) * columns, band) | 1) * band


def _shared_bytes(kernel: Kernel) -> int:
    return _teams(kernel) * _area(kernel) * ITEMSIZE[kernel.dtype]
