"""A benchmark record on the terminal."""

from collections import Counter
from collections.abc import Sequence
from typing import get_args

from harness.cli.console import say
from harness.records.model import BenchRecord, BenchResult, Status
from harness.records.statistics import cautions, is_disturbed, median_us, rates
from harness.records.wording import figure

_MOST_ROWS = 24  # a longer table belongs in the report
_MOST_PROBLEMS = 8
_HEADINGS = (
    "backend",
    "op",
    "dtype",
    "case",
    "call µs",
    "device µs",
    "GFLOP/s",
    "GB/s",
    "roofline",
    "",
)
_TEXT_COLUMNS = 4


def show_timings(record: BenchRecord) -> None:
    timed = [result for result in record.results if result.status == "pass"]
    if 0 < len(timed) <= _MOST_ROWS:
        _show_table([_HEADINGS, *(_row(result, record) for result in timed)])
    shown = ("crash", "fail", "incomplete") if timed else get_args(Status)
    problems = [result for result in record.results if result.status in shown]
    for one in problems[:_MOST_PROBLEMS]:
        say(f"{one.status}: {' '.join(one.key())}: {one.note}", "red")
    if len(problems) > _MOST_PROBLEMS:
        say(f"... and {len(problems) - _MOST_PROBLEMS} more in bench.json")
    for backend in dict.fromkeys(result.backend for result in record.results):
        say(f"{backend}: {_counts([one for one in record.results if one.backend == backend])}")


def _row(result: BenchResult, record: BenchRecord) -> list[str]:
    rate = rates(result, record.rooflines)
    figures = [median_us(result.call_us), median_us(result.device_us)]
    figures += [rate.gflops, rate.gbs] if rate else [None, None]
    share = f"{rate.share:.0%}" if rate and rate.share is not None else "-"
    flags = ["throttled"] * result.throttled + ["disturbed"] * is_disturbed(result)
    return [*result.key(), *map(figure, figures), share, ", ".join(flags)]


def _show_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for number, row in enumerate(rows):
        cells = [
            cell.ljust(width) if column < _TEXT_COLUMNS else cell.rjust(width)
            for column, (cell, width) in enumerate(zip(row, widths, strict=True))
        ]
        say("  ".join(cells).rstrip(), "" if number else "bold")


def _counts(results: Sequence[BenchResult]) -> str:
    statuses = Counter(result.status for result in results)
    counts = [f"{statuses.pop('pass', 0):,} timed"]
    counts += [f"{count:,} {status}" for status, count in statuses.items()]
    return ", ".join(counts + cautions(results))
