"""Where and when runs took place."""

from collections.abc import Sequence
from datetime import UTC, datetime

from harness.records.folder import Run
from harness.records.model import Environment


def environment_of(run: Run) -> Environment:
    """Where `run` took place, with the backends of both of its records."""
    found = [record.environment for record in run.records] or [Environment()]
    first, last = found[0], found[-1]
    return Environment(
        started=first.started,
        hardware=last.hardware | first.hardware,
        software=last.software | first.software,
        settings=last.settings | first.settings,
        backends=last.backends | first.backends,
    )


def oldest_first(runs: Sequence[Run]) -> list[Run]:
    """By starting time, or as given if a run does not record one."""
    try:
        return sorted(runs, key=_started)
    except ValueError:
        return list(runs)


def _started(run: Run) -> datetime:
    moment = datetime.fromisoformat(environment_of(run).started)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
