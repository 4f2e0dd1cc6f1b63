"""The command line."""

import os
import signal

__all__ = ["main"]


def main() -> None:
    """Run the command named in `sys.argv`, and exit."""
    # Before the libraries load, which takes long enough to be interrupted.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _leave)

    from harness.cli.app import dispatch

    dispatch()


def _leave(*_: object) -> None:
    """Until a command starts there is nothing to save."""
    try:
        os.write(2, b"Interrupted.\n")
    finally:
        os._exit(3)
