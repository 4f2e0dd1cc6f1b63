"""`--write-known`."""

from collections.abc import Iterable
from pathlib import Path

from harness.cli.console import say
from harness.records.model import Known
from harness.records.wording import counted


def check_known_file(path: Path | None) -> None:
    """Refuse a file that could not be added to, before the run rather than after it."""
    from harness.verify.known import already_known

    if path:
        already_known(path)


def add_known(path: Path, entries: Iterable[Known], noun: str) -> None:
    from harness.verify.known import write_known

    say(f"Added {counted(write_known(path, entries), noun)} to {path}")
