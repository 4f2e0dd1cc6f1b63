"""Printing. What comes from a backend or a file is shown as it is, never interpreted."""

import contextlib
import sys

from rich.console import Console
from rich.text import Text

from harness.records.wording import printable


def say(text: str = "", style: str = "", *, error: bool = False) -> None:
    """Print a line without wrapping it, so that paths and commands can be copied."""
    encoding = (sys.stderr if error else sys.stdout).encoding or "utf-8"
    shown = printable(text).encode(encoding, "backslashreplace").decode(encoding)
    # Rich exits with 1 when the reader has gone, as `head` does, which would mean a wrong result.
    with contextlib.suppress(SystemExit):
        Console(stderr=error).print(Text(shown, style), soft_wrap=True)
