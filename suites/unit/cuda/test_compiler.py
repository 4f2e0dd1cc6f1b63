"""The kernels compile without a GPU."""

import pytest

from harness.accelerated.cuda import ahead, compiler
from harness.accelerated.cuda.planning.launch import Kernel

pytest.importorskip("cuda.bindings.nvrtc", reason="NVRTC's bindings are not installed")

FIRST_INSTANCES = {kernel.name: kernel for kernel in reversed(ahead.instances())}


def test_every_source_has_instances_and_they_are_few():
    assert set(FIRST_INSTANCES) == {path.stem for path in compiler.SOURCES.glob("*.cu")}
    # `harness compile` may take a minute on 16 cores. An instance takes 1.4 s on a Xeon core, so
    # this many leave room for cores that are half as fast.
    assert len(set(ahead.instances())) <= 60 * 16 / (2 * 1.4)


@pytest.mark.parametrize("architecture", [80, 90])
@pytest.mark.parametrize("name", sorted(FIRST_INSTANCES))
def test_compiles(name, architecture):
    code, report = compiler.compile_kernel(FIRST_INSTANCES[name], architecture)
    assert code.startswith(b"\x7fELF")
    assert f"entry function '{name}' for 'sm_{architecture}'" in report


def test_the_cache_serves_a_second_request(tmp_path, monkeypatch):
    monkeypatch.setenv("HARNESS_CACHE_DIR", str(tmp_path))
    code = compiler.binary(Kernel("addresses"), 90)
    (saved,) = tmp_path.glob("*.cubin")
    written = saved.stat().st_mtime_ns
    assert compiler.binary(Kernel("addresses"), 90) == code == saved.read_bytes()
    assert saved.stat().st_mtime_ns == written
    assert compiler.binary(Kernel("addresses"), 80) != code


def test_an_unusable_cache_only_costs_time(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("HARNESS_CACHE_DIR", str(tmp_path / "file" / "cache"))
    assert compiler.binary(Kernel("addresses"), 90).startswith(b"\x7fELF")
