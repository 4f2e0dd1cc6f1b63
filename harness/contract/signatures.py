"""The twenty operations: what each takes and returns."""

from collections.abc import Mapping
from dataclasses import dataclass

from harness.contract.dtypes import HALF_DTYPES, LAPACK_DTYPES


@dataclass(frozen=True)
class Signature:
    """An operation's operands, options and results, by name and in order."""

    name: str
    operands: tuple[str, ...]
    options: Mapping[str, bool | int]  # with their defaults; `out` and `check` are not options
    results: tuple[str, ...]
    is_product: bool = False
    failure: str | None = None  # what a positive status code means, where there can be one

    @property
    def dtypes(self) -> tuple[str, ...]:
        return HALF_DTYPES + LAPACK_DTYPES if self.is_product else LAPACK_DTYPES

    @property
    def keywords(self) -> frozenset[str]:
        """Every keyword argument: the options, `out` and `check`."""
        out = ["out"] if len(self.results) == 1 else []
        check = [] if self.is_product else ["check"]
        return frozenset([*self.options, *out, *check])


def _product(name: str, *operands: str) -> Signature:
    scalars = {"beta": 1, "alpha": 1} if "c" in operands else {}
    return Signature(name, operands, scalars, ("product",), is_product=True)


_SINGULAR = "is singular: pivot {code} is exactly zero"
_INDEFINITE = "is not positive definite: its leading minor of order {code} is not positive"
_DEFICIENT = "does not have full rank: diagonal entry {code} of its triangular factor is zero"
_UPPER = {"upper": False}
_LDL = {"upper": False, "hermitian": False}

SIGNATURES: dict[str, Signature] = {
    signature.name: signature
    for signature in (
        _product("mm", "a", "b"),
        _product("addmm", "c", "a", "b"),
        _product("bmm", "a", "b"),
        _product("baddbmm", "c", "a", "b"),
        _product("addbmm", "c", "a", "b"),
        _product("matmul", "a", "b"),
        _product("dot", "x", "y"),
        _product("vdot", "x", "y"),
        Signature("lu_factor", ("a",), {}, ("lu", "pivots"), failure=_SINGULAR),
        Signature("lu_solve", ("lu", "pivots", "b"), {}, ("x",)),
        Signature("solve", ("a", "b"), {}, ("x",), failure=_SINGULAR),
        Signature("inv", ("a",), {}, ("inverse",), failure=_SINGULAR),
        Signature("solve_triangular", ("a", "b"), {**_UPPER, "unit_diagonal": False}, ("x",)),
        Signature("cholesky", ("a",), _UPPER, ("factor",), failure=_INDEFINITE),
        Signature("cholesky_solve", ("factor", "b"), _UPPER, ("x",)),
        Signature("geqrf", ("a",), {}, ("qr", "tau")),
        Signature("householder_product", ("qr", "tau"), {}, ("q",)),
        Signature("lstsq", ("a", "b"), {}, ("x",), failure=_DEFICIENT),
        Signature("ldl_factor", ("a",), _LDL, ("ld", "pivots"), failure=_SINGULAR),
        Signature("ldl_solve", ("ld", "pivots", "b"), _LDL, ("x",)),
    )
}
