"""`harness verify` and `merge`, and the pytest plugin, as a user runs them."""

import json
import resource
import signal
import subprocess
import sys

import pytest

from harness.records.folder import read_run
from suites.processes import environment, harness, python, wait_until, wait_until_gone

KERNEL = """
import os, time
import numpy as np

dtypes = ["float32"]

def dot(x, y):
    print("{not JSON")
    if os.path.exists("stall") and os.listdir("run") != ["verify.json"]:
        with open("pid", "w") as file:
            print(os.getpid(), file=file)
        time.sleep(999)
    if os.path.exists("second-fault") and x.size == 2:
        return np.dot(x, y) + np.float32(1)
    return np.dot(x[:40], y[:40])
"""
VERIFY = ("verify", "kernel.py", "--budget", "quick", "--jobs", "1")
PYTEST = ("-m", "pytest", "-p", "harness.pytest_plugin", "-q")


@pytest.fixture
def project(tmp_path):
    (tmp_path / "kernel.py").write_text(KERNEL)
    return tmp_path


@pytest.fixture(scope="module")
def baseline(tmp_path_factory):
    """A folder in which the faulty kernel has been verified, and what that printed."""
    folder = tmp_path_factory.mktemp("baseline")
    (folder / "kernel.py").write_text(KERNEL)
    done = harness(*VERIFY, "--out", "run", "--write-known", "known.toml", cwd=folder)
    return folder, done


def results(folder):
    record = json.loads((folder / "verify.json").read_text())
    return [{**result, "seconds": None} for result in record["results"]]


def saved_files(folder):
    return sorted(path.name for path in (folder / "findings").iterdir())


def test_a_fault_is_reported_with_its_smallest_case(baseline):
    folder, done = baseline
    assert done.returncode == 1
    assert "x (41,), y (41,)" in done.stdout
    assert "harness replay run/findings/" in done.stdout
    assert "python run/findings/" in done.stdout
    assert "{not JSON" not in done.stdout
    findings = [one for result in results(folder / "run") for one in result.get("findings", ())]
    assert all(
        (folder / "run" / one[key]).is_file() for one in findings for key in ("saved", "script")
    )


def test_an_earlier_run_is_not_overwritten(baseline):
    folder, _ = baseline
    before = (folder / "run/verify.json").read_bytes()
    done = harness(*VERIFY, "--out", "run", cwd=folder)
    assert (done.returncode, (folder / "run/verify.json").read_bytes()) == (2, before)


def test_known_findings_accept_their_fault_and_no_other(baseline, project):
    known = ("--known", baseline[0] / "known.toml")
    assert harness(*VERIFY, *known, cwd=project).returncode == 0
    (project / "second-fault").touch()
    done = harness(*VERIFY, *known, cwd=project)
    assert done.returncode == 1
    assert "x (2,), y (2,)" in done.stdout


def test_merged_shards_equal_the_whole_run(baseline, project):
    for index in "12":
        harness(*VERIFY, "--shard", f"{index}/2", "--out", index, cwd=project)
    missing = harness("merge", "2", "--out", "whole", cwd=project)
    assert (missing.returncode, "1/2 is missing" in missing.stdout) == (3, True)
    assert harness("merge", "2", "1", "--out", "whole", cwd=project).returncode == 1
    assert results(project / "whole") == results(baseline[0] / "run")
    assert saved_files(project / "whole") == saved_files(baseline[0] / "run")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_keeps_its_results_and_resumes(baseline, project, stop):
    (project / "stall").touch()  # the kernel stalls once a unit has been saved
    command = [sys.executable, "-m", "harness", *VERIFY, "--out", "run"]
    pid = project / "pid"
    with subprocess.Popen(command, cwd=project, env=environment()) as run:
        try:
            wait_until(lambda: pid.exists() and pid.read_text())
        finally:
            run.send_signal(stop)
    wait_until_gone([int(pid.read_text())])
    before = read_run(project / "run").verify.results
    finished = [result for result in before if result.status != "incomplete"]
    assert 0 < len(finished) < len(before)
    status = 1 if any(result.status == "fail" for result in finished) else 3
    assert run.returncode == (-stop if stop == signal.SIGKILL else status)

    (project / "stall").unlink()
    resumed = harness(*VERIFY, "--out", "run", "--resume", cwd=project)
    assert f"{len(before) - len(finished)} of {len(before)} units" in resumed.stdout
    assert results(project / "run") == results(baseline[0] / "run")


def test_a_full_disk_leaves_a_readable_and_incomplete_run(project):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))

    options = ("--op", "dot", "--dtype", "float32", "--budget", "quick", "--out", "run")
    done = harness("verify", "lapack", *options, cwd=project, preexec_fn=limit_files)
    assert (done.returncode, "File too large" in done.stdout) == (3, True)
    statuses = {result.status for result in read_run(project / "run").verify.results}
    assert "pass" in statuses


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["verify", "--op", "slove"], 2, "did you mean 'solve'"),
        (["verify", "lapak"], 2, "did you mean 'lapack'"),
        (["verify", "--op", "inv", "--dtype", "float16"], 2, "no inv in float16"),
        (["verify", "kernel.py", "--op", "mm"], 3, "No case was judged"),
        (["merge", "nowhere", "--out", "whole"], 2, "nowhere does not exist"),
    ],
)
def test_a_wrong_call_gets_a_sentence_and_its_status(project, arguments, status, words):
    done = harness(*arguments, cwd=project)
    assert (done.returncode, words in done.stdout) == (status, True), done.stdout


def test_the_plugin_is_inert_until_it_is_asked(project):
    (project / "test_mine.py").write_text(
        "import sys\n"
        "def test_nothing_is_loaded():\n"
        "    assert not {'numpy', 'harness.verify'} & set(sys.modules)\n"
    )
    done = python(*PYTEST, cwd=project)
    assert (done.returncode, "1 passed" in done.stdout) == (0, True), done.stdout


def test_the_plugin_names_a_wrong_backend(project):
    done = python(*PYTEST, "--harness-backend=lapak", cwd=project)
    assert (done.returncode, "did you mean 'lapack'" in done.stdout) == (2, True), done.stdout


def test_a_remote_worker_gives_the_command_lines_results(baseline, project):
    """The worker is behind execnet's socket gateway, on loopback and in another folder."""
    (project / "remote").mkdir()
    (project / "kernel.py").rename(project / "remote/kernel.py")
    server_code = (
        "from execnet.script import socketserver as server; import execnet.gateway_base as base;"
        "server.execmodel = base.get_execmodel('main_thread_only');"
        "listener = server.bind_and_listen('127.0.0.1:0', server.execmodel);"
        "open('port', 'w').write(str(listener.getsockname()[1]));"
        "server.startserver(listener)"
    )
    port = project / "remote/port"
    command = [sys.executable, "-c", server_code]
    with subprocess.Popen(command, cwd=port.parent, env=environment()) as server:
        try:
            wait_until(lambda: port.exists() and port.read_text())
            gateway = f"socket=127.0.0.1:{port.read_text()}//chdir={port.parent}"
            options = ("--harness-backend=kernel.py", "--harness-budget=quick", "--harness-out=run")
            done = python(*PYTEST, "-d", "--tx", gateway, *options, cwd=project)
        finally:
            server.kill()
    assert done.returncode == 1, done.stdout
    assert f"harness replay {project}/run/findings/" in done.stdout
    assert results(project / "run") == results(baseline[0] / "run")
    assert saved_files(project / "run") == saved_files(baseline[0] / "run")


def test_under_xdist_declining_everything_is_no_success(project):
    (project / "shy.py").write_text(
        "dtypes = ['float32']\ndef dot(x, y): raise NotImplementedError('not today')"
    )
    options = ("--harness-backend=shy.py", "--harness-budget=quick", "-k", "values or shapes")
    done = python(*PYTEST, "-n", "2", *options, cwd=project)
    assert (done.returncode, "2 skipped" in done.stdout) == (1, True), done.stdout
    assert "No case was judged" in done.stdout
