"""Did a run pass? The answer that every format leads with."""

from dataclasses import dataclass
from typing import Literal

from harness.records.folder import Run
from harness.records.status import assess, shard_of


@dataclass(frozen=True)
class Headline:
    word: Literal["Passed", "Failed", "Incomplete"]
    reasons: tuple[str, ...]


def headline(run: Run) -> Headline:
    assessment = assess(run)
    shards = {shard_of(record) for record in run.records}
    # A shard may exit 0 for its own part, but its report must not read as the whole run's.
    partial = [
        f"This is only shard {shard[0]} of {shard[1]}: join them with harness merge."
        for shard in sorted(filter(None, shards))
    ]
    reasons = (*assessment.failures, *assessment.gaps, *partial)
    if assessment.failures:
        return Headline("Failed", reasons)
    return Headline("Incomplete" if reasons else "Passed", reasons)
