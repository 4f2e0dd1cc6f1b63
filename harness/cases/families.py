"""Which families each operation draws from."""

from harness.cases import matrices, symmetric, terms
from harness.cases.roles import CASTS

MIXED = "mixed"  # the items of one batch come from every family in turn

# Right-hand sides. "consistent" ones are a·x, and hide no error behind a large solution.
SIDES = ("random", "consistent", "sparse", "graded", "zeros")


def families(op: str) -> tuple[str, ...]:
    """Those that any case of `op` may use, plainest first."""
    content = CASTS[op].matrix.content
    if content == "left":
        return tuple(terms.ORDINARY)
    if content in ("definite", "cholesky"):
        return tuple(symmetric.DEFINITE)
    if content in ("symmetric", "ldl"):
        return tuple(symmetric.INDEFINITE)
    if content == "triangular":
        return tuple(matrices.LOWER_TRIANGULAR)
    return tuple(matrices.ANY_RANK if op in ("geqrf", "householder_product") else matrices.GENERAL)


def has_family(op: str, family: str) -> bool:
    if CASTS[op].is_product:
        return family in terms.TERMS
    return family == MIXED or family in families(op)
