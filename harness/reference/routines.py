"""The core routines, under the names that the driver calls."""

from collections.abc import Callable
from typing import Any

from harness.reference.cholesky import cholesky, cholesky_solve
from harness.reference.ldl import ldl_factor, ldl_solve
from harness.reference.lu import inv, lu_factor, lu_solve, solve
from harness.reference.products import dot, gemm, vdot
from harness.reference.qr import geqrf, householder_product, lstsq
from harness.reference.triangular import solve_triangular
from harness.reference.wide import widened

ROUTINES: dict[str, Callable[..., Any]] = {
    "gemm": gemm,
    "dot": dot,
    "vdot": vdot,
    "lu_factor": widened(lu_factor),
    "lu_solve": widened(lu_solve),
    "solve": widened(solve),
    "inv": widened(inv),
    "solve_triangular": widened(solve_triangular),
    "cholesky": widened(cholesky),
    "cholesky_solve": widened(cholesky_solve),
    "geqrf": widened(geqrf),
    "householder_product": widened(householder_product),
    "lstsq": widened(lstsq),
    "ldl_factor": widened(ldl_factor),
    "ldl_solve": widened(ldl_solve),
}
