"""`harness bench`, `harness compare` and the pytest-benchmark suite, as a user runs them."""

import json
import subprocess
import sys

import pytest

from suites.processes import ROOT, environment, harness, python, wait_until

SMALL = ("--dtype", "float32", "--budget", "quick", "--jobs", "1")

FAULTY = """
import os, time
import numpy as np
from harness.accelerated import lapack

calls = {"inv": 0, "solve": 0}

def mm(a, b):
    return a @ b

def bmm(a, b):
    product = a @ b
    product[-1, -1, -1] += 0.01
    return product

def inv(a):  # right on the first call alone
    calls["inv"] += 1
    return lapack.inv(a) * np.float32(1 if calls["inv"] == 1 else 2)

def solve(a, b):  # compiles on the first call
    calls["solve"] += 1
    time.sleep(2 if calls["solve"] == 1 else 0)
    return lapack.solve(a, b)

def cholesky(a):
    os.abort()

def geqrf(a):
    raise NotImplementedError("not yet")

def lu_factor(a):
    return [1, 2, 3]

def dot(x, y):
    raise MemoryError("no room")

def vdot(x, y):
    raise KeyError("oops")
"""


def results(folder):
    return json.loads((folder / "bench.json").read_text())["results"]


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faulty")
    (folder / "mine.py").write_text(FAULTY)
    options = ("--shape", "4x8", "--shape", "mm:3000000", "--rounds", "1", "--out", "run")
    done = harness("bench", "mine.py", *SMALL, *options, cwd=folder)
    assert done.returncode == 1, done.stdout
    return {(one["op"], one["n"]): one for one in results(folder / "run")}


@pytest.mark.parametrize(
    ("op", "n", "status", "note"),
    [
        ("bmm", 8, "fail", "bmm is wrong in batch item [3]"),
        ("inv", 8, "fail", "inv is wrong"),
        ("cholesky", 8, "crash", "SIGABRT"),
        ("geqrf", 8, "unsupported", "not yet"),
        ("lu_factor", 8, "fail", "returned a list"),
        ("dot", 8, "incomplete", "out of memory"),
        ("vdot", 8, "fail", "KeyError"),
        ("mm", 3000000, "incomplete", "GiB of memory"),
    ],
)
def test_a_case_that_goes_wrong_gets_a_reason_and_no_time(faulty, op, n, status, note):
    result = faulty[op, n]

    assert result["status"] == status
    assert note in result["note"]
    assert "call_us" not in result


def test_the_other_cases_are_timed_and_compiling_is_not(faulty):
    assert faulty["mm", 8]["status"] == "pass"
    assert min(faulty["solve", 8]["call_us"][0]) < 2e6


def test_a_known_benchmark_is_accepted_and_hides_no_other_failure(tmp_path):
    def bench(out, *options):
        common = ("--shape", "4x8", "--rounds", "1", "--strict", "--out", out)
        done = harness("bench", "mine.py", *SMALL, *common, *options, cwd=tmp_path)
        return done.returncode, [one["status"] for one in results(tmp_path / out)]

    (tmp_path / "mine.py").write_text("def bmm(a, b):\n    return a @ b + 1\n")
    assert bench("first", "--write-known", "known.toml") == (1, ["fail"])
    assert bench("again", "--known", "known.toml", "--write-known", "copy.toml") == (0, ["known"])
    assert "accepted: Not yet explained" in results(tmp_path / "again")[0]["note"]
    assert (tmp_path / "copy.toml").read_text() == (tmp_path / "known.toml").read_text()
    assert bench("larger", "--known", "known.toml", "--shape", "4x9") == (1, ["known", "fail"])

    (tmp_path / "mine.py").write_text("import os\ndef bmm(a, b):\n    os.abort()\n")
    assert bench("worse", "--known", "known.toml") == (1, ["crash"])


def test_run_lists_a_fault_that_only_a_benchmark_meets(tmp_path):
    (tmp_path / "mine.py").write_text("def dot(x, y):\n    return x @ y + (len(x) == 7777)\n")
    (tmp_path / "pyproject.toml").write_text('[tool.harness.bench]\nshapes = ["7777"]\n')
    (tmp_path / "known.toml").touch()

    for status, option in ((1, "--write-known"), (0, "--known")):
        done = harness("run", "mine.py", *SMALL, option, "known.toml", cwd=tmp_path)
        assert done.returncode == status, done.stdout

    assert (tmp_path / "known.toml").read_text().count("[[known]]") == 1
    assert "no longer fail" not in done.stdout


@pytest.mark.parametrize(
    ("option", "value", "words"),
    [
        ("--known", "absent.toml", "Cannot read absent.toml"),
        ("--write-known", "bad.toml", "not valid TOML"),
        ("--timeout", "-1", "positive number of seconds"),
    ],
)
def test_a_wrong_option_is_refused_before_anything_is_timed(tmp_path, option, value, words):
    (tmp_path / "bad.toml").write_text("[[")

    done = harness("bench", "numpy", *SMALL, option, value, "--out", "run", cwd=tmp_path)

    assert done.returncode == 2
    assert words in done.stdout
    assert not (tmp_path / "run").exists()


def test_each_round_has_its_own_process_and_real_extra_work_is_a_regression(tmp_path):
    source = """
import os
def mm(a, b):
    open(f"pid-{{os.getpid()}}", "w").close()
    return [a @ b for _ in range({})][0]
"""
    for name, repeats in (("old", 1), ("new", 200)):
        (tmp_path / f"{name}.py").write_text(source.format(repeats))
        options = ("--shape", "48", "--rounds", "3", "--cap", "10", "--out", name)
        assert harness("bench", f"{name}.py", *SMALL, *options, cwd=tmp_path).returncode == 0

    worse = harness("compare", "old", "new", "--out", "summary", cwd=tmp_path)
    excused = harness("compare", "old", "new", "--threshold", "mm=1e9", cwd=tmp_path)

    assert len(list(tmp_path.glob("pid-*"))) == 6
    assert (worse.returncode, excused.returncode) == (1, 0)
    assert "slower" in (tmp_path / "summary" / "compare.md").read_text()


def test_a_killed_run_keeps_what_finished_and_resumes(tmp_path):
    (tmp_path / "mine.py").write_text("""
import pathlib, time
def mm(a, b):
    if len(a) == 2 and pathlib.Path("stall").exists():
        time.sleep(600)
    return a @ b
""")
    (tmp_path / "stall").touch()
    (tmp_path / "scratch").mkdir()
    shapes = [word for n in range(2, 80) for word in ("--shape", str(n))]
    command = ["bench", "mine.py", *SMALL, *shapes, "--rounds", "1", "--out", "run"]
    with subprocess.Popen(
        [sys.executable, "-m", "harness", *command],
        cwd=tmp_path,
        env=environment() | {"TMPDIR": str(tmp_path / "scratch")},
    ) as process:
        try:
            wait_until(lambda: any((tmp_path / "run").glob("bench.units/*.json")))
        finally:
            process.kill()
    wait_until(lambda: not any((tmp_path / "scratch").iterdir()))
    saved = json.loads(next((tmp_path / "run").glob("bench.units/*.json")).read_text())
    (tmp_path / "stall").unlink()

    assert harness("compare", "run", "run", cwd=tmp_path).returncode == 3
    assert harness(*command, "--resume", cwd=tmp_path).returncode == 0
    assert saved in results(tmp_path / "run")
    assert [one["status"] for one in results(tmp_path / "run")] == ["pass"] * 78


def test_shards_of_configured_shapes_merge_into_the_whole(tmp_path):
    (tmp_path / "pyproject.toml").write_text(
        '[tool.harness.bench]\nshapes = ["inv:4x8", "inv:5", "solve:6,k=1"]\nrounds = 1\n'
    )
    for part in "12":
        options = ("--shard", f"{part}/2", "--out", part)
        assert harness("bench", "numpy", *SMALL, *options, cwd=tmp_path).returncode == 0

    assert harness("merge", "1", "2", "--out", "whole", cwd=tmp_path).returncode == 0
    assert {(one["op"], one["case"], one["status"]) for one in results(tmp_path / "whole")} == {
        ("inv", "4x8", "pass"),
        ("inv", "1x5", "pass"),
        ("solve", "1x6,k=1", "pass"),
    }


def test_the_pytest_suite_leaves_both_records_with_the_same_samples(tmp_path):
    options = ("--backend", "numpy", "-k", "inv and 16x32", "--run-folder", "run")

    done = python("-m", "pytest", ROOT / "suites" / "benchmarks", *options, cwd=tmp_path)

    assert done.returncode == 0, done.stdout
    (ours,) = results(tmp_path / "run")
    (theirs,) = json.loads((tmp_path / "run" / "pytest-benchmark.json").read_text())["benchmarks"]
    seconds = [time / 1e6 for process in ours["call_us"] for time in process]
    assert theirs["stats"]["data"] == pytest.approx(seconds)


def test_the_targets_table_shows_every_case_and_the_peer(tmp_path):
    options = ("--op", "solve", "--shape", "4x8", "--shape", "4x3", "--rounds", "1", "--out", "run")
    assert harness("bench", "lapack", "numpy", *SMALL, *options, cwd=tmp_path).returncode == 0

    table = python(
        ROOT / "scripts" / "targets.py", "run", "--backend", "lapack", cwd=tmp_path
    ).stdout

    cases = "| batch=4,n=8 |", "| batch=4,n=3 |"
    for text in ("Solvers and QR, n ≤ 32", "Every other case", *cases, "| numpy |"):
        assert text in table


@pytest.mark.gpu
def test_a_gpu_backend_gets_every_clock_and_a_roofline(tmp_path):
    options = ("--op", "bmm", "--shape", "64x16", "--rounds", "1", "--out", "run")

    assert harness("bench", "cupy", *SMALL, *options, cwd=tmp_path).returncode == 0

    record = json.loads((tmp_path / "run" / "bench.json").read_text())
    assert {"call_us", "device_us", "host_us"} <= set(record["results"][0])
    assert record["rooflines"]["gpu"]["gflops"]["float32"] > 0
