"""Which path a call takes: a fused kernel, a batched library routine, or one call per matrix."""

from typing import NamedTuple

from harness.accelerated.cuda.planning.views import View

PATHS = ("fused", "batched", "looped", "library")  # `library` leaves the choice among two open


class Rule(NamedTuple):
    """Sizes are of the matrix's longer side, but for lstsq, where they are of the shorter."""

    fused_up_to: int  # for any number of items
    crowded_up_to: int  # fused as well, given CROWD items
    batched_up_to: int  # among the library's routines, given SEVERAL items; 0 if it has none


SEVERAL = 4
CROWD = 16
LONGEST_FUSED_SIDE = 4096  # a very tall matrix needs more than the one block that a team is

TABLE = {
    "lu_factor": Rule(128, 128, 256),
    "solve": Rule(128, 128, 256),
    "inv": Rule(128, 128, 256),
    "lu_solve": Rule(128, 128, 1024),
    "solve_triangular": Rule(128, 128, 1024),
    "cholesky": Rule(128, 128, 1024),
    "cholesky_solve": Rule(128, 128, 1024),
    "geqrf": Rule(128, 256, 64),
    "householder_product": Rule(128, 256, 0),
    "lstsq": Rule(128, 256, 64),
    "ldl_factor": Rule(512, 1024, 0),
    "ldl_solve": Rule(4096, 4096, 0),
}


def paths(op: str, a: View, needs_own_kernel: bool, forced: str | None) -> list[str]:
    """The paths to try, best first. A fused kernel is skipped if the device cannot hold it."""
    rule = TABLE[op]
    longer, shorter = max(a.rows, a.columns), min(a.rows, a.columns)
    size = shorter if op == "lstsq" else longer
    has_batched = rule.batched_up_to > 0 and not (op == "lstsq" and a.rows < a.columns)
    library = [] if needs_own_kernel else ["batched", "looped"][not has_batched :]
    if forced in ("batched", "looped"):
        return [path for path in library if path == forced]
    if size > rule.batched_up_to or a.items < SEVERAL:
        library = library[-1:]
    if forced:
        return ["fused"] if forced == "fused" else library

    limit = rule.crowded_up_to if a.items >= CROWD else rule.fused_up_to
    small = size <= limit and longer <= LONGEST_FUSED_SIDE
    return ["fused", *library] if small or needs_own_kernel else library


def thresholds(op: str, dtype: str) -> tuple[tuple[int, int], ...]:
    """(batch, n) on both sides of every change of path or kernel, for verification to cover."""
    rule = TABLE.get(op)
    if rule is None:
        return ((3, 8), (3, 9), (3, 16), (3, 17))
    edges = [(3, n) for n in (4, 8, 16, 32, 64)] + [(1, rule.fused_up_to)]
    edges += [(CROWD, rule.crowded_up_to)] if rule.crowded_up_to > rule.fused_up_to else []
    edges += [(SEVERAL, rule.batched_up_to)] if rule.batched_up_to > rule.fused_up_to else []
    cases = [(items, n + beyond) for items, n in edges for beyond in (0, 1)]
    past = rule.fused_up_to + 1
    cases += [(items, past) for items in (SEVERAL - 1, SEVERAL, CROWD - 1, CROWD)]
    return tuple(dict.fromkeys(cases))
