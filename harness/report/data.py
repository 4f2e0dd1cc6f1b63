"""The content of a report, computed once for all of its formats."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import pandas as pd

from harness.records.causes import FindingGroup, finding_groups
from harness.records.compare import compare
from harness.records.comparison import Thresholds
from harness.records.folder import Run
from harness.records.known import stale
from harness.records.model import (
    FAILING_OR_KNOWN,
    REFERENCE,
    BenchResult,
    Environment,
    Known,
    Status,
    VerifyResult,
)
from harness.records.statistics import cautions
from harness.records.status import assess, shard_of
from harness.report.changes import Changes
from harness.report.grids import Cell, VerdictGrid, grids, status_counts
from harness.report.history import environment_of
from harness.report.tables import Speedup, speedups, timing_table


@dataclass(frozen=True)
class Headline:
    """Whether a run passed, which every format says first."""

    word: Literal["Passed", "Failed", "Regressed", "Incomplete"]
    reasons: tuple[str, ...]


def headline(run: Run, changes: Changes | None = None) -> Headline:
    """`changes` are those since the run before. A run that regressed has not passed."""
    assessment = assess(run)
    shards = {shard_of(record) for record in run.records}
    # A shard may exit 0 for its own part, but its report must not read as the whole run's.
    partial = [
        f"This is only shard {shard[0]} of {shard[1]}: join them with harness merge."
        for shard in sorted(filter(None, shards))
    ]
    regressions = changes.regressions_in_words if changes else []
    reasons = (*assessment.failures, *regressions, *assessment.gaps, *partial)
    if assessment.failures:
        return Headline("Failed", reasons)
    if regressions:
        return Headline("Regressed", reasons)
    return Headline("Incomplete" if reasons else "Passed", reasons)


@dataclass(frozen=True)
class ReportData:
    history: Sequence[Run]  # the report is about the last
    headline: Headline
    results: list[VerifyResult]
    grids: list[VerdictGrid]
    finding_groups: list[FindingGroup]
    timings: pd.DataFrame
    speedups: list[Speedup]
    changes: Changes | None  # since the run before

    @property
    def run(self) -> Run:
        return self.history[-1]

    @property
    def environment(self) -> Environment:
        return environment_of(self.run)

    @property
    def total(self) -> Cell:
        return Cell(self.results)

    @property
    def has_half_types(self) -> bool:
        return any(result.ratios and result.dtype.endswith("float16") for result in self.results)

    @property
    def stale_entries(self) -> list[Known]:
        return stale(self.run.verify) if self.run.verify else []

    @property
    def benchmarks(self) -> list[BenchResult]:
        return self.run.bench.results if self.run.bench else []

    @property
    def benchmark_counts(self) -> dict[Status, int]:
        return status_counts(result.status for result in self.benchmarks)

    @property
    def peer_speedups(self) -> list[Speedup]:
        return [one for one in self.speedups if one.peers]

    @property
    def cautions(self) -> list[str]:
        return cautions(self.benchmarks, self.run.bench.rooflines if self.run.bench else {})

    @property
    def failed_benchmarks(self) -> list[BenchResult]:
        """Those that a known finding accepts come last."""
        failed = [one for one in self.benchmarks if one.status in FAILING_OR_KNOWN]
        return sorted(failed, key=lambda one: one.status == "known")

    @property
    def failing(self) -> list[str]:
        """Each backend and operation with a failure or a crash, such as "cuda solve"."""
        return list(dict.fromkeys(f"{one.backend} {one.op}" for one in self._failures))

    @property
    def title_backends(self) -> list[str]:
        """Those that the verdict is about: the failing ones, or else the verified ones, or all."""
        failing = list(dict.fromkeys(one.backend for one in self._failures))
        return failing or [grid.backend for grid in self.grids] or self.backends

    @property
    def _failures(self) -> list[VerifyResult | BenchResult]:
        results = (one for record in self.run.records for one in record.results)
        return [one for one in results if one.status in ("fail", "crash")]

    @property
    def backends(self) -> list[str]:
        verified = [grid.backend for grid in self.grids]
        return list(dict.fromkeys(verified + [result.backend for result in self.benchmarks]))

    @property
    def only_timed(self) -> list[str]:
        """The backends that the verdict says little about. The reference needs none."""
        verified = {REFERENCE, *(grid.backend for grid in self.grids)}
        return [name for name in self.backends if name not in verified]


def report_data(history: Sequence[Run], thresholds: Thresholds) -> ReportData:
    run = history[-1]
    results = run.verify.results if run.verify else []
    timings = timing_table(run.bench)
    changes = Changes(compare(history[-2], run, thresholds)) if len(history) > 1 else None
    return ReportData(
        history=history,
        headline=headline(run, changes),
        results=results,
        grids=grids(results),
        finding_groups=finding_groups(results),
        timings=timings,
        speedups=speedups(timings),
        changes=changes,
    )
