"""format-1/ was written by the first release, and every later one must open it. Never rewrite it.

It is the run of a backend whose float32 `dot` is right and whose `vdot` stops after 16 elements.
"""

import json
from collections import Counter
from pathlib import Path

from harness.records.compare import compare
from harness.records.files import encode
from harness.records.folder import read_run
from harness.records.status import Exit, assess
from harness.verify.saved import load_case

FOLDER = Path(__file__).with_name("format-1")


def test_the_records_open():
    run = read_run(FOLDER)
    statuses = Counter(result.status for result in run.verify.results)
    assert statuses == {"pass": 13, "fail": 9, "warning": 2}
    assert all(result.call_us for result in run.bench.results if result.status == "pass")
    assert assess(run).exit == Exit.FAILED
    assert not compare(run, run).regressions


def holds(now, was):
    if isinstance(was, dict):
        return all(key in now and holds(now[key], value) for key, value in was.items())
    if isinstance(was, list):
        return len(now) == len(was) and all(map(holds, now, was))
    return now == was


def test_reading_loses_no_field():
    run = read_run(FOLDER)
    for name, record in (("verify.json", run.verify), ("bench.json", run.bench)):
        assert holds(json.loads(encode(record)), json.loads((FOLDER / name).read_bytes()))


def test_the_saved_case_opens():
    results = {result.key(): result for result in read_run(FOLDER).verify.results}
    finding = results["forgetful", "vdot", "float32", "values"].findings[0]
    saved = load_case(FOLDER / finding.saved)
    assert [operand.shape for operand in saved.case.operands] == [(17,), (17,)]
