"""The state of the machine while it is timed: its load, its throttling, and who has its GPU."""

import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import pynvml
from filelock import FileLock, Timeout

from harness.backends.devices import Gpu
from harness.backends.environment import CGROUP
from harness.contract.errors import UnavailableError
from harness.verify.capacity import LOCKS, number_in

_SCHEDULER = Path("/proc/thread-self/schedstat")
# NVML's reasons for a low clock: power cap, hardware slowdown, heat (two), and the power brake.
_THROTTLING = 0x04 | 0x08 | 0x20 | 0x40 | 0x80


def cpu_throttlings() -> int:
    """How often this container has been held back for exceeding its CPU quota."""
    return number_in(CGROUP / "cpu.stat", r"nr_throttled (\d+)") or 0


def seconds_preempted() -> float:
    """How long this thread has stood ready to run while others had its core; 0 if not on Linux."""
    return (number_in(_SCHEDULER, r"\d+ (\d+)") or 0) / 1e9


def gpu_is_throttled(gpu: Gpu) -> bool:
    with suppress(pynvml.NVMLError):
        return bool(pynvml.nvmlDeviceGetCurrentClocksEventReasons(_handle(gpu)) & _THROTTLING)
    return False


@contextmanager
def exclusive(gpu: Gpu, notify: Callable[[str], None]) -> Iterator[None]:
    """Wait until no other benchmark on this machine has `gpu`, and keep them off it."""
    name = re.sub(r"[^\w-]", "_", gpu.uuid)
    lock = FileLock(LOCKS / f"linalg-harness-{name}.lock", mode=0o666)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        notify(f"Another benchmark is using the {gpu.name}: waiting for it to finish.")
        lock.acquire()
    except OSError as error:
        raise UnavailableError(f"Cannot lock {lock.lock_file}: {error.strerror}.") from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A temporary folder that goes when this process does, even by a kill: it can be very large."""
    with tempfile.TemporaryDirectory(prefix="linalg-harness-", ignore_cleanup_errors=True) as name:
        sweeper = ["/bin/sh", "-c", 'read line; rm -rf -- "$0"', name]
        with subprocess.Popen(sweeper, stdin=subprocess.PIPE, start_new_session=True):
            yield Path(name)


@cache
def _handle(gpu: Gpu) -> Any:
    pynvml.nvmlInit()
    return pynvml.nvmlDeviceGetHandleByUUID(gpu.uuid)
