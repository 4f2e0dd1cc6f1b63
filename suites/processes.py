"""Helpers for tests that start processes."""

import os
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]


def environment():
    """Finds this checkout's package from any folder, installed or not."""
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    kept = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    return {**kept, "PYTHONPATH": path}


def python(*arguments, cwd, **options):
    """Run Python to its end. Standard error is joined to the output, and has no traceback."""
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        env=environment(),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=600,
        **options,
    )
    assert "Traceback" not in done.stdout, done.stdout
    return done


def harness(*arguments, cwd, **options):
    return python("-m", "harness", *arguments, cwd=cwd, **options)


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)


def wait_until_gone(pids):
    wait_until(lambda: not any(map(_is_running, pids)), seconds=30)


def _is_running(pid):
    try:
        os.kill(pid, 0)
        status = Path(f"/proc/{pid}/status")
        # In a container nothing may collect an orphan that has died.
        return not Path("/proc").is_dir() or "zombie" not in status.read_text()
    except (ProcessLookupError, FileNotFoundError):
        return False
