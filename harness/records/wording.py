"""Text that the command line, the pytest plugin, the comparison and the report share."""

import re
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path

from harness.records.model import EntryMap, Finding, Known

# XML cannot hold most of these, and the rest control terminals or change the order of text.
_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
STALE_TITLE = "Known findings that no longer fail, in the units that were run"
_MESSAGE_LENGTH = 500


def counted(count: int, noun: str) -> str:
    """A count with its noun, such as "1 case" and "1,024 cases"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def figure(value: float | None) -> str:
    """A time or a rate for a table: three digits, or all digits before the point."""
    if value is None:
        return "-"
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def named_sizes(case: str) -> str:
    """A benchmark case for people: "4096x32" as "batch=4096,n=32", and "1x256" as "n=256"."""
    return re.sub(r"^(\d+)x(\d+)", r"batch=\1,n=\2", case).removeprefix("batch=1,")


def in_bytes(count: int) -> str:
    """A size, such as "36.0 KiB" and "1,200.5 GiB"."""
    power = min(max((count.bit_length() - 1) // 10, 1), 3)
    return f"{count / 1024**power:,.1f} {'KMG'[power - 1]}iB"


def printable(text: str) -> str:
    """`text` with its control characters spelt out, such as \\x1b."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def without_output(message: str) -> str:
    """The first line of a finding's message. For a crash, the rest is the process's output."""
    return message.partition("\n")[0]


def describe_finding(finding: Finding, folder: Path | None = None) -> Iterator[str]:
    """With the run folder, also the commands that reproduce it."""
    yield finding.case
    yield without_output(finding.message)[:_MESSAGE_LENGTH]
    if (entries := finding.entries) and entries.where != "everywhere":
        yield f"Wrong entries: {describe_entries(entries)}"
    if finding.cause:
        yield f"Likely cause: {finding.cause}"
    if folder and finding.saved:
        yield f"harness replay {shlex.quote(str(folder / finding.saved))}"
    if folder and finding.script:
        yield f"python {shlex.quote(str(folder / finding.script))}"


def describe_entries(entries: EntryMap) -> str:
    """Such as "from row 64 on, in the result for a (97, 97), b (97, 97)"."""
    return f"{entries.where}, in {entries.what} for {entries.case.partition(': ')[2]}"


def describe_stale(entries: Iterable[Known]) -> list[str]:
    return [f"{one.backend} {one.op} {one.kind}: {one.reason}" for one in entries]
