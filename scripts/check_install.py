"""Check the linalg-harness that this Python has installed, from a folder outside the checkout."""

import importlib.metadata
import importlib.util
import subprocess
import sys
import tempfile
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1] / "harness"
GPU_LIBRARIES = ("cupy", "cuda", "nvmath", "torch", "jax")


def files(package):
    found = (path for path in package.rglob("*") if "__pycache__" not in path.parts)
    return {path.relative_to(package) for path in found if path.is_file()}


def main():
    installed = Path(importlib.metadata.distribution("linalg-harness").locate_file("harness"))
    if missing := files(SOURCE) - files(installed):
        sys.exit(f"Not installed: {', '.join(sorted(map(str, missing)))}")
    if pulled := [name for name in GPU_LIBRARIES if importlib.util.find_spec(name)]:
        sys.exit(f"The base install pulled in {', '.join(pulled)}.")
    harness = Path(sys.executable).with_name("harness")
    selection = ["--budget", "quick", "--dtype", "float32", "--op", "mm", "--op", "solve"]
    with tempfile.TemporaryDirectory() as folder:
        for arguments in (
            ["env"],
            ["run", "lapack", *selection, "--out", "run"],
            ["compare", "run", "run"],
            ["report", "run", "run", "--out", "history"],
        ):
            subprocess.run([harness, *arguments], cwd=folder, check=True)


if __name__ == "__main__":
    main()
