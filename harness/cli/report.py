"""`harness report`."""

from pathlib import Path
from typing import Annotated

import typer

from harness.cli.compare import configured_thresholds
from harness.cli.console import say


def report(
    runs: Annotated[
        list[Path],
        typer.Argument(metavar="RUN...", help="Run folders. The latest is the report's subject."),
    ],
    out: Annotated[
        Path | None,
        typer.Option("--out", metavar="DIR", help="Where to write. Default: the latest run."),
    ] = None,
    keep_order: Annotated[
        bool,
        typer.Option("--keep-order", help="Take the runs as given, not by their starting times."),
    ] = False,
) -> None:
    """Write report.html, with Markdown, CSV and JUnit XML, for one run or a history."""
    from harness.records.folder import read_run
    from harness.report import write_files
    from harness.report.history import oldest_first

    given = [read_run(folder) for folder in runs]
    history = given if keep_order else oldest_first(given)
    latest = history[-1]
    if latest is not given[-1]:
        say(
            f"{latest.name} started after {given[-1].name}, so the report is about {latest.name}. "
            "To take the runs as given, add --keep-order."
        )
    folder = out or latest.path or runs[-1]
    verdict = write_files(history, folder, configured_thresholds([]))
    say(" ".join([f"{latest.name}: {verdict.word}.", *verdict.reasons]))
    say(f"Report: {folder / 'report.html'}")
