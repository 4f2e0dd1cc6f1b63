"""What changed in two runs' times. A change counts only if it is both large and beyond noise."""

import math
from statistics import median

from harness.records.comparison import Clock, SpeedChange, SpeedVerdict, Thresholds
from harness.records.model import FAILING_OR_KNOWN, BenchRecord, BenchResult, Environment, Key
from harness.records.statistics import best_clock, is_disturbed, median_us, samples_of
from harness.records.time_shift import TimeShift, has_times
from harness.records.wording import figure

_UNKNOWN_NOISE = 0.1  # where no case was timed in more than one process
_SHARE_FOR_SAME = 1 / 3  # of the margin: "same" needs about 90% confidence, an alarm far more
_NOTABLE_PACE = 0.05
_PLAIN_GAP = math.log(4)  # twice what a busy neighbour on the same core does to a time
# The most that a call time is taken to grow by if its operands just changed: in µs, and as a ratio.
_FRESH_COST_US, _FRESH_COST_RATIO = 20, 1.4
_FRESH_COST_RATIO_ON_GPU = 2  # a short call is nearly all host code, whose caches are then cold


def compare_speed(
    old: BenchRecord | None, new: BenchRecord | None, thresholds: Thresholds
) -> list[SpeedChange]:
    if old is None:
        return []
    before, after = _by_key(old), _by_key(new)
    same_processor = new is not None and _processor(old.environment) == _processor(new.environment)
    timed = {
        key: (was, after[key])
        for key, was in before.items()
        if key in after and has_times(was) and has_times(after[key])
    }
    on_device = {key: pair for key, pair in timed.items() if best_clock(*pair) == "device"}
    changes = _changes_of_time(timed, "call", same_processor, thresholds)
    # Device time is the finer instrument, but only call time sees what happens before the launch.
    for key, change in _changes_of_time(on_device, "device", same_processor, thresholds).items():
        if change.regression or not changes[key].regression:
            changes[key] = change
    either = (
        changes.get(key) or _change_of_status(key, before.get(key), after.get(key))
        for key in {**before, **after}
    )
    return [change for change in either if change]


def _changes_of_time(
    pairs: dict[Key, tuple[BenchResult, BenchResult]],
    clock: Clock,
    same_processor: bool,
    thresholds: Thresholds,
) -> dict[Key, SpeedChange]:
    shifts = {key: TimeShift(*pair, clock, same_processor) for key, pair in pairs.items()}
    variances = [seen.squares / seen.freedom for seen in shifts.values() if seen.freedom]
    usual = median(variances) if variances else _UNKNOWN_NOISE**2
    return {
        key: _change_of_time(*pairs[key], seen, usual, thresholds) for key, seen in shifts.items()
    }


def _by_key(record: BenchRecord | None) -> dict[Key, BenchResult]:
    return {result.key(): result for result in record.results} if record else {}


def _processor(environment: Environment) -> tuple[str | None, str | None]:
    """All that the pace depends on, apart from the machine's load."""
    return environment.hardware.get("cpu"), environment.software.get("python")


def _change_of_time(
    was: BenchResult, now: BenchResult, seen: TimeShift, variance: float, thresholds: Thresholds
) -> SpeedChange:
    margin = seen.margin(variance)
    disturbed = is_disturbed(was) or is_disturbed(now)
    # A few scattered rounds can give a margin wide enough to hide any change.
    plain = abs(seen.gap) > _PLAIN_GAP and not disturbed
    verdict = _verdict(seen, 0 if plain else margin, math.log1p(thresholds.slowdown_of(now.op)))
    remarks = ["a clock was throttled"] if was.throttled or now.throttled else []
    if verdict in ("slower", "faster") and _freshness_explains(was, now, seen):
        verdict = "inconclusive"
        remarks.append("only one run changed the operands between calls: time both again")
    if disturbed:
        remarks.append("disturbed by other programs")
    if abs(seen.shift_of_pace) > _NOTABLE_PACE:
        pace = math.expm1(seen.shift_of_pace)
        old, new = (figure(median_us(samples_of(one, seen.clock))) for one in (was, now))
        remarks.append(
            f"allows for the machine's own change of {pace:+.0%}: "
            f"the medians were {old} and {new} µs"
        )
    return SpeedChange(
        *now.key(),
        verdict,
        regression=verdict == "slower",
        clock=seen.clock,
        old_us=math.exp(seen.old_time),
        new_us=math.exp(seen.old_time + seen.shift),
        ratio=math.exp(seen.shift),
        interval=(math.exp(seen.shift - margin), math.exp(seen.shift + margin)),
        detail="; ".join(remarks),
    )


def _freshness_explains(was: BenchResult, now: BenchResult, seen: TimeShift) -> bool:
    """Changing the operands leaves the caches colder, which shows in the call time alone."""
    if was.fresh == now.fresh or seen.clock != "call":
        return False
    growth = seen.shift if now.fresh else -seen.shift
    microseconds = abs(math.exp(seen.old_time) * math.expm1(seen.shift))
    ratio = _FRESH_COST_RATIO_ON_GPU if now.on_gpu else _FRESH_COST_RATIO
    return 0 < growth <= math.log(ratio) and microseconds <= _FRESH_COST_US


def _verdict(seen: TimeShift, margin: float, threshold: float) -> SpeedVerdict:
    # The best times must agree, so that allowing for the pace cannot by itself make a change.
    if seen.shift > max(threshold, margin) and seen.shift_of_best > threshold / 2:
        return "slower"
    if -seen.shift > max(threshold, margin) and -seen.shift_of_best > threshold / 2:
        return "faster"
    return "same" if abs(seen.shift) + _SHARE_FOR_SAME * margin <= threshold else "inconclusive"


def _change_of_status(
    key: Key, was: BenchResult | None, now: BenchResult | None
) -> SpeedChange | None:
    """For a case that lacks a time in one run or in both."""
    if now and has_times(now):
        return SpeedChange(*key, "new", clock=best_clock(now), new_us=_time(now))
    failed = was is not None and was.status in FAILING_OR_KNOWN
    if now and now.status in FAILING_OR_KNOWN:
        worse = not failed and now.status != "known"
    elif failed or (was and was.status == "pass"):
        worse = now is None or now.status != "incomplete"
    else:
        return None
    detail = f"{now.status}: {now.note or 'it has no time'}" if now else "absent now"
    if was and has_times(was):
        return SpeedChange(*key, "missing", worse, best_clock(was), _time(was), detail=detail)
    return SpeedChange(*key, "missing", worse, detail=detail)


def _time(result: BenchResult) -> float | None:
    return median_us(samples_of(result, best_clock(result)))
