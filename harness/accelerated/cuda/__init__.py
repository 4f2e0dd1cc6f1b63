"""The twenty operations on CuPy arrays: fused kernels, cuBLAS and cuSOLVER.

Work goes to the caller's current stream. CuPy is imported by the first call, not by this module.
"""

from functools import cache, partial
from importlib import import_module
from typing import Any

from harness.accelerated.cuda.planning.dispatch import PATHS
from harness.accelerated.cuda.planning.dispatch import thresholds as thresholds
from harness.contract.errors import UnavailableError, unknown_name
from harness.contract.interface import Interface
from harness.contract.signatures import SIGNATURES

__all__ = [*SIGNATURES, "forced"]

arrays = "cupy"

_NEEDS = {"cupy": "CuPy", "nvmath.bindings": "nvmath-python", "cuda.bindings": "cuda-bindings"}
_INSTALL = 'install the extra for your driver: pip install ".[cuda13]" or ".[cuda12]"'


def require() -> None:
    """Raise UnavailableError, naming what is missing, unless the operations can run here."""
    for module, package in _NEEDS.items():
        try:
            import_module(module)
        except ImportError:
            raise UnavailableError(
                f"The cuda backend needs an NVIDIA GPU and {package}, which is missing; {_INSTALL}."
            ) from None
    runtime = import_module("cupy").cuda.runtime
    try:
        runtime.getDeviceCount()
    except (RuntimeError, OSError) as error:
        raise UnavailableError(
            f"The cuda backend needs an NVIDIA GPU and its driver, and found none ({error})."
        ) from None


@cache
def forced(path: str) -> Interface[Any]:
    """The twenty operations held to one path: fused, batched, looped, or library for either.

    A call that the path cannot take raises NotImplementedError.
    """
    if path not in PATHS:
        raise unknown_name("path", path, PATHS)
    return _interface(path)


def _interface(path: str | None) -> Interface[Any]:
    def load(*arguments: Any, **options: Any) -> Any:
        require()
        interface.driver = partial(import_module("harness.accelerated.cuda.driver").run, path)
        return interface.driver(*arguments, **options)

    interface = Interface[Any](load)
    return interface


_default = _interface(None)
mm = _default.mm
addmm = _default.addmm
bmm = _default.bmm
baddbmm = _default.baddbmm
addbmm = _default.addbmm
matmul = _default.matmul
dot = _default.dot
vdot = _default.vdot
lu_factor = _default.lu_factor
lu_solve = _default.lu_solve
solve = _default.solve
inv = _default.inv
solve_triangular = _default.solve_triangular
cholesky = _default.cholesky
cholesky_solve = _default.cholesky_solve
geqrf = _default.geqrf
householder_product = _default.householder_product
lstsq = _default.lstsq
ldl_factor = _default.ldl_factor
ldl_solve = _default.ldl_solve
