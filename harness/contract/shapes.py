"""The shape rules: from the operands' shapes to the batch and the results, or a ValueError."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from harness.contract.dtypes import Shape
from harness.contract.signatures import SIGNATURES


@dataclass(frozen=True)
class Problem:
    """A valid call's shapes.

    A core is the shape of one batch item. A vector in a matrix's place has the core of a one-row
    or one-column matrix, so that no routine needs to know about vectors.
    """

    op: str
    batch: Shape  # of the results; addbmm sums over its operands' first dimension instead
    cores: tuple[Shape, ...]  # of each operand
    result_cores: tuple[Shape, ...]
    results: tuple[Shape, ...]  # as returned

    @property
    def items(self) -> int:
        return math.prod(self.batch)

    @property
    def is_empty(self) -> bool:
        """Whether some dimension is 0, which leaves no arithmetic to do."""
        return self.items == 0 or any(0 in core for core in self.cores)


class _BrokenRuleError(Exception):
    """Carries the rule; `resolve` adds the operation and what was received."""


@lru_cache(maxsize=4096)
def resolve(op: str, shapes: tuple[Shape, ...]) -> Problem:
    """Apply the rules of `op` to its operands' shapes."""
    try:
        return _RULES[op](op, *shapes)
    except _BrokenRuleError as rule:
        named = zip(SIGNATURES[op].operands, shapes, strict=True)
        received = ", ".join(f"{name} of shape {shape}" for name, shape in named)
        raise ValueError(f"{op}: {rule}; received {received}") from None


def _require(condition: bool, rule: str) -> None:
    if not condition:
        raise _BrokenRuleError(rule)


def _broadcast(*shapes: Shape, rule: str = "the batch dimensions must broadcast") -> Shape:
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise _BrokenRuleError(rule) from None


def _stacked(op: str, batch: Shape, cores: tuple[Shape, ...], *results: Shape) -> Problem:
    return Problem(op, batch, cores, results, tuple(batch + core for core in results))


def _matmul(op: str, a: Shape, b: Shape) -> Problem:
    _require(len(a) > 0 and len(b) > 0, "a and b must have at least one dimension")
    left = a[-2:] if len(a) > 1 else (1, *a)
    right = b[-2:] if len(b) > 1 else (*b, 1)
    _require(left[1] == right[0], "a must have as many columns as b has rows")
    batch = _broadcast(a[:-2], b[:-2])
    result = batch + a[-2:-1] + (b[-1:] if len(b) > 1 else ())
    return Problem(op, batch, (left, right), ((left[0], right[1]),), (result,))


def _mm(op: str, a: Shape, b: Shape) -> Problem:
    _require(len(a) == len(b) == 2, "a and b must be 2-D")
    return _matmul(op, a, b)


def _bmm(op: str, a: Shape, b: Shape) -> Problem:
    _require(len(a) == len(b) == 3, "a and b must be 3-D")
    _require(a[0] == b[0], "a and b must hold the same number of matrices")
    return _matmul(op, a, b)


def _summed_bmm(op: str, a: Shape, b: Shape) -> Problem:
    return _stacked(op, (), (a, b), *_bmm(op, a, b).result_cores)


def _with_addend(product: Callable[..., Problem]) -> Callable[..., Problem]:
    def rules(op: str, c: Shape, a: Shape, b: Shape) -> Problem:
        plain = product(op, a, b)
        (result,) = plain.results
        rule = f"c must broadcast to the result's shape {result}"
        _require(_broadcast(c, result, rule=rule) == result, rule)
        return _stacked(op, plain.batch, plain.result_cores + plain.cores, *plain.result_cores)

    return rules


def _dot(op: str, x: Shape, y: Shape) -> Problem:
    _require(len(x) == len(y) == 1, "x and y must be 1-D")
    _require(x == y, "x and y must have the same length")
    return _stacked(op, (), (x, y), ())


def _matrix(op: str, a: Shape) -> Shape:
    _require(len(a) >= 2, f"{SIGNATURES[op].operands[0]} must have at least two dimensions")
    return a[-2:]


def _square(op: str, a: Shape) -> Shape:
    core = _matrix(op, a)
    _require(core[0] == core[1], f"{SIGNATURES[op].operands[0]} must be square")
    return core


def _same_shape(op: str, a: Shape) -> Problem:
    core = _square(op, a)
    return _stacked(op, a[:-2], (core,), core)


def _pivoted_factor(op: str, a: Shape) -> Problem:
    core = _square(op, a)
    return _stacked(op, a[:-2], (core,), core, core[:1])


def _geqrf(op: str, a: Shape) -> Problem:
    core = _matrix(op, a)
    return _stacked(op, a[:-2], (core,), core, (min(core),))


def _householder_product(op: str, qr: Shape, tau: Shape) -> Problem:
    m, n = _matrix(op, qr)
    _require(len(tau) > 0, "tau must have at least one dimension")
    _require(m >= n >= tau[-1], "qr (..., m, n) and tau (..., k) must have m >= n >= k")
    return _stacked(op, _broadcast(qr[:-2], tau[:-1]), ((m, n), tau[-1:]), (m, n))


def _system(op: str, a: Shape, *rest: Shape) -> Problem:
    """A matrix or its factors, the pivots if there are any, and the right-hand sides."""
    *pivots, b = rest
    m, n = _matrix(op, a) if op == "lstsq" else _square(op, a)
    _require(all(p[-1:] == (n,) for p in pivots), "pivots must have one entry for each row")
    _require(len(b) > 0, "b must have at least one dimension")
    rows, r = b[-2:] if len(b) > 1 else (*b, 1)
    _require(rows == m, f"b must have as many rows as {SIGNATURES[op].operands[0]}")
    batch = _broadcast(a[:-2], b[:-2], *(p[:-1] for p in pivots))
    cores = ((m, n), *((n,) for _ in pivots), (m, r))
    return Problem(op, batch, cores, ((n, r),), (batch + ((n, r) if len(b) > 1 else (n,)),))


_RULES: dict[str, Callable[..., Problem]] = {
    "mm": _mm,
    "addmm": _with_addend(_mm),
    "bmm": _bmm,
    "baddbmm": _with_addend(_bmm),
    "addbmm": _with_addend(_summed_bmm),
    "matmul": _matmul,
    "dot": _dot,
    "vdot": _dot,
    "lu_factor": _pivoted_factor,
    "lu_solve": _system,
    "solve": _system,
    "inv": _same_shape,
    "solve_triangular": _system,
    "cholesky": _same_shape,
    "cholesky_solve": _system,
    "geqrf": _geqrf,
    "householder_product": _householder_product,
    "lstsq": _system,
    "ldl_factor": _pivoted_factor,
    "ldl_solve": _system,
}
