"""What changed in two runs' verdicts, and in their results on the fixed corpus."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from harness.records.compare_limits import compare_limits
from harness.records.comparison import LEAST_ERROR, NumericChange, NumericVerdict, Thresholds
from harness.records.model import FAILING_OR_KNOWN, CorpusResult, Key, VerifyRecord, VerifyResult
from harness.records.wording import without_output


class _Change(NamedTuple):
    verdict: NumericVerdict
    regression: bool = False
    bits_lost: float | None = None
    detail: str = ""


def compare_numerics(
    old: VerifyRecord | None, new: VerifyRecord | None, thresholds: Thresholds, strict: bool
) -> list[NumericChange]:
    if old is None:
        return []
    before, after = _by_key(old), _by_key(new)
    same_cases = new is not None and (old.budget, old.seed) == (new.budget, new.seed)
    failing = {*FAILING_OR_KNOWN, *(["warning"] if strict or (new and new.strict) else [])}
    changes = list(compare_limits(old, new)) if new else []
    for key in {**before, **after}:
        was, now = before.get(key), after.get(key)
        if now and now.status == "incomplete":
            continue  # the comparison as a whole is marked incomplete
        if change := _loss_of_cases(was, now, same_cases) or _change_of_status(was, now, failing):
            changes.append(NumericChange(*key, *change))
        if was and now and now.corpus:
            changes += _corpus_changes(was, now, thresholds.bits)
    return changes


def _by_key(record: VerifyRecord | None) -> dict[Key, VerifyResult]:
    return {result.key(): result for result in record.results} if record else {}


def _loss_of_cases(
    was: VerifyResult | None, now: VerifyResult | None, same_cases: bool
) -> _Change | None:
    if was is None or not (was.cases or was.findings):
        return None
    if now is None:
        return _Change("missing", True, detail="judged before, and absent now")
    if now.status == "unsupported":
        return _Change("missing", True, detail=_noted("judged before, and declined now", now))
    # Shrinking a failure adds cases of its own, so only counts of passing units can be compared.
    comparable = same_cases and was.status == now.status == "pass"
    if comparable and now.declined > was.declined and now.cases < was.cases:
        detail = _noted(f"{now.declined - was.declined} more cases are declined", now)
        return _Change("missing", True, detail=detail)
    return None


def _change_of_status(
    was: VerifyResult | None, now: VerifyResult | None, failing: set[str]
) -> _Change | None:
    if now is None:
        return None
    failed = was is not None and was.status in failing
    if now.status not in failing:
        return _Change("fixed") if failed else None
    detail = next((f"{one.case}: {without_output(one.message)}" for one in now.findings), "")
    if failed:
        return _Change("still failing", detail=detail)
    if now.status == "known":
        return _Change("newly failing", detail=f"accepted as a known finding. {detail}")
    return _Change("newly failing", True, detail=detail)


def _noted(text: str, result: VerifyResult) -> str:
    return f"{text}: {result.note}" if result.note else text


def _corpus_changes(was: VerifyResult, now: VerifyResult, bits: float) -> Iterator[NumericChange]:
    before, after = ({sample.name: sample for sample in one.corpus} for one in (was, now))
    for name in {**before, **after}:
        change = _change_of_sample(before.get(name), after.get(name), bits)
        # A case that raises or crashes leaves no sample, and its unit's status has said so.
        if change.verdict == "missing" and now.findings:
            continue
        if change.verdict == "newly failing" and now.status == "known":
            change = change._replace(regression=False)
        yield NumericChange(now.backend, now.op, now.dtype, name, *change)


def _change_of_sample(was: CorpusResult | None, now: CorpusResult | None, bits: float) -> _Change:
    if now is None:
        return _Change("missing", True, detail="judged before, and not now")
    if was is None:
        return _Change("new")
    lost, detail = _bits_lost(was, now)
    if not now.ok:
        return _Change("newly failing" if was.ok else "still failing", was.ok, lost, detail)
    if not was.ok:
        return _Change("fixed", False, lost, detail)
    if (was.inputs, was.output) == (now.inputs, now.output):
        return _Change("bit-identical")
    if lost is not None and abs(lost) >= bits:
        return _Change("less accurate" if lost > 0 else "more accurate", lost > 0, lost, detail)
    same_inputs = was.inputs == now.inputs
    return _Change("changed within the limit" if same_inputs else "different inputs", False, lost)


def _bits_lost(was: CorpusResult, now: CorpusResult) -> tuple[float | None, str]:
    if was.error is None or now.error is None:
        return None, ""
    lost = math.log2(max(now.error, LEAST_ERROR)) - math.log2(max(was.error, LEAST_ERROR))
    return round(lost, 2), f"typical error {was.error:.3g} roundoffs before, {now.error:.3g} now"
