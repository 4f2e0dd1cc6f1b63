"""`harness replay`."""

from pathlib import Path
from typing import Annotated

import typer

from harness.cli import options
from harness.cli.console import say
from harness.records.wording import without_output


def replay(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="A saved case: findings/*.npz in a run folder.")
    ],
    backend: Annotated[
        str | None,
        typer.Option("--backend", metavar="B", help="Default: the backend that failed on it."),
    ] = None,
    strict: options.Strict = False,
    timeout: options.Timeout = None,
) -> None:
    """Run one saved case again, on the very same arrays."""
    from harness.records.status import Exit
    from harness.verify.replay import replay_case

    saved, spec, outcome = replay_case(file, backend, timeout)
    say(f"{spec.name}, {saved.case.recipe} (property {saved.property})", "bold")
    if outcome.wrong:
        say(f"{outcome.status}: {outcome.message}", "red" if outcome.status == "fail" else "yellow")
        if outcome.cause:
            say(f"Likely cause: {outcome.cause}")
        raise typer.Exit(Exit.FAILED if strict or outcome.status == "fail" else Exit.OK)
    if outcome.status == "pass":
        say("pass" if outcome.ratio is None else f"pass: {outcome.ratio:.3g} of the limit", "green")
        say(f"When it was saved: {without_output(saved.message)}")
        if backend is None:
            say("If nothing has changed since, the fault is intermittent or needs earlier calls.")
        return
    why = (
        outcome.note if outcome.status == "declined" else "the limit is too wide to prove anything"
    )
    say(f"Nothing was judged ({outcome.status}): {why}", "yellow")
    raise typer.Exit(Exit.UNFINISHED)
