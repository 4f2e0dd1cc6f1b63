"""Hermitian eigenproblems: a·v = v·diag(w), with w ascending and vᴴ·v = I."""

from dataclasses import replace
from typing import Any

import numpy as np

from harness.contract.dtypes import Array
from harness.contract.interface import SIGNATURES
from harness.inputs import spectra, symmetric
from harness.inputs.matrix_structures import TOO_LARGE, Symmetric
from harness.judging.assessment import Assessment, Measurement, rule
from harness.judging.quoted import from_lower, lengths, relative, skew
from harness.judging.spectral import SpectralCheck, assess_values, assess_vectors, scaled_residual
from harness.numerics.precision import Precision
from harness.numerics.residuals import item_exponents
from harness.numerics.splitting import ldexp
from harness.operations.record import SPECTRAL_BENCHMARKS, STACK_OF_3X3, Operation

# On so many matrices PyTorch raises in float32, and asks for 132 GiB of workspace in float64.
_BENCHMARKS = replace(SPECTRAL_BENCHMARKS, without_at=(("torch:cuda", STACK_OF_3X3),))


class Hermitian(Symmetric):
    families = {**symmetric.INDEFINITE, **spectra.HERMITIAN}  # noqa: RUF012
    hardest = ("clustered", "glued-wilkinson", "geometric", *spectra.HERMITIAN, "graded")
    has_slow_check = True
    breakdown = TOO_LARGE
    ignores_imaginary_diagonal = True

    def arrange(self, a: Array) -> Array:
        """A sizable antidiagonal gives eigenvalues of both signs."""
        return symmetric.mirror(a[..., ::-1, :], hermitian=True)


def _scaled(a: Array, w: Array, upper: bool) -> tuple[Array, Array, Array]:
    """The whole matrix and the values, both multiplied by 2**shift, and that shift."""
    a = Hermitian().matrix([a], {"upper": upper})
    shift = -item_exponents(a)
    return ldexp(a, shift), ldexp(w[:, None], shift), shift


def _order(w: Array) -> list[Measurement]:
    falls = np.diff(w, prepend=-np.inf) < 0
    return [rule("structure", "the eigenvalues must be in ascending order", falls, w)]


def eigh(a: Array, w: Array, v: Array, *, model: Precision, upper: bool) -> Assessment:
    a, values, shift = _scaled(a, w, upper)
    return assess_vectors(a, values, {"v": v}, shift, model, _order(w), found_separately=True)


def eigvalsh(a: Array, w: Array, *, model: Precision, upper: bool) -> Assessment:
    a, values, shift = _scaled(a, w, upper)
    return assess_values(a, values, _eigenvalues(a, model), shift, model, _order(w))


def _eigenvalues(a: Array, model: Precision) -> Array:
    """LAPACK's in double precision. For the 64-bit types, their Rayleigh quotients."""
    if not model.extended:
        return np.asarray(np.linalg.eigvalsh(a))[:, None]
    w, v = np.linalg.eigh(a)
    r = scaled_residual(a, v, v, w[:, None], model)
    return np.sort(w[:, None] - (v.conj() * r).real.sum(axis=-2, keepdims=True))


def eigh_error(a: Any, w: Any, v: Any, upper: bool = False) -> Any:
    assert (np.diff(w.real) >= 0).all(), "the eigenvalues are not in ascending order"
    a = from_lower(a.T, True).T if upper else from_lower(a, True)
    return max(relative(lengths(a @ v - v * w), abs(w).max()), skew(v))


def eigvalsh_error(a: Any, w: Any, upper: bool = False) -> Any:
    assert (np.diff(w.real) >= 0).all(), "the eigenvalues are not in ascending order"
    exact = np.linalg.eigvalsh(a.astype(complex), "U" if upper else "L")
    return relative(abs(w - exact), abs(exact).max())


RECORDS = (
    Operation(
        SIGNATURES["eigh"],
        {"a": Hermitian()},
        SpectralCheck(eigh, eigh_error),
        lambda n: 9 * n**3,
        benchmarks=_BENCHMARKS,
    ),
    Operation(
        SIGNATURES["eigvalsh"],
        {"a": Hermitian()},
        SpectralCheck(eigvalsh, eigvalsh_error),
        lambda n: 4 * n**3 / 3,
        benchmarks=_BENCHMARKS,
    ),
)
