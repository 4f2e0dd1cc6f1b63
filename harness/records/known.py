"""What an accepted failure applies to."""

from collections.abc import Collection

from harness.records.model import Key, Known, Status, VerifyRecord, VerifyResult
from harness.records.status import shard_of

# The kinds of the entries that accept a failed benchmark, and nothing in verification.
BENCHMARK_KINDS: dict[Status, str] = {"fail": "benchmark-fail", "crash": "benchmark-crash"}


def concerns(entry: Known, unit: Key) -> bool:
    backend, op, dtype, name = unit
    return (
        (entry.backend, entry.op) == (backend, op)
        and (not entry.dtypes or dtype in entry.dtypes)
        and (not entry.properties or name in entry.properties)
    )


def covers(
    entry: Known, kind: str, traits: Collection[str], size: int, batch: int, ratio: float
) -> bool:
    """Whether one failing case of a unit that the entry concerns meets its conditions."""
    return (
        entry.kind == kind
        and set(entry.traits).issubset(traits)
        and size >= entry.min_size
        and (entry.max_size is None or size <= entry.max_size)
        and batch >= entry.min_batch
        and (entry.max_ratio is None or ratio <= entry.max_ratio)
    )


def stale(record: VerifyRecord) -> list[Known]:
    """The entries whose units were checked to the end, and did not fail as listed."""
    if shard_of(record):
        return []  # it may have failed in another shard
    return [
        entry
        for index, entry in enumerate(record.known)
        if entry.kind not in BENCHMARK_KINDS.values()
        and _unused(index, [one for one in record.results if concerns(entry, one.key())])
    ]


def _unused(index: int, results: list[VerifyResult]) -> bool:
    return (
        any(result.cases for result in results)
        and all(result.status != "incomplete" for result in results)
        and all(finding.entry != index for result in results for finding in result.findings)
    )
