"""How much one case's time moved between two runs, and how far noise could have moved it.

Samples from one process agree far better than two processes do, so each process counts as one
observation. All figures here are natural logarithms.
"""

import math
from dataclasses import dataclass
from functools import cache, cached_property
from statistics import fmean, median

from harness.records.comparison import Clock
from harness.records.model import BenchResult
from harness.records.statistics import best_clock, lower_decile, samples_of

_CONFIDENCE = 0.999  # one-sided, for each case
_LEAST_NOISE = 0.005
_PRIOR_FREEDOM = 4  # how much the other cases' noise counts beside a case's own
_DRIFT = 0.5  # the variance of a run as a whole, which its rounds share, as a part of theirs
_PRIOR_SPREAD = 0.03  # below this spread of paces, a time is taken to follow the pace one to one
_SLOPE_ERROR = 0.3  # how far off that slope can be


@dataclass(frozen=True)
class _Side:
    """One run's observations."""

    times: list[float]
    paces: list[float]

    @classmethod
    def of(cls, result: BenchResult, clock: Clock, paced: bool) -> "_Side":
        times = [math.log(lower_decile(one)) for one in samples_of(result, clock)]
        if clock == "call" and _has_shares(result):
            shares = zip(times, result.preempted, strict=True)
            times = [time + math.log1p(-share) for time, share in shares]
        return cls(times, [*map(math.log, result.pace_us)] if paced else [0.0] * len(times))

    def deviations(self) -> list[tuple[float, float]]:
        """(pace, time), each from its mean."""
        pace, time = fmean(self.paces), fmean(self.times)
        return [(x - pace, y - time) for x, y in zip(self.paces, self.times, strict=True)]

    def centre(self, slope: float) -> float:
        return median(y - slope * x for x, y in zip(self.paces, self.times, strict=True))


class Evidence:
    """Two results with times. With `same_processor`, the machine's own pace is allowed for."""

    def __init__(self, was: BenchResult, now: BenchResult, same_processor: bool) -> None:
        self.clock = best_clock(was, now)
        paced = same_processor and self.clock == "call" and _has_paces(was) and _has_paces(now)
        self._old, self._new = (_Side.of(one, self.clock, paced) for one in (was, now))
        self._deviations = self._old.deviations() + self._new.deviations()
        self.freedom = len(self._deviations) - 2

    @cached_property
    def _slope(self) -> float:
        """How closely the time follows the pace within the runs: a ridge regression towards 1."""
        products = sum(x * y for x, y in self._deviations)
        squares = sum(x * x for x, _ in self._deviations)
        return (products + _PRIOR_SPREAD) / (squares + _PRIOR_SPREAD)

    @property
    def old_time(self) -> float:
        return self._old.centre(self._slope) + self._slope * median(self._old.paces)

    @property
    def shift(self) -> float:
        """The change in time, at equal pace."""
        return self._new.centre(self._slope) - self._old.centre(self._slope)

    @property
    def shift_of_best(self) -> float:
        """The change in the best process's time, whatever its pace."""
        return min(self._new.times) - min(self._old.times)

    @property
    def shift_of_pace(self) -> float:
        return fmean(self._new.paces) - fmean(self._old.paces)

    @cached_property
    def squares(self) -> float:
        """The noise between the processes of a run, with `freedom` degrees of freedom."""
        return sum((y - self._slope * x) ** 2 for x, y in self._deviations)

    def margin(self, usual_variance: float) -> float:
        """The largest `shift` that noise explains. A few processes say little about their own."""
        freedom = self.freedom + _PRIOR_FREEDOM
        variance = max((self.squares + _PRIOR_FREEDOM * usual_variance) / freedom, _LEAST_NOISE**2)
        sampling = variance * (1 / len(self._old.times) + 1 / len(self._new.times))
        error = math.sqrt(sampling + _DRIFT * usual_variance)
        return _student(freedom) * error + _SLOPE_ERROR * abs(self.shift_of_pace)


def has_times(result: BenchResult) -> bool:
    processes = (*result.call_us, *result.device_us)
    usable = all(process and min(process) > 0 for process in processes)
    return result.status == "pass" and bool(result.call_us) and usable


def _has_paces(result: BenchResult) -> bool:
    return len(result.pace_us) == len(result.call_us) and min(result.pace_us) > 0


def _has_shares(result: BenchResult) -> bool:
    return len(result.preempted) == len(result.call_us) and max(result.preempted) < 1


@cache
def _student(freedom: int) -> float:
    from scipy.special import stdtrit  # slow to load, and most commands never need it

    return float(stdtrit(freedom, _CONFIDENCE))
