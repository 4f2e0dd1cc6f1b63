"""Timing on a GPU. The device clock is checked against a kernel that runs for a known time."""

import pytest

from harness.bench import timing_worker
from harness.bench.sampler import Effort, Sampler
from harness.bench.scratch import store
from harness.bench.timing_worker import shared_device
from harness.bench.workload import Workload
from harness.cases.shape_spec import ShapeSpec

pytestmark = pytest.mark.gpu

BUSY = 1e-3
EFFORT = Effort(rounds=1, cap=0.2, warmup=0.005, samples=5)


@pytest.mark.parametrize("waits", [False, True])
@pytest.mark.parametrize("own_stream", [False, True])
def test_no_clock_misses_work_on_any_stream(own_stream, waits):
    import cupy

    device = shared_device()
    if not device.sees_every_stream:
        pytest.skip("the driver is older than CUDA 12.5")
    stream = cupy.cuda.Stream(non_blocking=True) if own_stream else cupy.cuda.Stream.null

    def launch():
        device.spin(BUSY, stream.ptr)
        if waits:
            stream.synchronize()

    timing = Sampler(launch, lambda _: device.synchronize(), device).sample(EFFORT)

    assert min(timing.device) >= 0.99 * BUSY
    assert timing.device_pace or own_stream or not waits
    assert min(timing.call) >= 0.99 * BUSY


def test_the_device_clock_times_the_call_that_does_not_wait():
    device = shared_device()
    if not device.sees_every_stream:
        pytest.skip("the driver is older than CUDA 12.5")

    def checked():
        device.synchronize()
        return "checked"

    sampler = Sampler(checked, lambda _: device.synchronize(), device, lambda: "unchecked")
    assert sampler.sample(EFFORT).device
    assert sampler.latest == "unchecked"


@pytest.mark.parametrize("error", ["RuntimeError", "MemoryError"])
def test_a_failed_call_leaves_its_memory_to_the_other_workers(error, tmp_path):
    import cupy

    backend = tmp_path / f"greedy_{error}.py"
    backend.write_text(
        "import cupy\n"
        "arrays = 'cupy'\n"
        "def inv(a):\n"
        "    workspace = cupy.empty(2**30, 'uint8')\n"
        f"    raise {error}('too much')\n"
    )
    workload = Workload.of("inv", "float32", ShapeSpec(2, 4))
    draw = [store(operand, tmp_path) for operand in workload.operands(seed=0)]
    timing_worker.load_case(str(backend), workload, [draw])

    with pytest.raises((timing_worker.BackendError, MemoryError), match="too much"):
        timing_worker.first_call(str(backend), cap=1)

    assert cupy.get_default_memory_pool().total_bytes() < 2**30


@pytest.mark.parametrize("target", ["cupy", "torch:cuda"])
def test_a_first_call_is_no_sample_however_long(target, tmp_path):
    pytest.importorskip(target.partition(":")[0])
    workload = Workload.of("det", "float32", ShapeSpec(64, 128))
    draw = [store(operand, tmp_path) for operand in workload.operands(seed=0)]
    timing_worker.initialise_library(target, [workload])
    timing_worker.load_case(target, workload, [draw])

    assert timing_worker.first_call(target, cap=-3600) is None


def test_the_call_that_may_enlarge_the_memory_pool_is_no_sample():
    device, calls = shared_device(), []
    if not device.sees_every_stream:
        pytest.skip("the driver is older than CUDA 12.5")

    def launch():
        calls.append(device.spin(BUSY if calls else 100 * BUSY))

    timing = Sampler(launch, lambda _: device.synchronize(), device).sample(EFFORT)

    assert len(timing.call) > 1  # had it counted, it would have used up the round's time
