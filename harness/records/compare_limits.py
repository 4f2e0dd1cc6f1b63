"""Declarations that leave out what an earlier run judged.

Cases are drawn inside a backend's limits, so narrower ones decline nothing and lose no unit.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from harness.records.comparison import NumericChange
from harness.records.model import Declaration, Reach, VerifyRecord


def compare_limits(old: VerifyRecord, new: VerifyRecord) -> Iterator[NumericChange]:
    before = {(one.backend, one.op, one.dtype): one for one in old.declarations}
    reached: dict[tuple[str, str, str], list[Reach]] = defaultdict(list)
    for result in old.results:
        if result.reach:
            reached[result.backend, result.op, result.dtype].append(result.reach)
    for now in new.declarations:
        key = now.backend, now.op, now.dtype
        if key in before and (lost := "; ".join(_lost(before[key], now, reached[key]))):
            detail = f"judged before, and ruled out now: {lost}"
            yield NumericChange(*key, "declarations", "missing", True, detail=detail)


def _lost(was: Declaration, now: Declaration, reached: Sequence[Reach]) -> Iterator[str]:
    """Each needs both a narrower declaration and a case outside it that was really judged."""
    if not reached:
        return
    layouts = {name for one in reached for name in one.layouts} - set(was.excluded_layouts)
    if lost := layouts.intersection(now.excluded_layouts):
        yield f"layouts {', '.join(sorted(lost))}"
    largest = max(one.size for one in reached)
    if now.max_size and now.max_size < min(largest, was.max_size or largest):
        yield f"sizes above {now.max_size}"
    step = max(now.multiple_of, 1)
    if was.multiple_of % step and any(one.divisor % step for one in reached):
        yield f"sizes that are not multiples of {step}"
    keywords = {name for one in reached for name in one.keywords}.intersection(was.keywords)
    if lost := keywords.difference(now.keywords):
        yield f"keywords {', '.join(sorted(lost))}"
    if now.bits < was.bits or now.max_exponent < was.max_exponent:
        yield f"digits or range beyond those of {now.precision}"
