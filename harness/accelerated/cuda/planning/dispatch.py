"""Which path a call takes: kernels of our own, a batched library routine, or one per matrix."""

from typing import NamedTuple

from harness.accelerated.cuda.planning import blocked, fused, spectral, tiles, tree
from harness.accelerated.cuda.planning.launch import DeviceLimits, Launch, ceil_div
from harness.accelerated.cuda.planning.teams import MAX_CHUNK
from harness.accelerated.cuda.planning.views import ITEMSIZE, View

# Those that a caller can force. `library` leaves the choice between the two before it open.
PATHS = ("fused", "blocked", "batched", "looped", "library")
ANY = 2**31


class Panels(NamedTuple):
    """When a matrix is factored a panel at a time (blocked.py), which takes many launches."""

    kernel: str
    past_order: int  # beyond this, however few the items
    past_bytes: int  # of a matrix: beyond this, if the items outnumber the multiprocessors
    # Fewer items than a crowd are faster one by one, if a row has more bytes than either of these.
    longest_row: int = ANY
    row_per_item: int = ANY  # times the number of items


class Rule(NamedTuple):
    """A fused kernel gives a matrix one block, so it takes no longer for many than for one.

    The per-matrix routines give it the whole device, so they win for few large matrices.
    """

    always_fused: int  # up to this order, for any number of items
    order_per_item: int  # beyond it, fused up to this times the number of items; 0 for never
    batched_up_to: int  # for a crowd that is not fused; 0 if the library has no batched routine
    panels: Panels | None = None


CROWD = 8
LONGEST_FUSED_SIDE = 4096  # of a matrix that is far from square
TREE_ASPECT = 64  # rows of all items for each column, from which a tree pays past one panel

_QR_PANELS = Panels("tile_qr", past_order=96, past_bytes=64 << 10, longest_row=12288)
_LU = Rule(512, 0, batched_up_to=512, panels=Panels("step_lu", 224, 200 << 10, 8192))
_SUBSTITUTION = Rule(always_fused=512, order_per_item=256, batched_up_to=512)
_QR = Rule(always_fused=128, order_per_item=16, batched_up_to=32, panels=_QR_PANELS)
_LDL = Rule(always_fused=512, order_per_item=256, batched_up_to=0)
TABLE = {
    "lu_factor": _LU,
    "solve": _LU,
    "inv": _LU,
    "det": _LU,
    "slogdet": _LU,
    "cholesky": Rule(224, 0, ANY, Panels("step_cholesky", 224, 200 << 10, row_per_item=1000)),
    "lu_solve": _SUBSTITUTION,
    "solve_triangular": _SUBSTITUTION,
    "cholesky_solve": _SUBSTITUTION,
    "geqrf": _QR,
    "lstsq": _QR._replace(panels=_QR_PANELS._replace(past_order=128, longest_row=8192)),
    "qr": _QR._replace(batched_up_to=0, panels=_QR_PANELS._replace(longest_row=10240)),
    "householder_product": _QR._replace(
        batched_up_to=0, panels=_QR_PANELS._replace(longest_row=8000, row_per_item=2500)
    ),
    "ldl_factor": _LDL,
    "ldl_solve": Rule(always_fused=ANY, order_per_item=0, batched_up_to=0),
}


def paths(
    op: str, a: View, needs_own_kernel: bool, forced: str | None, limits: DeviceLimits
) -> list[str]:
    """The paths to try, best first. A fused kernel is skipped if the device cannot hold it."""
    if op in spectral.OPERATIONS:
        return [] if forced == "blocked" else spectral.paths(op, a, forced)
    rule = TABLE[op]
    order, longer = sorted((a.rows, a.columns))
    library = ["batched", "looped"] if _has_batched_routine(op, a) else ["looped"]
    if needs_own_kernel:
        library = []
    if forced in ("batched", "looped"):
        return [path for path in library if path == forced]
    if order > rule.batched_up_to or a.items < CROWD:
        library = library[-1:]
    if forced == "blocked":
        return ["blocked"] if _has_panels(op, a, limits) else []
    if forced:
        return ["fused"] if forced == "fused" else library
    if _fits_a_tile(op, a, limits):
        return ["fused"]

    pays = order <= rule.always_fused or longer <= rule.order_per_item * a.items
    balanced = longer <= max(LONGEST_FUSED_SIDE, order)
    others = ["fused", *library] if (pays and balanced) or needs_own_kernel else library
    has_panels = _has_panels(op, a, limits)
    # For geqrf, the tree has the extra work of turning q back into reflectors.
    may_cut = op in ("qr", "lstsq") or (op == "geqrf" and not has_panels)
    if may_cut and _pays_to_cut(_as_factored(op, a), limits):
        return ["tree", *others]
    if rule.panels and has_panels and _pays_to_block(rule.panels, a, limits):
        return ["blocked", *others]
    return others


def _pays_to_cut(a: View, limits: DeviceLimits) -> bool:
    enough = a.columns <= tree.NARROW or a.items * a.rows >= TREE_ASPECT * a.columns
    return enough and tree.plan_level(a, limits) is not None


def _pays_to_block(panels: Panels, a: View, limits: DeviceLimits) -> bool:
    order, entries, itemsize = min(a.rows, a.columns), a.rows * a.columns, ITEMSIZE[a.dtype]
    longest_row = min(panels.longest_row, panels.row_per_item * a.items)
    if a.items < CROWD and order * itemsize > longest_row:
        return False
    if a.items > limits.multiprocessors and entries * itemsize > panels.past_bytes:
        return True
    return order > panels.past_order or entries > 2 * panels.past_order**2


def _as_factored(op: str, a: View) -> View:
    return a.transposed if op == "lstsq" and a.rows < a.columns else a


def _fits_a_tile(op: str, a: View, limits: DeviceLimits) -> bool:
    name = fused.tile_kernel(op)
    return bool(name and tiles.for_matrix(name, a.dtype, a.rows, a.columns, limits))


def _has_panels(op: str, a: View, limits: DeviceLimits) -> bool:
    panels, rows = TABLE[op].panels, _as_factored(op, a).rows
    if panels is None:
        return False
    return op == "cholesky" or rows <= blocked.most_rows(panels.kernel, a.dtype, limits)


def pays_to_split(op: str, launch: Launch, a: View, result: View) -> bool:
    """Whether one launch would factor a large matrix again for other columns or other items."""
    repeats = result.columns > MAX_CHUNK or a.distinct.items < a.items
    return op in ("solve", "inv") and launch.workspace_bytes > 0 and repeats


def _has_batched_routine(op: str, a: View) -> bool:
    if op == "lstsq":
        return a.rows >= a.columns
    if op == "geqrf":  # the complex routines return NaN for some rank-deficient matrices
        return not a.dtype.startswith("complex")
    return TABLE[op].batched_up_to > 0


def thresholds(op: str) -> tuple[tuple[int, int], ...]:
    """(batch, n) on both sides of every change of path or kernel, for verification to cover."""
    if op in spectral.OPERATIONS:
        return spectral.thresholds()
    rule = TABLE.get(op)
    if rule is None:
        return tuple((items, n) for items in (1, 2) for n in (8, 9, 16, 17))
    orders = {4, 8, 16, 32, 64} | tiles.orders(fused.tile_kernel(op))
    orders |= {rule.panels.past_order} if rule.panels else set()
    buckets = [(3 if n <= 64 else 2, n + beyond) for n in sorted(orders) for beyond in (0, 1)]
    # Whatever the type and the device, shared memory holds the first. It holds the second only
    # if it holds every matrix that is fused.
    crowd = ceil_div(256, rule.order_per_item) if rule.order_per_item else 0
    memory = [(2, 72), (crowd, 256) if crowd else (1, min(256, rule.always_fused))]
    past = rule.always_fused + 1
    edge = [(1, rule.always_fused), (1, past)] if rule.always_fused < ANY else []
    if rule.order_per_item:
        enough = ceil_div(past, rule.order_per_item)
        edge += [(enough - 1, past), (enough, past)]
    if rule.panels:
        edge += _panel_thresholds(rule.panels)
    return tuple(dict.fromkeys([*buckets, *memory, *edge]))


def _panel_thresholds(panels: Panels) -> list[tuple[int, int]]:
    """The longest rows of each type. From order 1,024 they take too long to judge."""
    longest = min(panels.longest_row, panels.row_per_item)
    orders = [n for size in (16, 8, 4) if panels.past_order < (n := longest // size) < 1024]
    edge = [(1, n + beyond) for n in orders for beyond in (0, 1)]
    if panels.row_per_item < ANY:  # past the largest tile
        edge += [(items, 257) for items in (1, 2, 4, CROWD)]
    return edge
