"""Joining the folders of a run's shards into one."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from harness.records.files import read_bytes, write_atomically
from harness.records.folder import FINDINGS, Run, read_run
from harness.records.ledger import open_ledger, refuse_overwrite
from harness.records.shards import MissingShard, join


def merge_runs(folders: Sequence[Path], out: Path) -> Run:
    """Write the whole run to `out`. Nothing is written unless every shard is there."""
    runs = [(str(folder), read_run(folder)) for folder in folders]
    verified = [(name, run.verify) for name, run in runs if run.verify]
    timed = [(name, run.bench) for name, run in runs if run.bench]
    verify = join(verified) if verified else None
    if timed and (late := [name for name, run in runs if run.awaits_bench]):
        raise MissingShard(f"The benchmarks of {late[0]} did not start: nothing was merged.")
    bench = join(timed) if timed else None
    kinds = [type(record) for record in (verify, bench) if record]
    refuse_overwrite(out, *kinds, advice="name another folder with --out")
    if verify:
        # So that a merge which is cut short does not read as whole.
        for folder in folders:
            _copy_findings(folder, out)
        if any(run.bench or run.awaits_bench for _, run in runs):
            verify = replace(verify, with_bench=True)
        with open_ledger(out, verify):
            pass
    if bench:
        with open_ledger(out, bench):
            pass
    return Run(out.name, verify, bench, out)


def _copy_findings(source: Path, out: Path) -> None:
    """The folder is listed, since a path in a record could point anywhere."""
    for path in (source / FINDINGS).glob("[!.]*"):
        if path.is_file() and not path.is_symlink():
            write_atomically(out / FINDINGS / path.name, read_bytes(path))
