"""Every format tells the same truth about whether a run passed."""

import re
from xml.etree import ElementTree

import pytest
from junitparser import JUnitXml

from harness.records.causes import finding_groups
from harness.records.comparison import Comparison, NumericChange, SpeedChange
from harness.records.model import Environment, Finding, Known, RunPlan
from harness.records.status import assess
from harness.report.changes import Changes, comparison_markdown
from harness.report.grids import grids


def says(files):
    """The verdict of the page and of the summary, and whether JUnit is green."""
    page = files["report.html"].split("<title>")[1].split(":")[0]
    summary = files["report.md"].removeprefix("# ").split(":")[0]
    junit = JUnitXml.fromstring(files["junit.xml"].encode())
    assert page == summary
    return page, junit.failures + junit.errors == 0


@pytest.mark.parametrize(
    ("status", "strict", "expected"),
    [
        ("pass", False, ("Passed", True)),
        ("known", True, ("Passed", True)),
        ("unsupported", True, ("Passed", True)),
        ("warning", False, ("Passed", True)),
        ("warning", True, ("Failed", False)),
        ("fail", False, ("Failed", False)),
        ("crash", False, ("Failed", False)),
        ("incomplete", False, ("Incomplete", False)),
    ],
)
def test_one_unit_decides(make, report, status, strict, expected):
    units = [make.unit(), make.unit(status, property="other")]
    assert says(report(make.run(units, strict=strict))) == expected


@pytest.mark.parametrize(
    ("status", "word"), [("pass", "Passed"), ("fail", "Failed"), ("incomplete", "Incomplete")]
)
@pytest.mark.parametrize("verified", [True, False])
def test_one_benchmark_decides(make, report, status, word, verified):
    run = make.run([make.unit()] if verified else None, [make.timing(status=status)])
    assert says(report(run)) == (word, word == "Passed")


def test_junit_uses_only_what_the_schema_of_jenkins_allows(make, report):
    allowed = {
        "testsuites": {"name", "time", "tests", "failures", "errors"},
        "testsuite": {"name", "time", "tests", "failures", "errors", "skipped"},
        "testcase": {"name", "time", "classname"},
        "system-out": set(),
    } | {tag: {"type", "message"} for tag in ("failure", "error", "skipped")}
    statuses = ["pass", "known", "unsupported", "warning", "fail", "crash", "incomplete"]
    run = make.run([make.unit(status, property=status) for status in statuses], [make.timing()])
    elements = list(ElementTree.fromstring(report(run)["junit.xml"]).iter())
    assert {element.tag for element in elements} == allowed.keys()
    assert all(element.attrib.keys() <= allowed[element.tag] for element in elements)


def test_a_run_that_checked_nothing_has_not_passed(make, report):
    declined = make.unit("unsupported", cases=0, declined=5)
    for run in [make.run([]), make.run(None, []), make.run([], []), make.run([declined])]:
        assert says(report(run)) == ("Incomplete", False)


def test_a_shard_does_not_pass_for_the_whole_run(make, report):
    files = report(make.run([make.unit()], plan=RunPlan("digest", 4, (2, 4), (1,))))
    assert says(files)[0] == "Incomplete"
    assert "shard 2 of 4" in files["report.md"]


def test_a_known_finding_that_no_longer_fails_is_reported(make, report):
    files = report(make.run([make.unit()], known=(Known("mine", "mm", "wrong-value", "why"),)))
    assert "no longer fails" in files["report.html"]
    assert "No longer fails" in files["report.md"]


def test_a_cell_shows_its_worst_property(make):
    statuses = ["unsupported", "pass", "known", "warning", "incomplete", "fail", "crash"]
    for count, worst in enumerate(statuses, 1):
        (grid,) = grids(make.unit(status, property=status) for status in statuses[:count])
        assert grid.rows["mm"]["float32"].status == worst


def test_findings_with_one_cause_are_one_group_and_the_worst_comes_first(make):
    wrong, warned = (Finding(status, "kind", "message", "case") for status in ("fail", "warning"))
    units = [
        make.unit("warning", property="range", findings=(warned,)),
        make.unit("fail", findings=(wrong,)),
        make.unit("fail", dtype="float64", findings=(wrong,)),
    ]
    assert [(fault.finding, fault.dtypes, fault.count) for fault in finding_groups(units)] == [
        (wrong, ["float32", "float64"], 2),
        (warned, ["float32"], 1),
    ]


def test_the_latest_run_is_the_subject_in_whatever_order_they_are_named(make, report):
    old = make.run([make.unit()], name="old", place=Environment("2026-01-01T10:00:00+02:00"))
    new = make.run([make.unit("fail")], place=Environment("2026-01-01T09:00:00Z"))
    files = report(new, old)
    assert says(files) == ("Failed", False)
    assert "1 regression: old → new" in files["report.md"]
    assert 'id="trends"' in files["report.html"]


def test_a_run_does_not_pass_without_timing_each_operation_of_the_user(make):
    def gaps(*timings):
        return assess(make.run([make.unit()], list(timings), user_backends=("mine",))).gaps

    declined = make.timing(status="unsupported", call_us=(), note="only 3 x 3")
    assert gaps(make.timing(case="4x3"), declined) == ()
    assert "no case of it was timed (only 3 x 3)" in gaps(declined, make.timing("reference"))[0]
    assert gaps(make.timing("numpy")) == ("No case of mine was timed.",)
    assert gaps() == ("No case was timed.",)


def test_a_regression_heads_the_report_of_a_run_that_passed(make, report):
    old, new = (make.run(None, [make.timing(us=us)], name=f"at{us}") for us in (100, 300))
    files = report(old, new)

    assert files["report.md"].startswith("# Regressed: mine\n\n**1 regression since at100.")
    assert "<title>Regressed" in files["report.html"]
    assert "mine mm float32 batch=4,n=8 takes 3× as long." in files["report.html"]
    assert report(old, old)["report.md"].startswith("# Passed")


def test_a_loss_of_accuracy_is_shown_with_the_shapes_of_its_operands():
    loss = NumericChange("mine", "solve", "float32", "128x128 128", "less accurate", True)
    changes = Changes(Comparison("old", "new", numerics=(loss,)))
    assert (
        changes.regressions_in_words[1] == "mine solve float32 (128, 128), (128,): less accurate."
    )
    assert "| (128, 128), (128,) |" in comparison_markdown(changes.comparison)


def test_the_summary_names_what_fails(make, report):
    files = report(make.run([make.unit("fail")], [make.timing("jax", status="crash")]))
    assert "- **Failing:** mine mm, jax mm\n" in files["report.md"]


def test_a_title_does_not_blame_the_backends_that_passed(make, report):
    files = report(make.run([make.unit()], [make.timing(), make.timing("jax", status="fail")]))
    assert files["report.md"].startswith("# Failed: jax\n")
    assert "<title>Failed: jax</title>" in files["report.html"]
    assert '<h1>mine <span class="aside">timed beside jax</span></h1>' in files["report.html"]


def test_a_title_does_not_pass_a_peer_that_was_only_timed(make, report):
    files = report(make.run([make.unit()], [make.timing(), make.timing("jax")]))
    assert files["report.md"].startswith("# Passed: mine\n")
    assert "<title>Passed: mine</title>" in files["report.html"]


def test_a_known_failure_of_a_benchmark_is_shown_with_its_reason(make, report):
    known = make.timing("jax", status="known", note="mm is wrong; accepted: it uses TF32")
    files = report(make.run([make.unit()], [make.timing(), known]))
    assert "- **known** in the benchmark of jax mm" in files["report.md"]
    assert "accepted: it uses TF32" in files["report.html"].split('id="verdicts"')[0]


def test_noisy_timings_do_not_bury_a_regression():
    noisy = [SpeedChange("mine", "mm", "float32", f"1x{n}", "inconclusive") for n in range(99)]
    slower = [
        SpeedChange("mine", "mm", "float32", f"4x{n}", "slower", True, ratio=n) for n in (2, 5)
    ]
    faster = SpeedChange("mine", "mm", "float32", "1x256", "faster", ratio=0.5)
    text = comparison_markdown(Comparison("old", "new", speed=(*slower, *noisy, faster)))
    assert re.findall(r"\S*n=\d+", text)[:4] == ["batch=4,n=5", "batch=4,n=2", "n=256", "n=0"]
    assert text.endswith("And 89 more.\n")


def test_a_pass_does_not_extend_to_backends_that_were_only_timed(make, report):
    files = report(make.run([make.unit()], [make.timing(name) for name in ("mine", "jax")]))
    assert "Only timed, not verified: jax." in files["report.html"]
    assert "**Only timed:** jax\n" in files["report.md"]
