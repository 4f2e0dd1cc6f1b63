"""What changed in two runs' times. A change counts only if it is both large and beyond noise."""

import math
from statistics import median

from harness.records.comparison import SpeedChange, SpeedVerdict, Thresholds
from harness.records.evidence import Evidence, has_times
from harness.records.model import BenchRecord, BenchResult, Environment, Key
from harness.records.statistics import median_us, samples_of

_UNKNOWN_NOISE = 0.1  # where no case was timed in more than one process
_NOTABLE_PACE = 0.05
_FAILING = ("fail", "crash", "known")


def compare_speed(
    old: BenchRecord | None, new: BenchRecord | None, thresholds: Thresholds
) -> list[SpeedChange]:
    if old is None:
        return []
    before, after = _by_key(old), _by_key(new)
    same_processor = new is not None and _processor(old.environment) == _processor(new.environment)
    timed = {
        key: Evidence(was, after[key], same_processor)
        for key, was in before.items()
        if key in after and has_times(was) and has_times(after[key])
    }
    variances = [seen.squares / seen.freedom for seen in timed.values() if seen.freedom]
    usual = median(variances) if variances else _UNKNOWN_NOISE**2
    changes = [
        _change_of_time(before[key], after[key], timed[key], usual, thresholds)
        if key in timed
        else _change_of_status(key, before.get(key), after.get(key))
        for key in {**before, **after}
    ]
    return [change for change in changes if change]


def _by_key(record: BenchRecord | None) -> dict[Key, BenchResult]:
    return {result.key(): result for result in record.results} if record else {}


def _processor(environment: Environment) -> tuple[str | None, str | None]:
    """All that the pace depends on, apart from the machine's load."""
    return environment.hardware.get("cpu"), environment.software.get("python")


def _change_of_time(
    was: BenchResult, now: BenchResult, seen: Evidence, variance: float, thresholds: Thresholds
) -> SpeedChange:
    margin = seen.margin(variance)
    verdict = _verdict(seen, margin, math.log1p(thresholds.slowdown_of(now.op)))
    remarks = ["a clock was throttled"] if was.throttled or now.throttled else []
    if abs(seen.shift_of_pace) > _NOTABLE_PACE:
        pace = math.expm1(seen.shift_of_pace)
        remarks.append(f"allows for the machine's own change of {pace:+.0%}")
    return SpeedChange(
        *now.key(),
        verdict,
        regression=verdict == "slower",
        clock=seen.clock,
        old_us=median_us(samples_of(was, seen.clock)),
        new_us=median_us(samples_of(now, seen.clock)),
        ratio=math.exp(seen.shift),
        interval=(math.exp(seen.shift - margin), math.exp(seen.shift + margin)),
        detail="; ".join(remarks),
    )


def _verdict(seen: Evidence, margin: float, threshold: float) -> SpeedVerdict:
    # The best times must agree, so that allowing for the pace cannot by itself make a change.
    if seen.shift > max(threshold, margin) and seen.shift_of_best > threshold / 2:
        return "slower"
    if -seen.shift > max(threshold, margin) and -seen.shift_of_best > threshold / 2:
        return "faster"
    return "same" if abs(seen.shift) + margin <= threshold else "inconclusive"


def _change_of_status(
    key: Key, was: BenchResult | None, now: BenchResult | None
) -> SpeedChange | None:
    """For a case that lacks a time in one run or in both."""
    failed = was is not None and was.status in _FAILING
    judged = failed or (was is not None and was.status == "pass")
    if now is None:
        return SpeedChange(*key, "missing", True, detail="absent now") if judged else None
    if has_times(now):
        return SpeedChange(*key, "new")
    detail = f"{now.status}: {now.note or 'it has no time'}"
    if now.status in _FAILING:
        return SpeedChange(*key, "missing", not failed and now.status != "known", detail=detail)
    lost = now.status != "incomplete"
    return SpeedChange(*key, "missing", lost, detail=detail) if judged else None
