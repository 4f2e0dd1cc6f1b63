"""The rules of `compare`, on records that are written out here."""

import pytest

from harness.records.compare import compare
from harness.records.comparison import Difference, Thresholds
from harness.records.folder import Run
from harness.records.known import accepting
from harness.records.model import (
    FORMAT,
    BenchRecord,
    BenchResult,
    Environment,
    Extent,
    Finding,
    Known,
    Roofline,
    VerifyRecord,
    VerifyResult,
)
from harness.records.statistics import rates

STEADY = (100, 101, 99.5, 100.5)


def timed(times=STEADY, factor=1, *, backend="mine", op="mm", status="pass", **fields):
    samples = tuple((factor * time,) * 5 for time in times) if status == "pass" else ()
    return BenchResult(backend, op, "float32", "1x8", 1, 8, status, call_us=samples, **fields)


def unit(status="pass", *, backend="mine", op="mm", cases=10, **fields):
    cases = 0 if status in ("unsupported", "incomplete") else cases
    return VerifyResult(backend, op, "float32", "values", cases, status, **fields)


def run(*results, **facts):
    def record(kind, of):
        own = [result for result in results if isinstance(result, of)]
        return kind(FORMAT, Environment(**facts), own) if own else None

    return Run("run", record(VerifyRecord, VerifyResult), record(BenchRecord, BenchResult))


def verdict(old, new, **thresholds):
    (change,) = compare(run(old), run(new), Thresholds(**thresholds)).speed
    assert change.regression == (change.verdict == "slower")
    return change.verdict


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        (timed(), "same"),
        (timed(factor=1.05), "same"),
        (timed(factor=1.15), "slower"),
        (timed(factor=0.8), "faster"),
        (timed((100, 180, 140, 110)), "inconclusive"),
        (timed((300,)), "slower"),
    ],
)
def test_a_change_needs_both_size_and_evidence(new, expected):
    assert verdict(timed(), new) == expected


@pytest.mark.parametrize(("limit", "status"), [(None, 0), (0.5, 3), (0.7, 0)])
def test_a_limit_on_inconclusive_timings(limit, status):
    noisy = (100, 180, 140, 110)
    old = run(timed(op="mm"), timed(op="mv"), timed(op="dot"))
    new = run(timed(noisy, op="mm"), timed(noisy, op="mv"), timed(factor=0.1, op="dot"))
    comparison = compare(old, new, Thresholds(inconclusive=limit))
    assert comparison.exit_status == status
    assert any("2 of 3 timings" in note for note in comparison.notes) == (limit != 0.7)
    assert any("more than the 50% allowed" in note for note in comparison.notes) == (limit == 0.5)


def test_that_limit_is_not_met_by_having_no_timings():
    assert compare(run(unit()), run(unit()), Thresholds(inconclusive=1)).exit_status == 3


@pytest.mark.parametrize(
    ("conditions", "note", "status"),
    [
        ({}, "", 0),
        ({"traits": ("upper",), "min_size": 17, "max_size": 64, "min_batch": 2}, "", 0),
        ({}, "out of memory on 1x8: no room", 3),
        ({"kind": "crash"}, "", 1),
        ({"dtypes": ("float64",)}, "", 1),
        ({"traits": ("broadcast",)}, "", 1),
        ({"min_size": 18}, "", 1),
        ({"max_size": 63}, "", 1),
        ({"min_batch": 3}, "", 1),
        ({"max_ratio": 1e9}, "", 1),
    ],
)
def test_a_known_entry_must_cover_the_whole_of_a_recorded_finding(conditions, note, status):
    finding = Finding("fail", "wrong-value", "", "", extent=Extent(("upper",), 17, 64, 2))
    entry = Known("mine", "mm", **{"kind": "wrong-value", "reason": "reported", **conditions})
    new = run(unit("fail", findings=(finding,), note=note), unit(op="mv"))
    accepted = Run("new", accepting(new.verify, [entry]))
    assert compare(run(unit(), unit(op="mv")), accepted).exit_status == status


def test_scattered_rounds_do_not_hide_a_huge_change():
    old, new = timed((48, 50, 50)), timed((400, 9000, 1900))
    assert (verdict(old, new), verdict(new, old)) == ("slower", "faster")
    assert verdict(old, timed((400, 9000, 1900), preempted=(0.2, 0, 0))) == "inconclusive"


def test_many_samples_from_one_process_are_not_evidence():
    assert verdict(timed((100,)), timed((130,))) == "inconclusive"


def test_the_threshold_can_be_set_for_one_operation():
    assert verdict(timed(), timed(factor=1.15), slowdown_by_op={"mm": 0.3}) == "same"
    assert verdict(timed(), timed(factor=1.15), slowdown_by_op={"inv": 0.3}) == "slower"


def test_a_busy_machine_is_not_a_regression_and_does_not_hide_one():
    quiet, busy = timed(pace_us=(60,) * 4), timed(factor=1.7, pace_us=(102,) * 4)
    mixed = timed((150, 255, 151, 250), pace_us=(60, 102, 60, 100))

    assert verdict(quiet, busy) != "slower"
    assert verdict(quiet, mixed) == "slower"


def test_a_machine_that_became_quiet_does_not_make_an_unchanged_time_slower():
    assert verdict(timed(pace_us=(102,) * 4), timed(pace_us=(60,) * 4)) != "slower"


def test_a_time_corrected_for_the_pace_comes_with_the_measured_ones():
    old, new = timed((100,) * 4, pace_us=(60,) * 4), timed((170,) * 4, pace_us=(102,) * 4)
    (change,) = compare(run(old), run(new), Thresholds()).speed
    assert change.new_us == pytest.approx(100)
    assert "the medians were 100 and 170 µs" in change.detail


def test_a_slope_from_nearly_equal_paces_is_not_trusted_far_from_them():
    def synchronising(times, paces):
        samples = tuple((time,) * 5 for time in times)
        return timed(device_us=samples, device_pace_us=paces)

    # By chance the time falls with the pace within each run. Between them, the pace doubles.
    quiet = synchronising((79, 76, 78, 75), (54, 60, 55, 62))
    busy = synchronising((90, 87, 91, 88), (108, 120, 110, 124))

    assert verdict(quiet, busy) != "slower"


def test_waiting_for_a_core_is_not_a_regression():
    assert verdict(timed(), timed(factor=2, preempted=(0.5,) * 4)) == "same"


def test_device_time_is_preferred():
    old, new = (timed(device_us=tuple((k * time,) for time in STEADY)) for k in (0.1, 0.12))

    (change,) = compare(run(old), run(new)).speed

    assert (change.clock, change.verdict) == ("device", "slower")
    assert change.ratio == pytest.approx(change.new_us / change.old_us) == pytest.approx(1.2)


def test_a_slower_launch_is_a_regression_though_the_kernel_is_as_fast():
    device = tuple((time / 10,) for time in STEADY)

    (change,) = compare(run(timed(device_us=device)), run(timed(factor=2, device_us=device))).speed

    assert (change.clock, change.verdict) == ("call", "slower")


def test_a_busy_host_does_not_make_a_call_that_synchronises_slower_on_the_device():
    def of(kernel, pace):
        return timed(device_us=((kernel + pace / 6,),) * 4, device_pace_us=(pace,) * 4)

    assert verdict(of(26, 60), of(26, 105)) != "slower"
    assert verdict(of(26, 60), of(32, 60)) == "inconclusive"
    assert verdict(of(80, 60), of(94, 60)) == "slower"


@pytest.mark.parametrize("make", [unit, lambda status, **fields: timed(status=status, **fields)])
@pytest.mark.parametrize(
    ("before", "after", "status"),
    [
        ("pass", "pass", 0),
        ("pass", "fail", 1),
        ("pass", "crash", 1),
        ("pass", "unsupported", 1),
        ("pass", None, 1),
        ("pass", "incomplete", 3),
        ("pass", "known", 0),
        ("fail", "fail", 0),
        ("fail", "crash", 0),
        ("known", "fail", 0),
        ("fail", "pass", 0),
        ("fail", "unsupported", 1),
        ("fail", None, 1),
        ("unsupported", "unsupported", 0),
        ("unsupported", None, 0),
        ("unsupported", "fail", 1),
        ("incomplete", "pass", 3),
        (None, "pass", 0),
        (None, "fail", 1),
    ],
)
def test_only_what_got_worse_fails(make, before, after, status):
    old, new = (
        run(make("pass", op="inv"), *([make(one)] if one else [])) for one in (before, after)
    )

    assert compare(old, new).exit_status == status


def test_a_new_warning_is_a_regression_only_when_strict():
    clean, warned = run(unit()), run(unit("warning"))

    assert compare(clean, warned).exit_status == 0
    assert compare(clean, warned, strict=True).exit_status == 1
    assert compare(warned, warned, strict=True).exit_status == 0


def test_declining_more_of_the_same_cases_is_a_regression():
    assert compare(run(unit()), run(unit(cases=7, declined=3))).exit_status == 1


def test_a_detail_is_one_tidy_line():
    crash = Finding("crash", "crash", "It died.\nIts last output:\nStack", "mm")
    news = unit("unsupported"), unit("crash", findings=(crash,))

    details = [compare(run(unit()), run(new)).numerics[0].detail for new in news]

    assert details == ["judged before, and declined now", "mm: It died."]


def test_a_record_that_vanished_is_a_regression():
    assert compare(run(unit(), timed()), run(unit())).exit_status == 1
    assert compare(run(unit()), run(unit(), timed())).exit_status == 0


def test_runs_that_checked_nothing_do_not_pass():
    assert compare(run(unit("unsupported")), run(unit("unsupported"))).exit_status == 3


def test_lone_backends_are_paired_and_the_baseline_is_left_out():
    def of(name, version, factor):
        results = unit(backend=name), timed(factor=factor, backend=name)
        baseline = timed(factor=factor, backend="reference")
        return run(*results, baseline, backends={name: {"version": version}})

    comparison = compare(of("a", "1", 1), of("b", "2", 2))

    assert [(one.backend, one.verdict) for one in comparison.speed] == [("b", "slower")]
    assert comparison.differences == (Difference("b", "version", "1", "2"),)


def test_several_backends_are_matched_by_name():
    old, new = (run(timed(), timed(backend=other)) for other in "ab")

    verdicts = {change.backend: change.verdict for change in compare(old, new).speed}

    assert verdicts == {"mine": "same", "a": "missing", "b": "new"}


def test_other_hardware_comes_first():
    old = run(unit(), hardware={"gpu": "A"}, software={"numpy": "2"})
    new = run(unit(), hardware={"gpu": "B"}, software={"numpy": "2"}, settings={"CUPY_TF32": "1"})

    comparison = compare(old, new)

    assert comparison.different_hardware
    assert comparison.differences == (
        Difference("hardware", "gpu", "A", "B"),
        Difference("settings", "CUPY_TF32", None, "1"),
    )


def test_the_roofline_share_is_that_of_the_nearer_limit():
    result = timed((100,), flops=2e6, bytes=1e6)

    rate = rates(result, {"cpu": Roofline(bandwidth_gbs=20, gflops={"float32": 100})})

    assert (rate.gflops, rate.gbs, rate.share) == pytest.approx((20, 10, 0.5))
    assert rates(result, {"cpu": Roofline(2, {"float32": 100})}).share is None


def test_a_run_that_never_reached_its_benchmarks_is_incomplete_and_no_regression():
    cut_short = Run("new", VerifyRecord(FORMAT, Environment(), [unit()], with_bench=True))

    assert compare(run(unit(), timed()), cut_short).exit_status == 3
    assert compare(cut_short, run(unit(), timed())).exit_status == 3


def test_the_cost_of_fresh_operands_is_no_regression_and_hides_no_other():
    def against_fixed(times, factor):
        return verdict(timed(times), timed(times, factor, fresh=True))

    assert against_fixed(STEADY, 1.15) == "inconclusive"
    assert against_fixed(STEADY, 1.3) == "slower"
    assert against_fixed([100 * time for time in STEADY], 1.15) == "slower"
    assert verdict(timed(fresh=True), timed(factor=1.15, fresh=True)) == "slower"


@pytest.mark.parametrize(
    ("on_gpu", "factor", "expected"),
    [(True, 1.7, "inconclusive"), (True, 2.2, "slower"), (False, 1.7, "slower")],
)
def test_fresh_operands_cost_a_short_call_more_on_a_gpu(on_gpu, factor, expected):
    short = [time / 10 for time in STEADY]
    old, new = timed(short, on_gpu=on_gpu), timed(short, factor, on_gpu=on_gpu, fresh=True)
    assert verdict(old, new) == expected
