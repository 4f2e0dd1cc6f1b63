"""Setting two runs side by side."""

from collections.abc import Iterator
from typing import get_args

from msgspec.structs import replace

from harness.records.compare_numerics import compare_numerics
from harness.records.compare_speed import compare_speed
from harness.records.comparison import (
    Comparison,
    Difference,
    NumericVerdict,
    SpeedChange,
    SpeedVerdict,
    Thresholds,
)
from harness.records.folder import Record, Run
from harness.records.model import (
    PACKAGE,
    REFERENCE,
    BenchResult,
    Environment,
    Facts,
    VerifyRecord,
    VerifyResult,
)

_DEFAULTS = Thresholds()


def compare(
    old: Run, new: Run, thresholds: Thresholds = _DEFAULTS, *, strict: bool = False
) -> Comparison:
    """What changed from `old` to `new`. Backends are matched by name, unless each run has one."""
    old, new = _without_baseline(old), _without_baseline(new)
    notes = []
    before, after = _backends(old), _backends(new)
    if len(before) == len(after) == 1 and before != after:
        notes.append(f"{before[0]} in {old.name} is compared with {after[0]} in {new.name}.")
        old = Run(old.name, _renamed(old.verify, after[0]), _renamed(old.bench, after[0]))
    numerics = compare_numerics(old.verify, new.verify, thresholds, strict)
    speed = [] if new.awaits_bench else compare_speed(old.bench, new.bench, thresholds)
    gaps = [*_unfinished(old), *_unfinished(new)]
    if not _checked(old) & _checked(new):
        gaps.append("The two runs have no result in common.")
    doubt = _undecided_timings(speed, thresholds.inconclusive)
    (notes if thresholds.inconclusive is None else gaps).extend(doubt)
    return Comparison(
        old.name,
        new.name,
        differences=tuple(_differences(_environments(old), _environments(new))),
        numerics=tuple(sorted(numerics, key=lambda one: _rank(one.regression, one.verdict))),
        speed=tuple(sorted(speed, key=lambda one: _rank(one.regression, one.verdict))),
        notes=(*notes, *_lacking(old, new), *gaps),
        incomplete=bool(gaps),
    )


def _undecided_timings(speed: list[SpeedChange], limit: float | None) -> list[str]:
    """A sentence if more than `limit` of them are inconclusive, or without a limit, most."""
    compared = [change for change in speed if change.ratio is not None]
    undecided = sum(change.verdict == "inconclusive" for change in compared)
    if not compared:
        return [] if limit is None else ["No case has a time in both runs."]
    if undecided / len(compared) <= (0.5 if limit is None else limit):
        return []
    excess = "" if limit is None else f", more than the {100 * limit:g}% allowed"
    return [
        f"{undecided:,} of {len(compared):,} timings are inconclusive{excess}, so a slowdown may "
        "be hidden: add --rounds, or use a quieter machine."
    ]


def _rank(regression: bool, verdict: str) -> tuple[bool, int]:
    return not regression, (*get_args(NumericVerdict), *get_args(SpeedVerdict)).index(verdict)


def _results(run: Run) -> list[VerifyResult | BenchResult]:
    return [result for record in run.records for result in record.results]


def _backends(run: Run) -> list[str]:
    return list(dict.fromkeys(result.backend for result in _results(run)))


def _checked(run: Run) -> set[tuple[str, ...]]:
    unchecked = ("unsupported", "incomplete")
    return {result.key() for result in _results(run) if result.status not in unchecked}


def _without_baseline(run: Run) -> Run:
    """`harness run` times the reference for its plots, once. It is not what the run is about."""
    if not run.verify or not run.bench or REFERENCE in _backends(Run(run.name, run.verify)):
        return run
    results = [result for result in run.bench.results if result.backend != REFERENCE]
    return Run(run.name, run.verify, replace(run.bench, results=results))


def _renamed(record: Record | None, name: str) -> Record | None:
    """The record of a run of one backend, had that been called `name`."""
    if record is None or not record.results:
        return record
    facts = record.environment.backends.get(record.results[0].backend, {})
    if isinstance(record, VerifyRecord):
        declarations = tuple(replace(one, backend=name) for one in record.declarations)
        record = replace(record, declarations=declarations)
    return replace(
        record,
        environment=replace(record.environment, backends={name: facts}),
        results=[replace(result, backend=name) for result in record.results],
    )


def _unfinished(run: Run) -> Iterator[str]:
    if count := sum(result.status == "incomplete" for result in _results(run)):
        yield f"{run.name} is incomplete: {count:,} of its results did not finish."
    elif run.awaits_bench:
        yield f"{run.name} is incomplete: its benchmarks did not start."


def _lacking(old: Run, new: Run) -> Iterator[str]:
    for name, before, after in (
        ("verify", old.verify, new.verify),
        ("bench", old.bench, new.bench),
    ):
        if bool(before) != bool(after):
            yield f"{(new if before else old).name} has no {name}.json."


def _environments(run: Run) -> list[Environment]:
    return [record.environment for record in run.records]


def _differences(old: list[Environment], new: list[Environment]) -> Iterator[Difference]:
    before, after = _sections(old), _sections(new)
    for section in (section for section in before if section in after):
        sides = before[section], after[section]
        # Older records list no packages, which does not mean that all of them are new.
        both_list = all(any(name.startswith(PACKAGE) for name in side) for side in sides)
        for name in {**before[section], **after[section]}:
            values = before[section].get(name), after[section].get(name)
            if values[0] != values[1] and (both_list or not name.startswith(PACKAGE)):
                yield Difference(section[1], name, *values)


def _sections(environments: list[Environment]) -> dict[tuple[str, str], Facts]:
    """A folder's two records may have been made under different conditions: both values stay."""
    sections: dict[tuple[str, str], Facts] = {}
    for one in environments:
        machine = {"hardware": one.hardware, "software": one.software, "settings": one.settings}
        for kind, parts in (("machine", machine), ("backend", one.backends)):
            for title, facts in parts.items():
                known = sections.setdefault((kind, title), {})
                for name, value in facts.items():
                    same = known.get(name, value) == value
                    known[name] = value if same else f"{known[name]} | {value}"
    return sections
