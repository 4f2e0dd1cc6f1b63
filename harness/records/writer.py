"""Writing a run's record as its results arrive, so that an interrupted run can be resumed."""

import contextlib
import fcntl
import os
import shutil
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Generic

from msgspec.structs import replace

from harness.records.files import RecordError, encode, storable, write_atomically
from harness.records.folder import (
    Record,
    journal_path,
    read_record,
    record_path,
    remove_report,
    write_record,
)
from harness.records.model import BenchRecord, BenchResult, VerifyRecord, VerifyResult

# Other programs read only the record, not the journal, so it is rewritten this often.
_REFRESH_SECONDS = 1.0


class RecordWriter(Generic[Record]):
    """Writes one record, in which every planned result is `incomplete` until it is saved.

    Any thread may save. Get one from `open_writer`.
    """

    def __init__(self, folder: Path, record: Record) -> None:
        self.folder = folder
        self._record: Record = record
        self._results: list[Any] = list(record.results)
        self._positions = {result.key(): index for index, result in enumerate(self._results)}
        self._journal = journal_path(folder, type(record))
        self._lock = threading.Lock()
        self._written = 0.0

    @property
    def record(self) -> Record:
        return replace(self._record, results=list(self._results))

    def save(self, result: VerifyResult | BenchResult) -> None:
        """Replace the planned result of this unit, and write it to the journal at once."""
        with self._lock:
            position = self._positions[result.key()]
            write_atomically(self._journal / f"{position}.json", encode(result))
            self._results[position] = result
            if time.monotonic() - self._written > _REFRESH_SECONDS:
                self._write()

    def update(self, **fields: object) -> None:
        """Set fields of the record other than its results."""
        with self._lock:
            self._record = replace(self._record, **fields)
            self._write()

    def consolidate(self) -> None:
        """Write the record with all results so far, and remove the journal."""
        with self._lock:
            self._write()
            shutil.rmtree(self._journal, ignore_errors=True)

    def _write(self) -> None:
        write_record(self.folder, self.record)
        self._written = time.monotonic()


@contextlib.contextmanager
def open_writer(
    folder: Path, planned: Record, *, resume: bool = False
) -> Iterator[RecordWriter[Record]]:
    """Start writing `planned` (from `shards.split`) to `folder`, or resume the record there."""
    with _locked(folder):
        if not resume:
            refuse_overwrite(folder, type(planned))
        earlier = read_record(folder, type(planned))
        if earlier is None:
            shutil.rmtree(journal_path(folder, type(planned)), ignore_errors=True)
        record = planned if earlier is None else _resumed(folder, planned, earlier)
        if record != earlier or any(one.status == "incomplete" for one in record.results):
            remove_report(folder)
        writer = RecordWriter(folder, record)
        writer.consolidate()
        try:
            yield writer
        finally:
            writer.consolidate()


def refuse_overwrite(
    folder: Path,
    *kinds: type[VerifyRecord | BenchRecord],
    advice: str = "name another folder with --out, or add --resume to finish that run",
) -> None:
    """Raise if `folder` already holds a record of one of these kinds."""
    for kind in kinds:
        if (path := record_path(folder, kind)).exists():
            raise RecordError(f"{path} already exists: {advice}.")


def _resumed(folder: Path, planned: Record, earlier: Record) -> Record:
    if earlier.plan != planned.plan:
        raise RecordError(
            f"Cannot resume {folder}: it began with other backends, code, versions or options."
        )
    before, now = earlier.environment, storable(planned.environment)
    old, new = before.software | before.settings, now.software | now.settings
    if changes := [
        f"{name} was {old.get(name, 'unset')} and is {new.get(name, 'unset')}"
        for name in old | new
        if old.get(name) != new.get(name)
    ]:
        raise RecordError(
            f"Cannot resume {folder}: the libraries or their settings have changed "
            f"({'; '.join(changes)})."
        )
    if isinstance(planned, VerifyRecord) and planned.with_bench:
        return replace(earlier, with_bench=True)
    return earlier


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Lock out other runs. The folder itself is locked, so a kill leaves no lock file behind."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY)
    except (FileExistsError, NotADirectoryError, PermissionError, FileNotFoundError) as error:
        reason = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        raise RecordError(f"Cannot use {folder} as a run folder: {reason}.") from None
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise RecordError(f"Another run is writing to {folder}.") from None
        except OSError:
            pass  # some network file systems cannot lock a folder
        yield
    finally:
        os.close(descriptor)
