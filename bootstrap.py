"""Run a nox session on a machine that has only Python and pip.

    python3 bootstrap.py SESSION [ARGUMENT...]

Everything is installed under .nox/, so an externally managed Python is left alone.
Without a session, it lists them.
"""

import importlib.util
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
HOME = ROOT / ".nox" / "bootstrap"
PYTHON = HOME / "bin" / "python"
OLDEST = (3, 11)


def install_nox() -> None:
    """Give nox an environment of its own."""
    print(f"Installing nox into {HOME}", file=sys.stderr)
    # Debian and Ubuntu ship Python without ensurepip; the outer pip can fill the environment.
    seeded = importlib.util.find_spec("ensurepip") is not None
    venv.create(HOME, clear=True, symlinks=True, with_pip=seeded)
    pip = [PYTHON, "-m", "pip"] if seeded else [sys.executable, "-m", "pip", "--python", PYTHON]
    if subprocess.call([*pip, "install", "--quiet", "nox>=2025.2.9"]):
        sys.exit("Could not install nox: see pip's message above.")


def main() -> None:
    if sys.version_info < OLDEST:
        sys.exit(f"Python 3.11 or newer is needed, and this is {sys.version.split()[0]}.")
    if not (PYTHON.exists() and (HOME / "bin" / "nox").exists()):
        install_nox()
    session, *arguments = sys.argv[1:] or ["--help"]
    choice = ["--list"] if session.startswith("-") else ["--session", session, "--", *arguments]
    os.execv(PYTHON, [PYTHON, "-m", "nox", "--noxfile", ROOT / "noxfile.py", *choice])


if __name__ == "__main__":
    main()
