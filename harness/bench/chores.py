"""The work around the timing, which processes that load no backend do on the other cores."""

from collections.abc import Sequence
from pathlib import Path

from harness.bench.storage import Stored, load_all, store
from harness.bench.workload import Workload
from harness.operations.verdict import Verdict
from harness.verify.judge import judge


def build_operands(workload: Workload, seed: int, folder: Path) -> tuple[Stored, ...]:
    folder.mkdir()
    return tuple(store(operand, folder) for operand in workload.operands(seed))


def judge_results(
    op: str, operands: Sequence[Stored], results: Sequence[Stored], precision: str | None
) -> Verdict:
    arrays = load_all(results)
    result = arrays if len(arrays) > 1 else arrays[0]
    return judge(op, load_all(operands), result, precision=precision)
