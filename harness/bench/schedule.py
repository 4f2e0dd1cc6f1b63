"""The order in which cases are built, timed and judged.

Cases go in blocks. Every round passes over a whole block, each starting at another place, so that
a case's rounds are spread in time and its backends take turns. Meanwhile the assistants build the
operands of later blocks and judge earlier results.
"""

import shutil
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, wait
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from itertools import chain, groupby
from pathlib import Path
from time import monotonic
from typing import TypeVar

from harness.bench import chores, station
from harness.bench.crew import Crew
from harness.bench.sampler import Effort
from harness.bench.storage import Stored
from harness.bench.trial import MISHAPS, Entry, Trial
from harness.records.model import BenchResult
from harness.verify.timeouts import Patience, import_timeout
from harness.verify.worker import Worker, WorkerHung, WorkerLost

T = TypeVar("T")

_MOST_LOADED = 2**31  # bytes of operands and results in all stations together
_TURNS_IN_A_BLOCK, _FEWEST_IN_A_BLOCK = 48, 12
_COMPILING_THREADS = 8


@dataclass(frozen=True)
class _Turn:
    trial: Trial
    entry: Entry
    worker: Worker


@dataclass
class Schedule:
    """Runs trials with at most `room` bytes of them in the `scratch` folder, if they fit singly."""

    crew: Crew
    effort: Effort
    seed: int
    timeout: float
    scratch: Path
    room: int
    save: Callable[[BenchResult], None]

    def __post_init__(self) -> None:
        self._unbuilt: deque[Trial] = deque()
        self._open: list[Trial] = []
        self._patience: dict[tuple[str, str], Patience] = defaultdict(
            lambda: Patience(self.timeout)
        )
        self._most_loaded = min(_MOST_LOADED, self.room // 4)

    def begin(self, trials: Sequence[Trial]) -> None:
        """Set the assistants to work, and start the libraries up meanwhile."""
        # Large cases first, since their results take longest to judge.
        self._trials = sorted(trials, key=lambda one: (one.workload.stage, -one.workload.flops))
        for number, trial in enumerate(self._trials):
            trial.folder = self.scratch / str(number)
        self._unbuilt.extend(self._trials)
        self._build_ahead()
        self.crew.together(self._rehearse, self._by_station(self._trials).values())

    def finish(self) -> None:
        length = max(_FEWEST_IN_A_BLOCK, _TURNS_IN_A_BLOCK // self.effort.rounds)
        stages = groupby(self._trials, lambda trial: trial.workload.stage)
        for block in chain.from_iterable(
            _batches(stage, _scratch_bytes, self.room // 2, length) for _, stage in stages
        ):
            self._make_room_for(block)
            self.crew.together(self._compile_ahead, self._by_station(block).values())
            for tick in range(len(block)):
                turns = self._turns(block, tick)
                for group in _batches(turns, _loaded_bytes, self._most_loaded, len(turns)):
                    self._take(group)
                self._settle()
        while self._open:
            self._await_verdict()

    def _turns(self, block: Sequence[Trial], tick: int) -> list[_Turn]:
        turns = []
        for round_ in range(self.effort.rounds):
            trial = block[(tick + round_ * len(block) // self.effort.rounds) % len(block)]
            trial.stored_operands()
            first = (tick + round_) % len(trial.entries)
            turns += [
                _Turn(trial, entry, self.crew.station(entry.spec.name, round_))
                for entry in trial.entries[first:] + trial.entries[:first]
                if round_ < entry.rounds and entry.wants_more
            ]
        return turns

    def _take(self, turns: list[_Turn]) -> None:
        self.crew.together(self._load, turns)
        timed = [turn for turn in turns if self._time(turn)]
        for turn, outputs in zip(timed, self.crew.together(self._unload, timed), strict=True):
            for results in outputs:
                self._judge(turn, results)

    def _load(self, turn: _Turn) -> None:
        with self._surviving(turn):
            self._call(turn, station.load_case, turn.trial.workload, turn.trial.stored_operands())

    def _time(self, turn: _Turn) -> bool:
        entry = turn.entry
        if not entry.wants_more:
            return False
        with self._surviving(turn):
            # The assistants may work through a GPU's first call, which can take seconds.
            with nullcontext() if entry.planned.on_gpu else self.crew.alone(turn.worker):
                timing = self._call(turn, station.first_call, self.effort.cap)
            if timing is None:
                with self.crew.alone(turn.worker):
                    timing = self._call(turn, station.sample, self.effort)
            entry.slow = not entry.timings and min(timing.call) > self.effort.cap
            entry.timings.append(timing)
        return not entry.outcome

    def _unload(self, turn: _Turn) -> set[tuple[Stored, ...]]:
        with self._surviving(turn):
            return self._call(turn, station.unload_case, turn.trial.folder)
        return set()

    def _judge(self, turn: _Turn, results: tuple[Stored, ...]) -> None:
        trial, precision = turn.trial, turn.entry.support.precision
        if (results, precision) not in trial.verdicts:
            arguments = trial.workload, trial.stored_operands(), results, precision
            trial.verdicts[results, precision] = self.crew.delegate(
                chores.judge_results, *arguments, memory=trial.workload.memory
            )
        turn.entry.verdicts.add(trial.verdicts[results, precision])

    def _call(self, turn: _Turn, step: Callable[..., T], *args: object) -> T:
        recipe = turn.trial.workload.recipe
        patience = self._patience[turn.entry.spec.name, recipe.op]
        allowed = patience.allowed(recipe, first=True) + self.effort.cap
        if step is station.load_case:  # the process may be new
            allowed += import_timeout(self.timeout)
        started = monotonic()
        try:
            value = turn.worker.call(step, turn.entry.spec.target, *args, timeout=allowed)
        except WorkerHung:
            patience.hung = True
            raise
        patience.saw(recipe, monotonic() - started, first=True)
        return value

    @contextmanager
    def _surviving(self, turn: _Turn) -> Iterator[None]:
        try:
            yield
        except MISHAPS as mishap:
            turn.entry.suffer(mishap)

    def _by_station(self, trials: Sequence[Trial]) -> dict[Worker, list[_Turn]]:
        turns = defaultdict(list)
        for trial in trials:
            for entry in trial.entries:
                for round_ in range(entry.rounds):
                    worker = self.crew.station(entry.spec.name, round_)
                    turns[worker].append(_Turn(trial, entry, worker))
        return turns

    def _rehearse(self, turns: list[_Turn]) -> None:
        self._prepare(turns, station.rehearse, [turn.trial.workload for turn in turns])

    def _compile_ahead(self, turns: list[_Turn]) -> None:
        if turns[0].entry.spec.target == "jax":
            threads = min(_COMPILING_THREADS, self.crew.jobs)
            small = [
                turn.trial for turn in turns if _loaded_bytes(turn) * threads <= self._most_loaded
            ]
            cases = [(trial.workload, trial.stored_operands()) for trial in small]
            self._prepare(turns, station.compile_ahead, cases, threads)

    def _prepare(self, turns: list[_Turn], step: Callable[..., None], *args: object) -> None:
        """Preparing only saves time. What makes it fail will show in the case that is at fault."""
        allowed = import_timeout(self.timeout) + self.timeout * len(turns)
        with suppress(WorkerLost, MemoryError):
            turns[0].worker.call(step, turns[0].entry.spec.target, *args, timeout=allowed)

    def _make_room_for(self, block: Sequence[Trial]) -> None:
        while block[-1] in self._unbuilt:
            if self._open and self._open[0] not in block:
                self._await_verdict()
            else:
                self._build_next()

    def _build_ahead(self) -> None:
        used = sum(map(_scratch_bytes, self._open))
        while self._unbuilt and (used := used + _scratch_bytes(self._unbuilt[0])) <= self.room:
            self._build_next()

    def _build_next(self) -> None:
        trial = self._unbuilt.popleft()
        arguments = trial.workload, self.seed, trial.folder
        trial.operands = self.crew.delegate(
            chores.build_operands, *arguments, memory=trial.workload.memory, urgent=True
        )
        self._open.append(trial)

    def _await_verdict(self) -> None:
        verdicts = (verdict for trial in self._open for verdict in trial.verdicts.values())
        wait([one for one in verdicts if not one.done()], return_when=FIRST_COMPLETED)
        self._settle()

    def _settle(self) -> None:
        """Save the trials that have nothing left to wait for, and use the room that they leave."""
        for trial in [trial for trial in self._open if trial.timed and trial.judged]:
            for entry in trial.entries:
                self.save(entry.result())
            shutil.rmtree(trial.folder, ignore_errors=True)
            self._open.remove(trial)
        self._build_ahead()


def _scratch_bytes(trial: Trial) -> int:
    return trial.workload.scratch


def _loaded_bytes(turn: _Turn) -> int:
    return turn.trial.workload.bytes


def _batches(
    items: Iterable[T], weight: Callable[[T], int], heaviest: int, longest: int
) -> Iterator[list[T]]:
    """Consecutive items within both limits. One that is too heavy by itself goes alone."""
    batch: list[T] = []
    for item in items:
        if batch and (len(batch) == longest or sum(map(weight, [*batch, item])) > heaviest):
            yield batch
            batch = []
        batch.append(item)
    if batch:
        yield batch
