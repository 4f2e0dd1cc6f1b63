"""Writes the run folder from the tests' reports, in the process that controls the session."""

import contextlib
import shutil
import tempfile
from pathlib import Path
from typing import Any

import msgspec
import pytest

from harness.pytest_plugin.parcel import ATTRIBUTE, Parcel
from harness.records.describe import STALE_TITLE, describe_stale
from harness.records.files import write_atomically
from harness.records.folder import FINDINGS, Run, record_path
from harness.records.ledger import Ledger, open_ledger
from harness.records.model import VerifyRecord
from harness.records.status import assess

FOLDER = "harness_folder"  # the key under which xdist's workers are told of it


class Recorder:
    """Without `out` the folder is temporary, and is kept only if it holds findings."""

    def __init__(self, out: str | None) -> None:
        self._temporary = out is None
        self.folder = Path(out or tempfile.mkdtemp(prefix="harness-")).absolute()
        if (path := record_path(self.folder, VerifyRecord)).exists():
            raise pytest.UsageError(f"{path} already exists: give --harness-out another folder.")
        if self.folder.is_file():
            raise pytest.UsageError(f"--harness-out needs a folder, but {out} is a file.")
        self._ledger: Ledger[VerifyRecord] | None = None
        self._resources = contextlib.ExitStack()

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[FOLDER] = str(self.folder)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not hasattr(report, ATTRIBUTE):
            return
        parcel = msgspec.json.decode(getattr(report, ATTRIBUTE), type=Parcel)
        if self._ledger is None:
            assert parcel.planned, "a worker's first parcel holds the plan"
            self._ledger = self._resources.enter_context(open_ledger(self.folder, parcel.planned))
        for name, content in parcel.files.items():
            write_atomically(self.folder / FINDINGS / Path(name).name, content)
        for result in parcel.results:
            self._ledger.save(result)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self._resources.close()
        # Declined units are skipped, and pytest would call a session of skips a success.
        if self._gaps() and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._ledger is None:
            return
        lines = list(self._gaps())
        if unused := describe_stale(self._ledger.record):
            lines += [f"{STALE_TITLE}:", *unused]
        if self._kept():
            lines.append(f"Records: {self.folder}")
        if lines:
            terminalreporter.section("harness")
            terminalreporter.line("\n".join(lines))

    def pytest_unconfigure(self) -> None:
        if not self._kept():
            shutil.rmtree(self.folder, ignore_errors=True)

    def _kept(self) -> bool:
        return not self._temporary or (self.folder / FINDINGS).exists()

    def _gaps(self) -> tuple[str, ...]:
        return assess(Run(self.folder.name, self._ledger.record)).gaps if self._ledger else ()
