"""Runs that are cut short, and what their folders say afterwards."""

import json
import resource
import signal
import subprocess
import sys

import pytest

from suites.processes import ROOT, environment, harness, python, wait_until

QUICK = ("--dtype", "float32", "--budget", "quick", "--jobs", "1", "--out", "run")

# Once verification has ended, loading it for the benchmarks stalls.
KERNEL = """
import pathlib, time
from helper import dot

record = pathlib.Path("run/verify.json")
if pathlib.Path("stall").exists() and record.exists() and "incomplete" not in record.read_text():
    pathlib.Path("stalled").touch()
    time.sleep(999)
"""
DOT = "def dot(x, y): return x @ y\n"


def test_a_run_killed_before_its_benchmarks_is_incomplete_and_resumes_on_the_same_code(tmp_path):
    (tmp_path / "kernel.py").write_text(KERNEL)
    (tmp_path / "helper.py").write_text(DOT)
    (tmp_path / "pyproject.toml").write_text('[tool.harness.bench]\nshapes = ["8"]\nrounds = 1\n')
    (tmp_path / "stall").touch()
    command = ("run", "kernel.py", *QUICK)
    with subprocess.Popen(
        [sys.executable, "-m", "harness", *command], cwd=tmp_path, env=environment()
    ) as run:
        try:
            wait_until((tmp_path / "stalled").exists)
        finally:
            run.kill()
    (tmp_path / "stall").unlink()

    report = harness("report", "run", cwd=tmp_path).stdout
    assert "Incomplete. The benchmarks did not start." in report
    assert harness("merge", "run", "--out", "whole", cwd=tmp_path).returncode == 3

    (tmp_path / "helper.py").write_text(DOT.replace("x @ y", "x[:1] @ y[:1]"))
    refused = harness(*command, "--resume", cwd=tmp_path)
    assert (refused.returncode, "Cannot resume" in refused.stdout) == (2, True)

    (tmp_path / "helper.py").write_text(DOT)
    assert harness(*command, "--resume", cwd=tmp_path).returncode == 0
    assert (tmp_path / "run/report.md").read_text().startswith("# Passed")


def test_a_saved_failure_outranks_a_full_disk(tmp_path):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (8000, 8000))

    (tmp_path / "kernel.py").write_text("def dot(x, y): return x[:16] @ y[:16]")
    done = harness("verify", "kernel.py", *QUICK, cwd=tmp_path, preexec_fn=limit_files)

    assert done.returncode == 1, done.stdout
    for words in ("fail: kernel dot", "File too large", "--out run --resume"):
        assert words in done.stdout


@pytest.mark.parametrize("library", ["typer", "numpy"])
def test_an_interruption_while_the_libraries_load_is_one_word(tmp_path, library):
    code = (
        "import signal, sys\n"
        "def hook(event, args):\n"
        f"    if event == 'import' and args[0] == {library!r}:\n"
        f"        signal.raise_signal({signal.SIGINT:d})\n"
        "sys.addaudithook(hook)\n"
        "from harness.cli import main\n"
        "main()"
    )
    done = python("-c", code, "verify", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (3, "Interrupted.\n")


@pytest.mark.parametrize("command", ["verify", "bench"])
def test_undecodable_text_does_not_stop_a_run(tmp_path, monkeypatch, command):
    monkeypatch.setenv("OPENBLAS_CORETYPE", "caf\udce9")
    (tmp_path / "caf\udce9.py").write_text(r"def dot(x, y): raise OSError('no caf\udce9.so')")
    (tmp_path / "pyproject.toml").write_text('[tool.harness.bench]\nshapes = ["8"]\nrounds = 1\n')

    for resume in ((), ("--resume",)):
        done = harness(command, "caf\udce9.py", *QUICK, *resume, cwd=tmp_path)
        assert (done.returncode, r"no caf\udce9.so" in done.stdout) == (1, True), done.stdout

    results = json.loads((tmp_path / "run" / f"{command}.json").read_bytes())["results"]
    assert {one["backend"] for one in results} == {r"caf\udce9"}
    for finding in (finding for one in results for finding in one.get("findings", ())):
        compile((tmp_path / "run" / finding["script"]).read_bytes(), "script", "exec")


def test_an_empty_shard_says_where_the_units_are(tmp_path):
    done = harness("verify", "lapack", "--op", "dot", *QUICK, "--shard", "99/99", cwd=tmp_path)
    assert "lapack: all of its units are in other shards" in done.stdout


def test_the_benchmark_suite_refuses_a_used_folder_in_one_line(tmp_path):
    (tmp_path / "bench.json").touch()
    done = python("-m", "pytest", ROOT / "suites/benchmarks", "--run-folder=.", cwd=tmp_path)
    assert done.stdout.strip() == (
        "ERROR: bench.json already exists: give --run-folder another folder."
    )
