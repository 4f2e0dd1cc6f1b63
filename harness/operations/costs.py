"""The arithmetic that an operation needs: LAPACK's leading terms, for one real batch item."""

import math

from harness.contract.dtypes import Shape


def product(*cores: Shape) -> float:
    a, b = cores[-2:]
    return 2 * math.prod(a) * (b[-1] if len(b) > 1 else 1)


def lu(a: Shape) -> float:
    return 2 * a[0] ** 3 / 3


def symmetric_factor(a: Shape) -> float:
    return a[0] ** 3 / 3


def triangular_solve(*cores: Shape) -> float:
    n, r = cores[-1]
    return n * n * r


def factored_solve(*cores: Shape) -> float:
    return 2 * triangular_solve(*cores)


def solve(a: Shape, b: Shape) -> float:
    return lu(a) + factored_solve(b)


def inv(a: Shape) -> float:
    return 3 * lu(a)


def geqrf(a: Shape) -> float:
    short, long = sorted(a)
    return 2 * short**2 * (long - short / 3)


def householder_product(qr: Shape, tau: Shape) -> float:
    (m, n), (k,) = qr, tau
    return 4 * m * n * k - 2 * (m + n) * k**2 + 4 * k**3 / 3


def lstsq(a: Shape, b: Shape) -> float:
    short, long = sorted(a)
    return geqrf(a) + b[1] * short * (4 * long - short)
