"""A run's report: one HTML file that reads offline, with Markdown, CSV and JUnit XML beside it."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from harness.records.comparison import Thresholds
from harness.records.files import write_atomically
from harness.records.folder import Run

if TYPE_CHECKING:
    from harness.report.data import Headline


def write_report(runs: Sequence[Run], out: Path, thresholds: Thresholds | None = None) -> Path:
    """Report on the latest of `runs`, with the others as its history. Returns report.html."""
    from harness.report.history import oldest_first

    write_files(oldest_first(runs), out, thresholds or Thresholds())
    return out / "report.html"


def write_files(history: Sequence[Run], out: Path, thresholds: Thresholds) -> "Headline":
    """The report is about the last run of `history`."""
    # pandas and matplotlib take a second to load, which `harness compare` need not wait for.
    from harness.report.data import report_data
    from harness.report.html import report_html
    from harness.report.junit import junit_xml
    from harness.report.rendering import render
    from harness.report.tables import bench_csv, verify_csv

    data = report_data(history, thresholds)
    files = {
        "report.html": report_html(data),
        "report.md": render("report.md", data=data),
        "verify.csv": verify_csv(data.results),
        "bench.csv": bench_csv(data.timings),
        "junit.xml": junit_xml(data.run),
    }
    for name, content in files.items():
        write_atomically(out / name, content.encode())
    return data.headline
