"""Summaries that fit a pull request or a CI job's page."""

from typing import TYPE_CHECKING

from harness.records.comparison import Comparison
from harness.report.changes import Changes
from harness.report.rendering import render

if TYPE_CHECKING:
    from harness.report.story import Story


def report_markdown(story: "Story") -> str:
    return render("report.md", story=story)


def comparison_markdown(comparison: Comparison) -> str:
    return render("comparison.md", changes=Changes(comparison))
