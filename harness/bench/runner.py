"""A benchmark run, from a request to bench.json."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from harness.backends.devices import visible_gpus
from harness.backends.environment import usable_cores
from harness.backends.names import BackendSpec
from harness.bench import chores, machine, roofline, station
from harness.bench.crew import Crew
from harness.bench.known import excused
from harness.bench.request import Contender, Request
from harness.bench.schedule import Schedule
from harness.bench.trial import Entry, Trial
from harness.records import shards
from harness.records.folder import read_record
from harness.records.ledger import Ledger, open_ledger
from harness.records.model import FORMAT, BenchRecord, BenchResult, Known, VerifyRecord
from harness.records.wording import in_bytes
from harness.verify import plan
from harness.verify.capacity import available_memory
from harness.verify.known import in_force
from harness.verify.timeouts import DEFAULT_SECONDS, check_timeout, import_timeout
from harness.verify.worker import WorkerLost

_CPU_ONLY = ("reference", "lapack", "numpy", "torch:cpu")
_SPARE_CORES = 2  # for the station that is at work, and for the parent


@dataclass
class Session:
    """Backends that are loaded and ready to be timed. Get one from `open_session`."""

    request: Request
    crew: Crew
    timeout: float
    trials: list[Trial]
    inspected: list[plan.Inspected]
    known: tuple[Known, ...]  # those of the request that apply to these backends

    def run(
        self,
        folder: Path,
        shard: tuple[int, int] = (1, 1),
        resume: bool = False,
        progress: Callable[[int], AbstractContextManager[Callable[[], None]]] | None = None,
    ) -> BenchRecord:
        """Time the trials into `folder`. `progress` is told how many results are to come."""
        with open_ledger(folder, self._planned(shard), resume=resume) as ledger:
            left = {one.key() for one in ledger.record.results if one.status == "incomplete"}
            known = self.known_in(folder)
            with progress(len(left)) if progress else nullcontext(lambda: None) as advance:

                def save(result: BenchResult) -> None:
                    ledger.save(excused(result, known))
                    advance()

                self._time([trial.only(left) for trial in self.trials], ledger, save)
            return ledger.record

    def known_in(self, folder: Path) -> tuple[Known, ...]:
        """The request's known findings, and those that the folder's verification was given."""
        verified = read_record(folder, VerifyRecord)
        return self.known + (verified.known if verified else ())

    def _planned(self, shard: tuple[int, int]) -> BenchRecord:
        results = [entry.planned for trial in self.trials for entry in trial.entries]
        whole = BenchRecord(FORMAT, plan.environment(self.inspected), results)
        settings = (
            asdict(self.request.grid.effort),
            self.request.seed,
            self.known,
            plan.identity(self.inspected),
        )
        return shards.split(whole, shard, settings)

    def _time(
        self, trials: list[Trial], ledger: Ledger[BenchRecord], save: Callable[[BenchResult], None]
    ) -> None:
        with machine.scratch_folder() as scratch:
            memory, disk = available_memory(), shutil.disk_usage(scratch).free
            for trial in trials:
                _refuse_if_too_large(trial, memory, disk)
                if trial.timed:
                    for entry in trial.entries:
                        save(entry.result())
            trials = [trial for trial in trials if not trial.timed]
            effort, room = self.request.grid.effort, min(memory, disk) // 2
            schedule = Schedule(
                self.crew, effort, self.request.seed, self.timeout, scratch, room, save
            )
            schedule.begin(trials)
            entries = [entry for trial in trials for entry in trial.entries]
            for on_gpu in {entry.planned.on_gpu for entry in entries}:
                self._measure_roofline(
                    ledger, [one for one in entries if one.planned.on_gpu == on_gpu]
                )
            schedule.finish()

    def _measure_roofline(self, ledger: Ledger[BenchRecord], entries: Sequence[Entry]) -> None:
        """Of the device that all of `entries` run on. The times stand without it, if it fails."""
        # CuPy multiplies fewer types than the others do.
        entry = min(entries, key=lambda entry: entry.support.arrays == "cupy")
        device = "gpu" if entry.planned.on_gpu else "cpu"
        if device in ledger.record.rooflines:
            return
        dtypes = list(dict.fromkeys(result.dtype for result in ledger.record.results))
        worker, allowed = self.crew.station(entry.spec.name, 0), import_timeout(self.timeout)
        with suppress(WorkerLost, MemoryError, RuntimeError):
            if entry.planned.on_gpu:
                found = worker.call(
                    roofline.measure_gpu, entry.support.arrays, dtypes, timeout=allowed
                )
            else:
                with self.crew.alone(worker):
                    found = worker.call(roofline.measure_cpu, dtypes, timeout=allowed)
            ledger.update(rooflines={**ledger.record.rooflines, device: found})


@contextmanager
def open_session(
    request: Request,
    notify: Callable[[str], None],
    *,
    jobs: int | None = None,
    timeout: float | None = None,
) -> Iterator[Session]:
    """Take the GPU if one may be used, and load the backends. Nothing is written yet."""
    check_timeout(timeout)
    cores = usable_cores()
    jobs = jobs or (cores - _SPARE_CORES if cores > 2 * _SPARE_CORES else cores)
    with ExitStack() as stack:
        if visible_gpus() and any(spec.target not in _CPU_ONLY for spec in request.backends):
            stack.enter_context(machine.exclusive(visible_gpus()[0], notify))
        crew = stack.enter_context(Crew(jobs, available_memory() * 2 // 3))

        # The cores that loading leaves idle can start the assistants up meanwhile.
        for _ in range(min(jobs, cores - len(request.stations))):
            crew.delegate(chores.get_ready, memory=0)

        def load(place: tuple[BackendSpec, int]) -> tuple[plan.Inspected, Contender]:
            spec, round_ = place
            worker = crew.station(spec.name, round_)
            inspected = plan.inspect(spec, worker, timeout)
            on_gpu = worker.call(station.runs_on_gpu, spec.target, timeout=import_timeout(timeout))
            supports = {(one.op, one.dtype): one for one in inspected.supports}
            return inspected, Contender(spec, supports, on_gpu)

        loaded = {one[0].spec: one for one in crew.together(load, request.stations)}.values()
        trials = request.trials([contender for _, contender in loaded])
        inspected = [inspected for inspected, _ in loaded]
        known = in_force(request.known, {one.spec.name: one.facts for one in inspected})
        yield Session(request, crew, timeout or DEFAULT_SECONDS, trials, inspected, known)


def _refuse_if_too_large(trial: Trial, memory: int, disk: int) -> None:
    for resource, needed, free in (
        ("memory", trial.workload.memory, memory),
        ("temporary disk space (TMPDIR)", trial.workload.scratch, disk),
    ):
        if needed > free:
            note = (
                f"too large: timing and checking it needs about {in_bytes(needed)} "
                f"of {resource}, and {in_bytes(free)} are free"
            )
            for entry in trial.entries:
                entry.outcome = entry.outcome or ("incomplete", note)
