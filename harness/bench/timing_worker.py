"""The functions that run in a timing worker: a process that times one backend in one round.

For each case the parent calls `load_case`, `first_call`, `sample` and `unload_case`. Only the
middle two are timed, so all workers load and unload in parallel.
"""

import errno
import functools
import math
import traceback
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

import numpy as np

from harness.backends.backend import Backend
from harness.backends.devices import visible_gpus
from harness.backends.errors import DeviceFault, WrongReturnError, as_full_disk, is_out_of_memory
from harness.backends.loading import load
from harness.bench import machine
from harness.bench.device import Device
from harness.bench.operands import ChangedOperand, TimedOperands
from harness.bench.sampler import Effort, RoundSamples, Sampler
from harness.bench.scratch import ArrayFile, load_all, store
from harness.bench.workload import Workload
from harness.cases.operand import Operand
from harness.cases.shape_spec import ShapeSpec
from harness.contract.dtypes import Array
from harness.contract.errors import first_line

P = ParamSpec("P")
T = TypeVar("T")

# The longest start-up overhead of a first call after `initialise_library`, in seconds. Any other
# backend's first call says nothing about its speed: it may compile for each shape, and on a GPU it
# shares the cores with background work.
_STARTUP = {"reference": 0.1, "lapack": 0.1, "numpy": 0.1, "torch:cpu": 0.5}
_INITIALISED_AHEAD = (*_STARTUP, "torch:cuda", "cupy", "cuda")
_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_RELEASE_BYTES = 2**26  # after a case this large, the library's cached memory is released


class BackendError(Exception):
    """The backend raised, or returned something other than its results."""


@dataclass
class _LoadedCase:
    workload: Workload
    sampler: Sampler
    operands: TimedOperands


_loaded: dict[str, _LoadedCase] = {}
_initialised: defaultdict[str, set[tuple[str, str, bool]]] = defaultdict(set)


@functools.cache
def shared_device() -> Device:
    return Device()


def runs_on_gpu(target: str) -> bool:
    return load(target).library.on_gpu


def count_flops(target: str, workload: Workload) -> float:
    """Only a process that has loaded a user's operation can call its function for them."""
    return load(target).operations[workload.op].flops(workload.shapes, workload.dtype)


def initialise_library(target: str, workloads: Sequence[Workload]) -> None:
    """Make a small call of each kind, so that no case's first call has to start the library."""
    backend = load(target)
    if target not in _INITIALISED_AHEAD:
        return
    for op, dtype, batched in dict.fromkeys(map(_kind, workloads)):
        small = Workload.of(op, dtype, ShapeSpec(2 if batched else 1, 16))
        if _succeeds(backend, small, small.operands(seed=0)):
            _initialised[target].add((op, dtype, batched))


def compile_ahead(
    target: str, cases: Sequence[tuple[Workload, Sequence[ArrayFile]]], threads: int
) -> None:
    """Compile for these shapes while the other workers do: compiling takes longer than timing."""
    backend = load(target)
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(lambda case: _succeeds(backend, case[0], load_all(case[1])), cases))


def _step(function: Callable[Concatenate[Backend, P], T]) -> Callable[Concatenate[str, P], T]:
    """Load the backend from its name, and convert its exceptions with `_classified`."""

    @functools.wraps(function)
    def step(target: str, /, *args: P.args, **kwargs: P.kwargs) -> T:
        backend = load(target)
        try:
            with backend.library.no_fallback():
                return function(backend, *args, **kwargs)
        except Exception as error:
            _loaded.pop(target, None)
            classified = _classified(backend, error)
            # A call can fail after it has taken a huge workspace, which its frames still hold.
            traceback.clear_frames(error.__traceback__)
            with suppress(Exception):  # as the device itself may have failed
                backend.library.release()
            raise classified from None

    return step


@_step
def load_case(backend: Backend, workload: Workload, draws: Sequence[Sequence[ArrayFile]]) -> None:
    operands = TimedOperands(backend, workload, [load_all(draw) for draw in draws])
    sampler = _sampler(backend, workload, operands)
    _loaded[backend.target] = _LoadedCase(workload, sampler, operands)


@_step
def first_call(backend: Backend, cap: float) -> RoundSamples | None:
    """Make the call that may compile. If it is surely slower than `cap`, it is the only sample."""
    case = _loaded[backend.target]
    seconds = case.sampler.once()
    case.operands.keep(case.sampler.latest)
    initialised = _kind(case.workload) in _initialised[backend.target]
    startup = _STARTUP.get(backend.target, math.inf) if initialised else math.inf
    return RoundSamples([seconds]) if seconds > cap + startup else None


@_step
def sample(backend: Backend, effort: Effort) -> RoundSamples:
    before = machine.cpu_throttlings()
    samples = _loaded[backend.target].sampler.sample(effort)
    if not backend.library.on_gpu:
        return replace(samples, host=[], throttled=machine.cpu_throttlings() > before)
    return replace(samples, throttled=any(map(machine.gpu_is_throttled, visible_gpus()[:1])))


@_step
def unload_case(backend: Backend, folder: Path) -> set[tuple[int, tuple[ArrayFile, ...]]]:
    """Store the results that are to be judged, and return each with the number of its draw."""
    case = _loaded.pop(backend.target)
    workload, outputs = case.workload, case.operands.results(case.sampler.latest)
    del case  # the last reference to its arrays
    if workload.bytes >= _RELEASE_BYTES:
        backend.library.release()
    if len(outputs) == 2 and all(map(_equal, outputs[0][1], outputs[1][1])):
        outputs = list(dict(outputs).items())  # comparing is cheaper than hashing both
    return {(draw, tuple(store(array, folder) for array in results)) for draw, results in outputs}


def _sampler(backend: Backend, workload: Workload, operands: TimedOperands) -> Sampler:
    launch = _launcher(backend, workload, operands.arrays)
    # JAX queues its work from another thread, after the call has returned: no event can mark it.
    if not backend.library.on_gpu or backend.library.name == "jax":
        return Sampler(launch, backend.library.synchronize, operands=operands)
    device = shared_device()
    clock = device if device.sees_every_stream else None
    takes_check = "check" in backend.support(workload.op, workload.dtype).keywords
    unchecked = _launcher(backend, workload, operands.arrays, check=False) if takes_check else None
    return Sampler(launch, lambda _: device.synchronize(), clock, unchecked, operands)


def _launcher(
    backend: Backend, workload: Workload, arrays: Sequence[Any], **extra: object
) -> Callable[[], Any]:
    """A call on whatever `arrays` holds at the time."""
    function = backend.function(workload.op)
    keywords = backend.keywords(workload.op, workload.recipe.keywords) | extra
    return lambda: function(*arrays, **keywords)


def _equal(one: Array, other: Array) -> bool:
    return one.dtype == other.dtype and np.array_equal(one, other)


def _succeeds(backend: Backend, workload: Workload, operands: Sequence[Array]) -> bool:
    with suppress(Exception):  # the error will recur when the case is timed, and is recorded then
        arrays = backend.library.put([Operand.of(operand) for operand in operands])
        backend.library.synchronize(_launcher(backend, workload, arrays)())
        return True
    return False


def _kind(workload: Workload) -> tuple[str, str, bool]:
    return workload.op, workload.dtype, workload.batch > 1


def _classified(backend: Backend, error: Exception) -> Exception:
    """`error` as one of the few exception types from which the parent derives a status."""
    if isinstance(error, OSError) and error.errno in _DISK_FULL:
        return error  # the scratch folder is full, which is no fault of the backend
    if full := as_full_disk(error):
        return full
    summary = first_line(error)
    if is_out_of_memory(error):
        return MemoryError(summary)
    if isinstance(error, NotImplementedError):
        return NotImplementedError(summary)
    try:
        backend.library.probe()
    except Exception:
        return DeviceFault(summary)
    if isinstance(error, ChangedOperand | WrongReturnError):
        return BackendError(summary)
    return BackendError(f"raised {type(error).__name__}: {summary}")
