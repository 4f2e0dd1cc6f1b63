"""What changed in two runs' times.

Samples from one process agree far better than two processes do, so each process counts as one
observation: the logarithm of its median. A change must be both large and significant.
"""

import math
from dataclasses import dataclass
from functools import cache
from statistics import fmean, median

from harness.records.comparison import Clock, SpeedChange, SpeedVerdict, Thresholds
from harness.records.model import BenchRecord, BenchResult, Key
from harness.records.statistics import best_clock, process_medians, samples_of

_CONFIDENCE = 0.999  # one-sided, for each case
_LEAST_NOISE = 0.005
_PRIOR_PROCESSES = 4  # how much the other cases' noise counts beside a case's own
_UNKNOWN_NOISE = 0.1  # where no case was timed in more than one process
_FAILING = ("fail", "crash", "known")


@dataclass(frozen=True)
class _Observations:
    """The logarithms of one case's median times in both runs."""

    clock: Clock
    old: list[float]
    new: list[float]

    @classmethod
    def of(cls, was: BenchResult, now: BenchResult) -> "_Observations":
        clock = best_clock(was, now)
        old, new = (
            [math.log(time) for time in process_medians(samples_of(one, clock)) if time > 0]
            for one in (was, now)
        )
        return cls(clock, old, new)

    @property
    def freedom(self) -> int:
        return len(self.old) + len(self.new) - 2

    @property
    def squares(self) -> float:
        return sum((one - fmean(run)) ** 2 for run in (self.old, self.new) for one in run)


def compare_speed(
    old: BenchRecord | None, new: BenchRecord | None, thresholds: Thresholds
) -> list[SpeedChange]:
    if old is None:
        return []
    before, after = _by_key(old), _by_key(new)
    timed = {
        key: seen
        for key, was in before.items()
        if (now := after.get(key)) and was.status == now.status == "pass"
        if (seen := _Observations.of(was, now)).old and seen.new
    }
    variances = [seen.squares / seen.freedom for seen in timed.values() if seen.freedom]
    usual = median(variances) if variances else _UNKNOWN_NOISE**2
    changes = [
        _change_of_time(after[key], seen, usual, thresholds.slowdown_of(key[1]))
        for key, seen in timed.items()
    ]
    untimed = (key for key in {**before, **after} if key not in timed)
    return changes + [
        change for key in untimed if (change := _untimed(key, before.get(key), after.get(key)))
    ]


def _by_key(record: BenchRecord | None) -> dict[Key, BenchResult]:
    return {result.key(): result for result in record.results} if record else {}


def _change_of_time(
    now: BenchResult, seen: _Observations, usual_variance: float, threshold: float
) -> SpeedChange:
    old, new = median(seen.old), median(seen.new)
    freedom = seen.freedom + _PRIOR_PROCESSES
    variance = max((seen.squares + _PRIOR_PROCESSES * usual_variance) / freedom, _LEAST_NOISE**2)
    margin = _student(freedom) * math.sqrt(variance * (1 / len(seen.old) + 1 / len(seen.new)))
    verdict = _verdict(new - old, margin, math.log1p(threshold))
    return SpeedChange(
        *now.key(),
        verdict,
        regression=verdict == "slower",
        clock=seen.clock,
        old_us=math.exp(old),
        new_us=math.exp(new),
        ratio=math.exp(new - old),
        interval=(math.exp(new - old - margin), math.exp(new - old + margin)),
        detail="the clock was throttled" if now.throttled else "",
    )


def _verdict(shift: float, margin: float, threshold: float) -> SpeedVerdict:
    if abs(shift) > max(threshold, margin):
        return "slower" if shift > 0 else "faster"
    return "same" if abs(shift) + margin <= threshold else "inconclusive"


@cache
def _student(freedom: int) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(freedom, _CONFIDENCE))


def _untimed(key: Key, was: BenchResult | None, now: BenchResult | None) -> SpeedChange | None:
    """A case that lacks a time in one run or in both."""
    judged = was is not None and was.status in ("pass", *_FAILING)
    if now is None:
        return SpeedChange(*key, "missing", True, detail="absent now") if judged else None
    detail = f"{now.status}: {now.note}" if now.note else now.status
    if now.status in _FAILING:
        failed = was is not None and was.status in _FAILING
        return SpeedChange(*key, "missing", not failed and now.status != "known", detail=detail)
    if now.status == "pass" and not (was and was.status == "pass"):
        return SpeedChange(*key, "new")
    if now.status == "pass":
        return SpeedChange(*key, "missing", True, detail="a record has no samples for it")
    return (
        SpeedChange(*key, "missing", now.status != "incomplete", detail=detail) if judged else None
    )
