"""From the driver's report to workers and advice. Only the last test needs a GPU."""

import shlex
import tomllib
from pathlib import Path

import pytest

from harness.accelerated.cuda.availability import require_capability
from harness.backends.devices import CudaDevice, DriverReport, driver_report, gpus_of, visible_gpus
from harness.backends.installation import advise, cuda_requirements
from harness.contract.errors import UnavailableError
from harness.workers.placement import jobs_that_fit, like_the_first


def device(name="H100", gib=80, capability=(9, 0), own="card"):
    return CudaDevice(name, int(gib * 2**30), capability, "card", own)


def gpus(*devices, setting=None):
    return gpus_of(DriverReport((13, 0), devices), setting)


@pytest.mark.parametrize(
    ("setting", "tokens"),
    [(None, ["0", "1"]), ("2, 0", ["2", "0"]), ("GPU-b,1,-1,0", ["GPU-b", "1"])],
)
def test_a_worker_selects_its_gpu_as_the_user_did(setting, tokens):
    assert [gpu.token for gpu in gpus(device(), device(), setting=setting)] == tokens


def test_a_slice_is_selected_by_its_own_uuid_and_locked_by_its_cards():
    (gpu,) = gpus(device(own="slice"), setting="MIG-other,MIG-slice")
    assert (gpu.token, gpu.uuid) == ("MIG-slice", "GPU-card")


@pytest.mark.parametrize(
    ("devices", "jobs"),
    [
        ([device(gib=4.75, own="slice")], 2),
        ([device(gib=1.5)], 1),
        ([device(gib=8), device("T400", 2), device(gib=5)], 4),
    ],
)
def test_workers_fit_the_memory(devices, jobs):
    assert jobs_that_fit(gpus(*devices)) == jobs


def test_workers_stay_on_one_model():
    mixed = gpus(device(), device("T400"), device())
    assert [gpu.token for gpu in like_the_first(mixed)] == ["0", "2"]


def test_the_least_compute_capability():
    require_capability(7, 0)
    with pytest.raises(UnavailableError, match=r"capability 7\.0 .* has 6\.1\.$"):
        require_capability(6, 1)


@pytest.mark.parametrize(
    ("installed", "torch", "driver", "capability", "first"),
    [
        ({"nvidia-cublas-cu12"}, 12, 13, (9, 0), "cupy-cuda12x>"),
        (set(), 13, 13, (9, 0), "cupy-cuda13x>"),
        ({"nvidia-cublas-cu12"}, None, 13, (9, 0), "cupy-cuda12x>"),
        ({"cupy-cuda12x"}, None, 13, (9, 0), "cupy-cuda12x[ctk]"),
        ({"cupy"}, 12, 13, (9, 0), "nvmath"),
        (set(), None, 14, (9, 0), "cupy-cuda13x[ctk]"),
        (set(), None, 13, (7, 0), "cupy-cuda12x[ctk]"),
        (set(), None, 12, (9, 0), "cupy-cuda12x[ctk]"),
    ],
)
def test_the_install_command_follows_what_is_there(installed, torch, driver, capability, first):
    report = DriverReport((driver, 0), (device(capability=capability),))
    _, command = advise(dict.fromkeys(installed, "1.0"), torch, report)
    assert shlex.split(command)[2].startswith(first)


@pytest.mark.parametrize(
    ("version", "wanted"), [("12.9.4", "==12.9.4"), ("12.8.0", ">=12.9.2,<13")]
)
def test_the_install_command_holds_the_bindings_that_pytorch_pins(version, wanted):
    _, command = advise({"cuda-bindings": version}, 12, DriverReport((13, 0)))
    assert shlex.split(command)[-1] == f"cuda-bindings{wanted}"


def test_the_install_command_holds_numpy():
    _, command = advise({"numpy": "2.6.0"}, 13, DriverReport((13, 0)))
    assert "numpy==2.6.0" in shlex.split(command)


def test_a_second_cupy_is_never_installed_over_the_first():
    reason, command = advise({"cupy-cuda13x": "14.2.0"}, 12, DriverReport((13, 0)))
    assert "uninstall cupy-cuda13x" in reason
    assert not command


@pytest.mark.parametrize(
    ("torch", "cuda", "why"),
    [(11, (13, 0), "12 or 13"), (13, (12, 8), "newer driver"), (None, None, "no NVIDIA driver")],
)
def test_no_command_is_given_that_cannot_work(torch, cuda, why):
    reason, command = advise({}, torch, DriverReport(cuda))
    assert why in reason
    assert not command


@pytest.mark.parametrize("major", [12, 13])
def test_the_advice_and_the_extras_agree(major):
    project = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text())["project"]
    extra = project["optional-dependencies"][f"cuda{major}"]
    assert cuda_requirements(major, with_libraries=True) == extra


def test_the_driver_is_asked_again_under_another_setting(monkeypatch):
    driver_report()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert visible_gpus() == ()
    assert any(word in driver_report().problem for word in ("libcuda", "cuInit"))


@pytest.mark.gpu
def test_the_gpus_are_those_that_cupy_sees():
    from cupy.cuda import runtime

    seen = map(runtime.getDeviceProperties, range(runtime.getDeviceCount()))
    assert [(gpu.name, gpu.capability, gpu.memory_gib) for gpu in visible_gpus()] == [
        (one["name"].decode(), (one["major"], one["minor"]), one["totalGlobalMem"] / 2**30)
        for one in seen
    ]
