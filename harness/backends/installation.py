"""How to add what the cuda and cupy backends need, without changing what is being tested.

The extras bring NVIDIA's newest libraries. pip would put those in place of the ones that PyTorch
pins, so where any are installed already, only the Python bindings of the same CUDA are added.
"""

import re
import shlex
from collections.abc import Mapping
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from harness.backends.devices import DriverReport, driver_report

_CUBLAS_WHEELS = {"nvidia-cublas-cu11": 11, "nvidia-cublas-cu12": 12, "nvidia-cublas": 13}
_BINDINGS = {12: "cuda-bindings>=12.9.2,<13", 13: "cuda-bindings>=13.0.1,<14"}


def cuda_requirements(major: int, *, with_libraries: bool) -> list[str]:
    """With the libraries, these are the extras of pyproject.toml."""
    cupy = f"cupy-cuda{major}x{'[ctk]' * with_libraries}>=14.2,<15"
    return [cupy, "nvmath-python>=1.1,<1.2", _BINDINGS[major]]


def install_advice() -> tuple[str, str]:
    """The reason, and the command if there is one, for this environment."""
    found = reversed([one for one in metadata.distributions() if one.name])  # the first one counts
    versions: dict[str, str] = {canonicalize_name(one.name): one.version for one in found}
    return advise(versions, _cuda_of_torch(), driver_report())


def advise(
    installed: Mapping[str, str], torch_cuda: int | None, driver: DriverReport
) -> tuple[str, str]:
    """`installed` has the version of each distribution."""
    wheels = [major for name, major in _CUBLAS_WHEELS.items() if name in installed]
    cupy = [major for major in _BINDINGS if f"cupy-cuda{major}x" in installed]
    if torch_cuda:
        major, reason = torch_cuda, f"PyTorch has CUDA {torch_cuda}"
    elif wheels:
        major, reason = max(wheels), f"The libraries of CUDA {max(wheels)} are installed"
    elif cupy:
        major, reason = max(cupy), f"CuPy for CUDA {max(cupy)} is installed"
    elif driver.cuda:
        # CUDA 13 dropped the GPUs before Turing.
        is_old = any(device.capability < (7, 5) for device in driver.devices[:1])
        major = min(driver.cuda[0], 12 if is_old else max(_BINDINGS))
        reason = f"The driver and GPU run CUDA {major}"
    else:
        return (
            "There is no NVIDIA driver to choose a CUDA version by: install one, or, for another "
            "machine, install linalg-harness with its extra cuda12 or cuda13.",
            "",
        )
    if major not in _BINDINGS:
        return f"{reason}, and the cuda backend needs CUDA 12 or 13.", ""
    if driver.cuda and driver.cuda[0] < major:
        return f"{reason}, which needs a newer driver than this one.", ""
    if cupy and major not in cupy:  # the two would overwrite each other's files
        return f"{reason}, but CuPy is for CUDA {cupy[0]}: uninstall cupy-cuda{cupy[0]}x first.", ""
    has_libraries = bool(torch_cuda or wheels)
    requirements = [
        _held(one, installed) for one in cuda_requirements(major, with_libraries=not has_libraries)
    ]
    if "cupy" in installed:  # from conda or from source; a second one would overwrite it
        requirements = requirements[1:]
    if "numpy" in installed:  # CuPy lags behind NumPy's releases, and pip would downgrade it
        requirements.append(f"numpy=={installed['numpy']}")
    effect = "leaves NVIDIA's libraries as they are" if has_libraries else "adds its libraries too"
    return f"{reason}. This {effect}:", shlex.join(["pip", "install", *requirements])


def _held(requirement: str, installed: Mapping[str, str]) -> str:
    """Pinned to the installed version, if that will do.

    pip would otherwise upgrade the cuda-bindings that PyTorch pins, to suit the newest cuda-core.
    """
    wanted = Requirement(requirement)
    if (version := installed.get(wanted.name)) and version in wanted.specifier:
        return f"{requirement.partition('>=')[0]}=={version}"
    return requirement


def _cuda_of_torch() -> int | None:
    """Read from its file, since importing PyTorch takes seconds and may crash."""
    spec = find_spec("torch")
    file = Path(spec.origin).with_name("version.py") if spec and spec.origin else None
    text = file.read_text(errors="replace") if file and file.is_file() else ""
    found = re.search(r"""(?m)^cuda\b[^=\n]*= *['"](\d+)\.""", text)
    return int(found[1]) if found else None
