"""Whether the backend can run here."""

from importlib import import_module

from harness.contract.errors import UnavailableError

_NEEDS = {"cupy": "CuPy", "nvmath.bindings": "nvmath-python", "cuda.bindings": "cuda-bindings"}
INSTALL_EXTRA = "install linalg-harness with the extra for your driver, [cuda13] or [cuda12]"


def require() -> None:
    """Raise UnavailableError, naming what is missing, unless the operations can run here."""
    for module, package in _NEEDS.items():
        try:
            import_module(module)
        except ImportError:
            raise UnavailableError(
                f"The cuda backend needs an NVIDIA GPU and {package}, which is missing; "
                f"{INSTALL_EXTRA}."
            ) from None
    runtime = import_module("cupy").cuda.runtime
    try:
        runtime.getDeviceCount()
    except (RuntimeError, OSError) as error:
        raise UnavailableError(
            f"The cuda backend needs an NVIDIA GPU and its driver, and found none ({error})."
        ) from None
