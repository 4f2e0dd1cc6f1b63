"""verify.csv and bench.csv: one row for each result."""

from collections.abc import Iterable

import pandas as pd

from harness.records.model import VerifyResult
from harness.report.text import spreadsheet_text

_FACTS = ["backend", "op", "dtype", "property", "status", "cases", "declined", "vacuous", "seconds"]


def verify_csv(results: Iterable[VerifyResult]) -> str:
    rows = [
        (
            *(getattr(result, name) for name in _FACTS),
            max((ratio for _, ratio in result.ratios), default=None),
            min((bits.delivered for bits in result.bits), default=None),
            "; ".join(finding.message for finding in result.findings),
            result.note,
        )
        for result in results
    ]
    columns = [*_FACTS, "worst_ratio", "fewest_bits", "findings", "note"]
    return _csv(pd.DataFrame(rows, columns=columns))


def bench_csv(timings: pd.DataFrame) -> str:
    return _csv(timings.drop(columns=["flops", "bytes"]))


def _csv(table: pd.DataFrame) -> str:
    text = table.select_dtypes(exclude=["number", "bool"])
    safe = {
        str(name): column.map(
            lambda cell: spreadsheet_text(cell) if isinstance(cell, str) else cell
        )
        for name, column in text.items()
    }
    return table.assign(**safe).to_csv(index=False, float_format="%.5g", lineterminator="\n")
