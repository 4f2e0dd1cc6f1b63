"""The errors that scripts measure, in a few lines of NumPy each. Scripts quote this source.

`op_error` takes one batch item's operands and results, in a wider type than theirs. The
quantities are those of `harness.operations.measures`, written to be read rather than to be fast.
"""

from typing import Any

import numpy as np


def relative(error: Any, size: Any) -> Any:
    """The largest error / size, where 0 / 0 is 0."""
    return np.max(np.where(error == 0, 0, error / size), initial=0)


def backward_error(a: Any, x: Any, b: Any) -> Any:
    """The residual of the worst column, beside the size of its terms."""
    return relative(abs(a @ x - b).max(0), (abs(a) @ abs(x) + abs(b)).max(0))


def lengths(x: Any) -> Any:
    return np.sqrt((abs(x) ** 2).sum(0))


def lu_product(lu: Any, pivots: Any) -> Any:
    a = (np.tril(lu, -1) + np.eye(len(lu))) @ np.triu(lu)
    for row, other in reversed(list(enumerate(pivots - 1))):
        a[[row, other]] = a[[other, row]]
    return a


def mirrored(a: Any, hermitian: bool) -> Any:
    """The whole matrix, from its lower triangle."""
    below, diagonal = np.tril(a, -1), np.diag(np.diag(a))
    return below + (below.conj().T + diagonal.real if hermitian else below.T + diagonal)


def ldl_product(ld: Any, pivots: Any, upper: bool, hermitian: bool) -> Any:
    """The matrix behind the packed factors of LAPACK's sytrf or hetrf."""
    n = end = len(ld)
    if upper:
        backwards = np.sign(pivots[::-1]) * (n + 1) - pivots[::-1]
        return ldl_product(ld[::-1, ::-1], backwards, False, hermitian)[::-1, ::-1]
    a = np.zeros_like(ld)
    while end > 0:
        block = slice(end - 2 if pivots[end - 1] < 0 else end - 1, end)
        columns = np.vstack([np.eye(end - block.start), ld[end:, block]])
        transposed = columns.conj().T if hermitian else columns.T
        d = mirrored(ld[block, block], hermitian)
        a[block.start :, block.start :] += columns @ d @ transposed
        swap = [end - 1, abs(pivots[end - 1]) - 1]
        a[swap] = a[swap[::-1]]
        a[:, swap] = a[:, swap[::-1]]
        end = block.start
    return a


def reflected(qr: Any, tau: Any, c: Any) -> Any:
    """Q·c, for the Q that LAPACK's packed reflectors stand for."""
    for j in reversed(range(len(tau))):
        v = np.concatenate([np.zeros(j), [1], qr[j + 1 :, j]])
        c = c - tau[j] * np.outer(v, v.conj() @ c)
    return c


def lu_factor_error(a: Any, lu: Any, pivots: Any) -> Any:
    assert pivots.min() >= 1 and pivots.max() <= len(a), "a pivot is out of range"
    most = 2**0.5 if np.iscomplexobj(a) else 1
    assert not (abs(np.tril(lu, -1)) > 1.001 * most).any(), "a multiplier is too large"
    return relative(abs(lu_product(lu, pivots) - a), abs(a).max(0))


def lu_solve_error(lu: Any, pivots: Any, b: Any, x: Any) -> Any:
    return backward_error(lu_product(lu, pivots), x, b)


def solve_error(a: Any, b: Any, x: Any) -> Any:
    return backward_error(a, x, b)


def inv_error(a: Any, inverse: Any) -> Any:
    """An algorithm promises a small residual on one side only."""
    identity = np.eye(len(a))
    return min(backward_error(a, inverse, identity), backward_error(a.T, inverse.T, identity))


def solve_triangular_error(
    a: Any, b: Any, x: Any, upper: bool = False, unit_diagonal: bool = False
) -> Any:
    triangle = np.triu(a) if upper else np.tril(a)
    if unit_diagonal:
        np.fill_diagonal(triangle, 1)
    return backward_error(triangle, x, b)


def cholesky_error(a: Any, factor: Any, upper: bool = False) -> Any:
    a, lower = (a.T, factor.T) if upper else (a, factor)
    assert not np.triu(lower, 1).any(), "the other triangle is not zero"
    assert (np.diag(lower).real > 0).all(), "the diagonal is not positive"
    roots = np.sqrt(np.diag(a).real)
    error = relative(abs(lower @ lower.conj().T - mirrored(a, True)), np.outer(roots, roots))
    return max(error, relative(abs(np.diag(lower).imag), np.diag(lower).real))


def cholesky_solve_error(factor: Any, b: Any, x: Any, upper: bool = False) -> Any:
    lower = np.tril(factor.conj().T if upper else factor)
    rows = abs(lower).max(1, keepdims=True)
    return backward_error(lower / rows @ lower.conj().T, x, b / rows)


def geqrf_error(a: Any, qr: Any, tau: Any) -> Any:
    q = reflected(qr, tau, np.eye(len(a), len(tau)))
    skew = abs(q.conj().T @ q - np.eye(len(tau))).max() / 2
    return max(relative(lengths(q @ np.triu(qr[: len(tau)]) - a), lengths(a)), skew)


def householder_product_error(qr: Any, tau: Any, q: Any) -> Any:
    return lengths(q - reflected(qr, tau, np.eye(*qr.shape))).max()


def lstsq_error(a: Any, b: Any, x: Any) -> Any:
    """Karlson and Waldén's backward error, or the part of x that a least norm forbids."""
    if not a.size:
        return abs(x).max()
    a, b = a / abs(a).max(), b / abs(a).max()
    _, sigma, vh = np.linalg.svd(a.astype(complex), full_matrices=False)
    r, size = b - a @ x, np.hypot(lengths(x), lengths(b) / sigma[0])
    weights = np.hypot(np.outer(sigma, size), lengths(r))
    backward = relative(lengths(vh @ (a.conj().T @ r) / np.where(weights, weights, 1)), sigma[0])
    outside = lengths(x - vh.conj().T @ (vh @ x)) if len(a) < len(x) else 0
    return max(backward, relative(outside * sigma[-1] / sigma[0], lengths(x)))


def ldl_factor_error(
    a: Any, ld: Any, pivots: Any, upper: bool = False, hermitian: bool = False
) -> Any:
    assert pivots.all() and abs(pivots).max() <= len(a), "a pivot is out of range"
    pairs = pivots[pivots < 0]
    assert np.array_equal(pairs[::2], pairs[1::2]), "a negative pivot lacks its equal"
    whole = mirrored(a.T, hermitian).T if upper else mirrored(a, hermitian)
    error = abs(ldl_product(ld, pivots, upper, hermitian) - whole)
    return relative(error + hermitian * abs(np.diag(ld).imag), abs(whole).max())


def ldl_solve_error(
    ld: Any, pivots: Any, b: Any, x: Any, upper: bool = False, hermitian: bool = False
) -> Any:
    return backward_error(ldl_product(ld, pivots, upper, hermitian), x, b)
