"""The NVIDIA GPUs, as the driver's management library sees them: no CUDA context is made."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

import pynvml


@dataclass(frozen=True)
class Gpu:
    """One device that CUDA would use."""

    token: str  # what selects it in CUDA_VISIBLE_DEVICES
    uuid: str
    name: str
    memory_gib: float | None = None
    capability: str | None = None
    power_limit_w: float | None = None


def visible_gpus() -> tuple[Gpu, ...]:
    """The GPUs that CUDA_VISIBLE_DEVICES leaves, in its order."""
    return select(_installed_gpus(), os.environ.get("CUDA_VISIBLE_DEVICES"))


def gpu_count() -> int:
    return len(visible_gpus())


def select(gpus: tuple[Gpu, ...], setting: str | None) -> tuple[Gpu, ...]:
    """Read CUDA_VISIBLE_DEVICES as CUDA does: the list ends at its first invalid entry."""
    if setting is None:
        return gpus
    chosen = []
    for token in (entry.strip() for entry in setting.split(",")):
        if token.isdecimal():
            matches = gpus[int(token) : int(token) + 1]
        elif token.startswith("MIG-"):
            matches = tuple(Gpu(token, token, f"{gpu.name} (MIG)") for gpu in gpus[:1])
        else:
            matches = tuple(gpu for gpu in gpus if token and gpu.uuid.startswith(token))
        if len(matches) != 1:
            break
        chosen.append(matches[0])
    return tuple(chosen)


def driver_versions() -> dict[str, str]:
    """The driver's version and the newest CUDA that it runs; empty without a driver."""
    try:
        with _nvml():
            cuda = pynvml.nvmlSystemGetCudaDriverVersion()
            return {
                "driver": pynvml.nvmlSystemGetDriverVersion(),
                "driver CUDA": f"{cuda // 1000}.{cuda % 1000 // 10}",
            }
    except pynvml.NVMLError:
        return {}


@contextmanager
def _nvml() -> Iterator[None]:
    pynvml.nvmlInit()
    try:
        yield
    finally:
        pynvml.nvmlShutdown()


@cache
def _installed_gpus() -> tuple[Gpu, ...]:
    try:
        with _nvml():
            return tuple(_describe(index) for index in range(pynvml.nvmlDeviceGetCount()))
    except pynvml.NVMLError:
        return ()


def _describe(index: int) -> Gpu:
    handle = pynvml.nvmlDeviceGetHandleByIndex(index)

    def ask(query: Any) -> Any:
        try:
            return query(handle)
        except pynvml.NVMLError:  # containers and small cards withhold some facts
            return None

    memory = ask(pynvml.nvmlDeviceGetMemoryInfo)
    capability = ask(pynvml.nvmlDeviceGetCudaComputeCapability)
    milliwatts = ask(pynvml.nvmlDeviceGetEnforcedPowerLimit)
    return Gpu(
        token=str(index),
        uuid=ask(pynvml.nvmlDeviceGetUUID) or str(index),
        name=ask(pynvml.nvmlDeviceGetName) or "NVIDIA GPU",
        memory_gib=memory and memory.total / 2**30,
        capability=capability and f"{capability[0]}.{capability[1]}",
        power_limit_w=milliwatts and milliwatts / 1000,
    )
