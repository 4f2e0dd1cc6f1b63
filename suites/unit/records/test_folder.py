import contextlib
import errno
import json
import os

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from harness.records.files import RecordError, write_atomically
from harness.records.folder import Run, new_folder, read_run, write_record
from harness.records.model import (
    BenchRecord,
    BenchResult,
    Environment,
    Roofline,
    VerifyRecord,
    VerifyResult,
)
from harness.records.shards import MissingShard, join, merge_runs, split
from harness.records.status import Exit, assess
from harness.records.wording import in_bytes
from harness.records.writer import open_writer
from harness.report import write_report


def result(op="mm", status="incomplete", cases=0, backend="mine", **fields):
    return VerifyResult(backend, op, "float32", "reference", cases, status, **fields)


def record(*results, **fields):
    return VerifyRecord(1, Environment(), list(results), **fields)


def planned(count=3, shard=(1, 1), seed=0):
    return split(record(*(result(f"op{index}") for index in range(count))), shard, seed)


def statuses(folder):
    return [one.status for one in read_run(folder).verify.results]


def test_results_are_readable_while_the_run_goes_on(tmp_path):
    with open_writer(tmp_path, planned()) as writer:
        assert statuses(tmp_path) == ["incomplete"] * 3
        writer.save(result("op1", "pass", 5))
        assert statuses(tmp_path) == ["incomplete", "pass", "incomplete"]
        assert assess(read_run(tmp_path)).exit == Exit.UNFINISHED
    assert [path.name for path in tmp_path.iterdir()] == ["verify.json"]
    assert statuses(tmp_path) == ["incomplete", "pass", "incomplete"]


def test_an_earlier_run_is_resumed_or_left_alone(tmp_path):
    with open_writer(tmp_path, planned()) as writer:
        writer.save(result("op0", "fail", 5))
        with pytest.raises(RecordError, match="Another run"):
            open_writer(tmp_path, planned(), resume=True).__enter__()
    upgraded = replace(planned(), environment=Environment(software={"numpy": "9"}))
    for other, resume, words in [
        (planned(), False, "already exists"),
        (planned(seed=1), True, "other backends, code, versions or options"),
        (upgraded, True, "libraries .*numpy was unset and is 9"),
    ]:
        with pytest.raises(RecordError, match=words):
            open_writer(tmp_path, other, resume=resume).__enter__()
    with open_writer(tmp_path, planned(), resume=True) as writer:
        assert writer.record.results[0].status == "fail"


def test_a_report_goes_once_it_is_out_of_date_and_another_programs_stays(tmp_path):
    def resume_and_list():
        with open_writer(tmp_path, planned(1), resume=True) as writer:
            writer.save(result("op0", "pass", 5))
        return {path.name for path in tmp_path.iterdir()}

    write_record(tmp_path, planned(1))
    write_report([read_run(tmp_path)], tmp_path)
    assert resume_and_list() == {"verify.json"}
    write_report([read_run(tmp_path)], tmp_path)
    assert "report.html" in resume_and_list()
    write_record(tmp_path, planned(1))
    (tmp_path / "report.html").write_text("mine")
    assert {"report.html", "junit.xml"} <= resume_and_list()


def test_small_amounts_of_space_are_not_shown_as_zero():
    assert list(map(in_bytes, (36_864, 3 << 20, 1 << 41))) == ["36.0 KiB", "3.0 MiB", "2,048.0 GiB"]


def test_benchmarks_share_a_folder_with_verification(tmp_path):
    timed = BenchRecord(1, Environment(), [BenchResult("a", "mm", "float32", "8", 1, 8, "pass")])
    for each in planned(), timed:
        with open_writer(tmp_path, each):
            pass
    run = read_run(tmp_path)
    assert (run.verify, run.bench) == (planned(), timed)


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    write_atomically(tmp_path / "file", b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*file"):
        write_atomically(tmp_path / "file", b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_new_folders_never_coincide(tmp_path):
    assert len({new_folder(tmp_path) for _ in range(4)}) == 4


@given(units=st.integers(0, 30), count=st.integers(1, 8), order=st.randoms())
def test_shards_join_into_the_whole_in_any_order(units, count, order):
    shards = [(f"s{i}", planned(units, (i, count))) for i in range(1, count + 1)]
    sizes = [len(shard.results) for _, shard in shards]
    order.shuffle(shards)
    assert join(shards) == planned(units)
    assert max(sizes) - min(sizes) <= 1


@pytest.mark.parametrize(
    ("second", "error", "words"),
    [
        (planned(shard=(3, 3)), MissingShard, "Shard 2/3 is missing"),
        (planned(shard=(1, 3)), RecordError, "both shard 1/3"),
        (planned(shard=(2, 2)), RecordError, "not shards of one run"),
        (planned(shard=(2, 3), seed=1), RecordError, "not shards of one run"),
        (record(), RecordError, "not a shard"),
    ],
)
def test_a_bad_merge_writes_nothing(tmp_path, second, error, words):
    write_record(tmp_path / "a", planned(shard=(1, 3)))
    write_record(tmp_path / "b", second)
    with pytest.raises(error, match=words):
        merge_runs([tmp_path / "a", tmp_path / "b"], tmp_path / "whole")
    assert not (tmp_path / "whole").exists()


def test_a_second_merge_is_not_told_to_resume(tmp_path):
    write_record(tmp_path, planned())
    with pytest.raises(RecordError, match=r"another folder with --out\.$"):
        merge_runs([tmp_path], tmp_path)


def test_a_shard_that_never_reached_its_benchmarks_is_named(tmp_path):
    for index in (1, 2):
        write_record(tmp_path / str(index), replace(planned(shard=(index, 2)), with_bench=True))
    write_record(tmp_path / "1", split(BenchRecord(1, Environment(), []), (1, 2), None))
    with pytest.raises(MissingShard, match="2 did not start"):
        merge_runs([tmp_path / "1", tmp_path / "2"], tmp_path / "whole")


def test_merged_benchmarks_keep_backends_together_and_every_machine():
    cases = [BenchResult(name, "mm", "float32", n, 1, 1, "pass") for n in "12" for name in "ab"]
    parts = []
    for index, device in (1, "cpu"), (2, "gpu"):
        machine = Environment(hardware={"cpu": f"model {index}"})
        whole = BenchRecord(1, machine, cases, {device: Roofline(1, {})})
        parts.append((device, split(whole, (index, 2), None)))
        assert [one.backend for one in parts[-1][1].results] == ["a", "b"]
    joined = join(parts)
    assert (joined.results, set(joined.rooflines)) == (cases, {"cpu", "gpu"})
    assert joined.environment.hardware == {"cpu": "model 1 | model 2"}


PASSED = result("dot", "pass", 9)


@pytest.mark.parametrize(
    ("verified", "status"),
    [
        (record(PASSED), 0),
        (record(), 3),
        (record(PASSED, with_bench=True), 3),
        (record(result(status="unsupported")), 3),
        (record(PASSED, result(status="unsupported")), 0),
        (record(PASSED, result(status="unsupported"), user_backends=("mine",)), 3),
        (record(PASSED, result("mm", "pass", 4, advisory=True), user_backends=("mine",)), 3),
        (record(PASSED, result()), 3),
        (record(result("dot", "fail", 1), result()), 1),
        (record(PASSED, result("mm", "crash", 1)), 1),
        (record(PASSED, result("mm", "known", 1)), 0),
        (record(PASSED, result("mm", "warning", 1)), 0),
        (record(PASSED, result("mm", "warning", 1), strict=True), 1),
    ],
)
def test_exit_status(verified, status):
    assert assess(Run("run", verified)).exit == status


WHOLE = msgspec.json.encode(planned())


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "truncated"),
        (b"\xff\xfe{", "not strict JSON"),
        (b'{"format": 1, "x": NaN}', "not strict JSON"),
        (b"[" * 100_000, "not"),
        (b'{"name": "other"}', "not a record"),
        (b'{"format": true}', "not a record"),
        (b'{"format": 2, "results": 0}', "format 2, newer"),
        (WHOLE.replace(b"incomplete", b"fine"), "not a record"),
        (WHOLE.replace(b"op1", b"op0"), "two results"),
        (msgspec.json.encode(replace(planned(), results=[])), "0 results of 3"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_record_is_refused_with_its_cause(tmp_path, content, words):
    (tmp_path / "verify.json").write_bytes(content)
    with pytest.raises(RecordError, match=f"verify.json .*{words}"):
        read_run(tmp_path)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fuzzed")

    def read(content):
        (folder / "verify.json").write_bytes(content)
        return read_run(folder)

    return read


@settings(deadline=None)
@given(length=st.integers(0, len(WHOLE) - 1))
def test_every_truncation_is_refused(read, length):
    with pytest.raises(RecordError):
        read(WHOLE[:length])


@settings(deadline=None)
@given(at=st.integers(0, len(WHOLE)), cut=st.integers(0, 9), junk=st.binary(max_size=4))
def test_damaged_bytes_never_read_as_a_pass(read, at, cut, junk):
    with contextlib.suppress(RecordError):
        assert assess(read(WHOLE[:at] + junk + WHOLE[at + cut :])).exit != Exit.OK


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner),
    max_leaves=4,
)


@settings(deadline=None)
@given(data=st.data(), value=JSON)
def test_a_wrong_value_in_any_field_never_reads_as_a_pass(read, data, value):
    tree = json.loads(WHOLE)
    table = data.draw(st.sampled_from([tree, tree["plan"], tree["results"][0]]))
    table[data.draw(st.sampled_from(sorted(table)))] = value
    with contextlib.suppress(RecordError):
        assert assess(read(json.dumps(tree).encode())).exit != Exit.OK
