"""The order in which benchmark cases are built, timed and judged.

Each case goes through three stages, which overlap between cases:

1. A background worker builds its operands into the scratch folder, as far ahead as space allows.
2. The timing workers sample it, one at a time. Cases are grouped in blocks. Every round passes over
   the whole block from a different starting case, so that a case's rounds are spread in time.
3. Background workers judge the results. The case is then saved, and its scratch files are removed.

The overlap keeps the other cores busy while a GPU library compiles or makes a slow first call.
"""

import shutil
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from itertools import chain, groupby
from pathlib import Path
from time import monotonic
from typing import Any, TypeVar

from harness.bench import background_tasks, timing_worker
from harness.bench.sampler import Effort
from harness.bench.scratch import ArrayFile
from harness.bench.timing import BACKEND_ERRORS, BenchCase, Timing
from harness.bench.worker_pool import WorkerPool
from harness.cases.support import Support
from harness.records.model import BenchResult
from harness.workers.timeouts import Timeouts, import_timeout
from harness.workers.worker import Worker, WorkerHung, WorkerLost

T = TypeVar("T")

_MAX_LOADED = 2**31  # bytes of operands and results in all timing workers together
_ROUNDS_PER_BLOCK, _MIN_CASES_PER_BLOCK = 48, 12
# The built-in backends that compile for each shape, and on how many threads each may do so.
_COMPILING_THREADS = {"jax": 8, "cusolverdx": 1}


@dataclass(frozen=True)
class _Round:
    """One round of one backend on one case, and the process that times it."""

    case: BenchCase
    timing: Timing
    worker: Worker


@dataclass
class Scheduler:
    """Keeps at most `scratch_limit` bytes in `scratch`, unless a single case needs more."""

    pool: WorkerPool
    effort: Effort
    seed: int
    timeout: float
    scratch: Path
    scratch_limit: int
    save: Callable[[BenchResult], None]

    def __post_init__(self) -> None:
        self._unbuilt: deque[BenchCase] = deque()
        self._in_progress: list[BenchCase] = []
        self._timeouts: dict[tuple[str, str], Timeouts] = defaultdict(
            lambda: Timeouts(self.timeout)
        )
        self._max_loaded = min(_MAX_LOADED, self.scratch_limit // 4)

    def begin(self, cases: Sequence[BenchCase]) -> None:
        """Start building operands in the background, and initialise the libraries meanwhile."""
        # Large cases first, since their results take longest to judge.
        self._cases = sorted(cases, key=lambda one: (one.workload.stage, -one.workload.flops))
        for number, case in enumerate(self._cases):
            case.folder = self.scratch / str(number)
        self._unbuilt.extend(self._cases)
        self._build_ahead()
        self.pool.in_parallel(self._initialise, self._by_worker(self._cases).values())

    def finish(self) -> None:
        """Time, judge and save every case."""
        length = max(_MIN_CASES_PER_BLOCK, _ROUNDS_PER_BLOCK // self.effort.rounds)
        stages = groupby(self._cases, lambda case: case.workload.stage)
        for block in chain.from_iterable(
            _groups(stage, _scratch_bytes, self.scratch_limit // 2, length) for _, stage in stages
        ):
            self._build_block(block)
            self.pool.in_parallel(self._compile_ahead, self._by_worker(block).values())
            for position in range(len(block)):
                rounds = self._rounds_at(block, position)
                for group in _groups(rounds, _loaded_bytes, self._max_loaded, len(rounds)):
                    self._run(group)
                self._save_finished()
        while self._in_progress:
            self._await_verdict()

    def _rounds_at(self, block: Sequence[BenchCase], position: int) -> list[_Round]:
        """The rounds to time at one position in a block. The backends rotate who goes first."""
        rounds = []
        for index in range(self.effort.rounds):
            case = block[(position + index * len(block) // self.effort.rounds) % len(block)]
            case.operand_files()  # waits for them; a failure ends the case's timings
            first = (position + index) % len(case.timings)
            rounds += [
                _Round(case, timing, self.pool.timing_worker(timing.spec.name, index))
                for timing in case.timings[first:] + case.timings[:first]
                if index < timing.rounds and timing.needs_round
            ]
        return rounds

    def _run(self, rounds: list[_Round]) -> None:
        """Load all in parallel, time them one by one, and unload all in parallel."""
        self.pool.in_parallel(self._load, rounds)
        self._await_references_on_gpu()
        timed = [round_ for round_ in rounds if self._time(round_)]
        for round_, outputs in zip(timed, self.pool.in_parallel(self._unload, timed), strict=True):
            for draw, results in outputs:
                self._judge(round_, draw, results)

    def _await_references_on_gpu(self) -> None:
        """Suspending a background worker would not stop the kernels that it has launched."""
        for case in self._in_progress:
            if any(_has_reference_on_gpu(one.support) for one in case.timings):
                tasks: list[Future[Any]] = [case.draws, *case.verdicts.values()]
                wait(tasks)

    def _load(self, round_: _Round) -> None:
        with self._recording_errors(round_):
            case = round_.case
            self._call(round_, timing_worker.load_case, case.workload, case.operand_files())

    def _time(self, round_: _Round) -> bool:
        """Take the samples of a loaded round. Returns whether it has results to judge."""
        timing = round_.timing
        if not timing.needs_round:
            return False
        with self._recording_errors(round_):
            # Background tasks go on during a first call on a GPU, which can take seconds.
            on_gpu = timing.planned.on_gpu
            with nullcontext() if on_gpu else self.pool.only_running(round_.worker):
                samples = self._call(round_, timing_worker.first_call, self.effort.cap)
            if samples is None:
                with self.pool.only_running(round_.worker):
                    samples = self._call(round_, timing_worker.sample, self.effort)
            timing.slow = not timing.samples and min(samples.call) > self.effort.cap
            timing.samples.append(samples)
        return not timing.outcome

    def _unload(self, round_: _Round) -> set[tuple[int, tuple[ArrayFile, ...]]]:
        with self._recording_errors(round_):
            return self._call(round_, timing_worker.unload_case, round_.case.folder)
        return set()

    def _judge(self, round_: _Round, draw: int, results: tuple[ArrayFile, ...]) -> None:
        case, support = round_.case, round_.timing.support
        standard = support.precision, support.definition
        if (key := (draw, results, standard)) not in case.verdicts:
            arguments = case.workload, case.operand_files()[draw], results, *standard
            case.verdicts[key] = self.pool.submit(
                background_tasks.judge_results, *arguments, memory=case.workload.memory
            )
        round_.timing.verdicts.add(case.verdicts[key])

    def _call(self, round_: _Round, step: Callable[..., T], *args: object) -> T:
        """Run a function of `timing_worker` in the round's process, with a timeout."""
        recipe = round_.case.workload.recipe
        timeouts = self._timeouts[round_.timing.spec.name, recipe.op]
        allowed = timeouts.allowed(recipe, first=True) + self.effort.cap
        if step is timing_worker.load_case:  # the process may be new
            allowed += import_timeout(self.timeout)
        started = monotonic()
        try:
            value = round_.worker.call(step, round_.timing.spec.target, *args, timeout=allowed)
        except WorkerHung:
            timeouts.hung = True
            raise
        timeouts.saw(recipe, monotonic() - started, first=True)
        return value

    @contextmanager
    def _recording_errors(self, round_: _Round) -> Iterator[None]:
        try:
            yield
        except BACKEND_ERRORS as error:
            round_.timing.record_error(error)

    def _by_worker(self, cases: Sequence[BenchCase]) -> dict[Worker, list[_Round]]:
        rounds = defaultdict(list)
        for case in cases:
            for timing in case.timings:
                for index in range(timing.rounds):
                    worker = self.pool.timing_worker(timing.spec.name, index)
                    rounds[worker].append(_Round(case, timing, worker))
        return rounds

    def _initialise(self, rounds: list[_Round]) -> None:
        workloads = [round_.case.workload for round_ in rounds]
        self._prepare(rounds, timing_worker.initialise_library, workloads)

    def _compile_ahead(self, rounds: list[_Round]) -> None:
        if threads := min(_COMPILING_THREADS.get(rounds[0].timing.spec.target, 0), self.pool.jobs):
            due = (one for one in rounds if one.timing.needs_round)
            small = [one.case for one in due if _loaded_bytes(one) * threads <= self._max_loaded]
            cases = [(case.workload, draw) for case in small for draw in case.operand_files()[:1]]
            self._prepare(rounds, timing_worker.compile_ahead, cases, threads)

    def _prepare(self, rounds: list[_Round], step: Callable[..., None], *args: object) -> None:
        """Run a step that only saves time. A failure is ignored, as it will recur when timed."""
        allowed = import_timeout(self.timeout) + self.timeout * len(rounds)
        with suppress(WorkerLost, MemoryError):
            rounds[0].worker.call(step, rounds[0].timing.spec.target, *args, timeout=allowed)

    def _build_block(self, block: Sequence[BenchCase]) -> None:
        """Start building all of `block`, waiting for earlier cases to free space if need be."""
        while block[-1] in self._unbuilt:
            if self._in_progress and self._in_progress[0] not in block:
                self._await_verdict()
            else:
                self._build_next()

    def _build_ahead(self) -> None:
        free = self.scratch_limit - sum(map(_scratch_bytes, self._in_progress))
        while self._unbuilt and (free := free - _scratch_bytes(self._unbuilt[0])) >= 0:
            self._build_next()

    def _build_next(self) -> None:
        case = self._unbuilt.popleft()
        arguments = case.workload, self.seed, case.draw_count, case.folder
        case.draws = self.pool.submit(
            background_tasks.build_draws, *arguments, memory=case.workload.memory, urgent=True
        )
        self._in_progress.append(case)

    def _await_verdict(self) -> None:
        verdicts = (verdict for case in self._in_progress for verdict in case.verdicts.values())
        wait([one for one in verdicts if not one.done()], return_when=FIRST_COMPLETED)
        self._save_finished()

    def _save_finished(self) -> None:
        """Save the cases that are timed and judged, and build more in the space that they free."""
        for case in self._in_progress:
            case.end_wrong_timings()
        for case in [case for case in self._in_progress if case.timed and case.judged]:
            for timing in case.timings:
                self.save(timing.result())
            shutil.rmtree(case.folder, ignore_errors=True)
            self._in_progress.remove(case)
        self._build_ahead()


def _has_reference_on_gpu(support: Support) -> bool:
    in_torch = support.definition is not None and support.definition.written_in == "torch"
    return in_torch and support.arrays == "torch:cuda"


def _scratch_bytes(case: BenchCase) -> int:
    return case.scratch


def _loaded_bytes(round_: _Round) -> int:
    return round_.case.workload.bytes


def _groups(
    items: Iterable[T], size: Callable[[T], int], max_bytes: int, max_items: int
) -> Iterator[list[T]]:
    """Group consecutive items within both limits. An item over `max_bytes` is a group by itself."""
    group: list[T] = []
    for item in items:
        if group and (len(group) == max_items or sum(map(size, [*group, item])) > max_bytes):
            yield group
            group = []
        group.append(item)
    if group:
        yield group
