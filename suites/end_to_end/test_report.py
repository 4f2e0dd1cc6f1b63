"""`harness report`, as a user runs it."""

import json

import pytest

from suites.processes import harness, python

FILES = {"report.html", "report.md", "verify.csv", "bench.csv", "junit.xml"}


@pytest.fixture
def folder(tmp_path):
    """Holds a run whose record has only the fields that every record must have."""
    unit = {"backend": "mine", "op": "mm", "dtype": "float32", "property": "values", "cases": 3}
    record = {"format": 1, "environment": {}, "results": [unit | {"status": "fail"}]}
    (tmp_path / "run").mkdir()
    (tmp_path / "run" / "verify.json").write_text(json.dumps(record))
    return tmp_path


def test_the_files_go_into_the_run_folder_and_the_verdict_is_said(folder):
    done = harness("report", "run", cwd=folder)
    assert done.returncode == 0
    assert done.stdout.splitlines() == ["run: Failed. 1 unit failed.", "Report: run/report.html"]
    assert {file.name for file in (folder / "run").iterdir()} == FILES | {"verify.json"}


def test_a_baseline_that_ran_last_is_the_subject_only_with_a_word_about_it(folder):
    record = json.loads((folder / "run" / "verify.json").read_text())
    for name, day in [("baseline", 2), ("candidate", 1)]:
        (folder / name).mkdir()
        dated = record | {"environment": {"started": f"2026-01-0{day}T00:00:00+00:00"}}
        (folder / name / "verify.json").write_text(json.dumps(dated))

    kept = harness("report", "baseline", "candidate", "--keep-order", cwd=folder).stdout
    assert kept.startswith("candidate: Failed.")
    assert "baseline → candidate" in (folder / "candidate" / "report.md").read_text("utf-8")

    by_time = harness("report", "baseline", "candidate", cwd=folder).stdout
    assert by_time.startswith("baseline started after candidate")
    assert "Report: baseline/report.html" in by_time


@pytest.mark.parametrize(
    ("arguments", "named"), [(["nowhere", "run"], "nowhere"), (["run", "--out", "taken"], "taken")]
)
def test_a_wrong_path_is_named_and_nothing_is_written(folder, arguments, named):
    (folder / "taken").write_text("mine")
    done = harness("report", *arguments, cwd=folder)
    assert done.returncode == 2
    assert named in done.stdout
    assert not list(folder.rglob("report.*"))
    assert (folder / "taken").read_text() == "mine"


def test_a_comparison_is_rendered_without_the_plotting_libraries(tmp_path):
    code = "import sys, harness.report.changes; print(*sys.modules)"
    loaded = python("-c", code, cwd=tmp_path).stdout.split()
    assert "jinja2" in loaded
    assert not {"pandas", "matplotlib"} & set(loaded)
