"""Which path a call takes: a fused kernel, a batched library routine, or one call per matrix."""

from typing import NamedTuple

from harness.accelerated.cuda.planning.launch import ceil_div
from harness.accelerated.cuda.planning.views import View

PATHS = ("fused", "batched", "looped", "library")  # `library` leaves the choice among two open


class Rule(NamedTuple):
    """A fused kernel gives a matrix one block, so it takes no longer for many than for one.

    The per-matrix routines give it the whole device, so they win for few large matrices.
    """

    always_fused: int  # up to this order, for any number of items
    order_per_item: int  # beyond it, fused up to this times the number of items; 0 for never
    batched_up_to: int  # for a crowd that is not fused; 0 if the library has no batched routine


ANY = 2**31
CROWD = 8
LONGEST_FUSED_SIDE = 4096  # of a matrix that is far from square

_LU = Rule(always_fused=512, order_per_item=0, batched_up_to=512)
_SUBSTITUTION = Rule(always_fused=512, order_per_item=256, batched_up_to=512)
_QR = Rule(always_fused=128, order_per_item=16, batched_up_to=32)
_LDL = Rule(always_fused=512, order_per_item=256, batched_up_to=0)
TABLE = {
    "lu_factor": _LU,
    "solve": _LU,
    "inv": _LU,
    "cholesky": Rule(always_fused=256, order_per_item=0, batched_up_to=ANY),
    "lu_solve": _SUBSTITUTION,
    "solve_triangular": _SUBSTITUTION,
    "cholesky_solve": _SUBSTITUTION,
    "geqrf": _QR,
    "lstsq": _QR,
    "householder_product": _QR._replace(batched_up_to=0),
    "ldl_factor": _LDL,
    "ldl_solve": Rule(always_fused=ANY, order_per_item=0, batched_up_to=0),
}


def paths(op: str, a: View, needs_own_kernel: bool, forced: str | None) -> list[str]:
    """The paths to try, best first. A fused kernel is skipped if the device cannot hold it."""
    rule = TABLE[op]
    order, longer = sorted((a.rows, a.columns))
    library = ["batched", "looped"] if _has_batched_routine(op, a) else ["looped"]
    if needs_own_kernel:
        library = []
    if forced in ("batched", "looped"):
        return [path for path in library if path == forced]
    if order > rule.batched_up_to or a.items < CROWD:
        library = library[-1:]
    if forced:
        return ["fused"] if forced == "fused" else library

    pays = order <= rule.always_fused or longer <= rule.order_per_item * a.items
    balanced = longer <= max(LONGEST_FUSED_SIDE, order)
    return ["fused", *library] if (pays and balanced) or needs_own_kernel else library


def _has_batched_routine(op: str, a: View) -> bool:
    if op == "lstsq":
        return a.rows >= a.columns
    if op == "geqrf":  # the complex routines return NaN for some rank-deficient matrices
        return not a.dtype.startswith("complex")
    return TABLE[op].batched_up_to > 0


def thresholds(op: str, dtype: str) -> tuple[tuple[int, int], ...]:
    """(batch, n) on both sides of every change of path or kernel, for verification to cover."""
    rule = TABLE.get(op)
    if rule is None:
        return tuple((3, n) for n in (8, 9, 16, 17))
    buckets = [(3, n + beyond) for n in (4, 8, 16, 32, 64) for beyond in (0, 1)]
    # Whatever the type and the device, shared memory holds the first, and not the second.
    memory = [(2, 72), (1 if rule.always_fused >= 256 else ceil_div(256, rule.order_per_item), 256)]
    past = rule.always_fused + 1
    edge = [(1, rule.always_fused), (1, past)] if rule.always_fused < ANY else []
    if rule.order_per_item:
        enough = ceil_div(past, rule.order_per_item)
        edge += [(enough - 1, past), (enough, past)]
    elif rule.batched_up_to >= past:
        edge += [(CROWD - 1, past), (CROWD, past)]
    return tuple(dict.fromkeys([*buckets, *memory, *edge]))
