"""Findings in plain lines, for the command line and for pytest."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from harness.records.known import stale
from harness.records.model import Finding, VerifyRecord
from harness.records.wording import without_output

STALE_TITLE = "Known findings that no longer fail, in the units that were run"
_MESSAGE_LENGTH = 500


def describe_finding(finding: Finding, folder: Path) -> Iterator[str]:
    yield finding.case
    yield without_output(finding.message)[:_MESSAGE_LENGTH]
    if finding.cause:
        yield f"Likely cause: {finding.cause}"
    if finding.saved:
        yield f"harness replay {shlex.quote(str(folder / finding.saved))}"


def describe_stale(record: VerifyRecord) -> list[str]:
    return [f"{one.backend} {one.op} {one.kind}: {one.reason}" for one in stale(record)]
