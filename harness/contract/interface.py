"""The twenty public functions, written once for every implementation."""

from typing import Any, Generic, Protocol, TypeVar, cast

A = TypeVar("A")


class Driver(Protocol):
    """What an implementation does with a call."""

    def __call__(
        self, op: str, operands: tuple[Any, ...], out: Any, check: bool, **options: Any
    ) -> Any: ...


class Interface(Generic[A]):
    """The operations on arrays of type A. An implementation exports these methods as functions.

    `...` stands for batch dimensions, which broadcast. A 1-D `b` is one right-hand side. With
    `check=False` nothing is raised about values: a failed item comes back as NaN.
    """

    def __init__(self, driver: Driver) -> None:
        self.driver = driver

    def mm(self, a: A, b: A, *, out: A | None = None) -> A:
        """a·b, for a (m, k) and b (k, n)."""
        return cast("A", self.driver("mm", (a, b), out, False))

    def addmm(
        self, c: A, a: A, b: A, *, beta: complex = 1, alpha: complex = 1, out: A | None = None
    ) -> A:
        """beta·c + alpha·a·b, for a (m, k) and b (k, n). c broadcasts; beta=0 ignores it."""
        return cast("A", self.driver("addmm", (c, a, b), out, False, beta=beta, alpha=alpha))

    def bmm(self, a: A, b: A, *, out: A | None = None) -> A:
        """aᵢ·bᵢ for each i, for a (B, m, k) and b (B, k, n)."""
        return cast("A", self.driver("bmm", (a, b), out, False))

    def baddbmm(
        self, c: A, a: A, b: A, *, beta: complex = 1, alpha: complex = 1, out: A | None = None
    ) -> A:
        """beta·cᵢ + alpha·aᵢ·bᵢ for each i. c broadcasts to (B, m, n); beta=0 ignores it."""
        return cast("A", self.driver("baddbmm", (c, a, b), out, False, beta=beta, alpha=alpha))

    def addbmm(
        self, c: A, a: A, b: A, *, beta: complex = 1, alpha: complex = 1, out: A | None = None
    ) -> A:
        """beta·c + alpha·Σ aᵢ·bᵢ, rounded once. c broadcasts to (m, n); beta=0 ignores it."""
        return cast("A", self.driver("addbmm", (c, a, b), out, False, beta=beta, alpha=alpha))

    def matmul(self, a: A, b: A, *, out: A | None = None) -> A:
        """a·b by NumPy's rules: batches broadcast, and a 1-D operand is a vector."""
        return cast("A", self.driver("matmul", (a, b), out, False))

    def dot(self, x: A, y: A, *, out: A | None = None) -> A:
        """Σ xᵢ·yᵢ as a 0-d array, for 1-D x and y of one length."""
        return cast("A", self.driver("dot", (x, y), out, False))

    def vdot(self, x: A, y: A, *, out: A | None = None) -> A:
        """Σ conj(xᵢ)·yᵢ as a 0-d array, for 1-D x and y of one length."""
        return cast("A", self.driver("vdot", (x, y), out, False))

    def lu_factor(self, a: A, *, check: bool = True) -> tuple[A, A]:
        """(lu, pivots) with P·a = L·U, by partial pivoting, for a (..., n, n).

        The pivots are int32 and 1-based, as in LAPACK. A zero pivot raises LinAlgError.
        """
        return cast("tuple[A, A]", self.driver("lu_factor", (a,), None, check))

    def lu_solve(self, lu: A, pivots: A, b: A, *, out: A | None = None, check: bool = True) -> A:
        """x with a·x = b, from `lu_factor`'s results. Pivots out of range raise ValueError."""
        return cast("A", self.driver("lu_solve", (lu, pivots, b), out, check))

    def solve(self, a: A, b: A, *, out: A | None = None, check: bool = True) -> A:
        """x with a·x = b, for a (..., n, n) and b (..., n, r). A zero pivot raises LinAlgError."""
        return cast("A", self.driver("solve", (a, b), out, check))

    def inv(self, a: A, *, out: A | None = None, check: bool = True) -> A:
        """The inverse of a (..., n, n). A zero pivot raises LinAlgError."""
        return cast("A", self.driver("inv", (a,), out, check))

    def solve_triangular(
        self,
        a: A,
        b: A,
        *,
        upper: bool = False,
        unit_diagonal: bool = False,
        out: A | None = None,
        check: bool = True,
    ) -> A:
        """x with a·x = b, reading one triangle of a (..., n, n), and not a unit diagonal."""
        options = {"upper": upper, "unit_diagonal": unit_diagonal}
        return cast("A", self.driver("solve_triangular", (a, b), out, check, **options))

    def cholesky(self, a: A, *, upper: bool = False, out: A | None = None, check: bool = True) -> A:
        """L with a = L·Lᴴ, or U with a = Uᴴ·U, reading only that triangle of a (..., n, n).

        The result's other triangle is zero. A matrix that is not positive definite raises
        LinAlgError.
        """
        return cast("A", self.driver("cholesky", (a,), out, check, upper=upper))

    def cholesky_solve(
        self, factor: A, b: A, *, upper: bool = False, out: A | None = None, check: bool = True
    ) -> A:
        """x with a·x = b, reading one triangle of `cholesky`'s result."""
        return cast("A", self.driver("cholesky_solve", (factor, b), out, check, upper=upper))

    def geqrf(self, a: A, *, check: bool = True) -> tuple[A, A]:
        """(qr, tau) with a = Q·R, for a (..., m, n), in LAPACK's packed form.

        R is the upper triangle of qr. Q is the product of the reflectors I − tauⱼ·vⱼ·vⱼᴴ, and
        vⱼ is column j of qr below an implied 1 on the diagonal.
        """
        return cast("tuple[A, A]", self.driver("geqrf", (a,), None, check))

    def householder_product(self, qr: A, tau: A, *, out: A | None = None, check: bool = True) -> A:
        """The first n columns of Q, from qr (..., m, n) and tau (..., k), where m ≥ n ≥ k."""
        return cast("A", self.driver("householder_product", (qr, tau), out, check))

    def lstsq(self, a: A, b: A, *, out: A | None = None, check: bool = True) -> A:
        """The x that minimises ‖a·x − b‖, or the shortest solution if m < n, for a (..., m, n).

        a must have full rank: a zero on its triangular factor's diagonal raises LinAlgError.
        """
        return cast("A", self.driver("lstsq", (a, b), out, check))

    def ldl_factor(
        self, a: A, *, upper: bool = False, hermitian: bool = False, check: bool = True
    ) -> tuple[A, A]:
        """(ld, pivots) of a symmetric or Hermitian a (..., n, n), by Bunch-Kaufman pivoting.

        One triangle is read. The form is LAPACK's: a negative pair of pivots marks a 2×2 block.
        A zero pivot raises LinAlgError.
        """
        options = {"upper": upper, "hermitian": hermitian}
        return cast("tuple[A, A]", self.driver("ldl_factor", (a,), None, check, **options))

    def ldl_solve(
        self,
        ld: A,
        pivots: A,
        b: A,
        *,
        upper: bool = False,
        hermitian: bool = False,
        out: A | None = None,
        check: bool = True,
    ) -> A:
        """x with a·x = b, from `ldl_factor`'s results. Pivots out of range raise ValueError."""
        options = {"upper": upper, "hermitian": hermitian}
        return cast("A", self.driver("ldl_solve", (ld, pivots, b), out, check, **options))
