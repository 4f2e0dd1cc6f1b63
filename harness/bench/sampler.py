"""Taking repeated samples of one call's time, on the host's clock and the GPU's."""

import gc
import math
import random
import statistics
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from time import perf_counter, process_time
from typing import Any

from harness.backends.environment import usable_cores
from harness.bench.device import Device
from harness.bench.machine import seconds_preempted
from harness.bench.operands import TimedOperands

_MIN_SAMPLES = 5
_PRECISION = 0.005  # the standard error of the median at which sampling stops, as a fraction of it
_USABLE_HEAD_START = 0.9  # the spin kernel has already run for a moment when the call begins
_SHORT_CALL = 6e-4  # seconds; well within one time slice of the operating system's scheduler
_MAX_HEAD_START = 2e-3  # seconds; limited, as a call that synchronises waits for all of it


@dataclass(frozen=True)
class Effort:
    """How long, and how often, one backend is sampled on one case."""

    rounds: int  # each in a process of its own
    cap: float  # seconds of sampling, over all rounds
    warmup: float  # seconds, in each round
    samples: int  # at most, for each clock and round


@dataclass(frozen=True)
class RoundSamples:
    """The samples of one round, in seconds."""

    call: list[float]
    host: list[float] = field(default_factory=list)
    device: list[float] = field(default_factory=list)
    pace: list[float] = field(default_factory=list)  # see `_pace`
    unpreempted: list[float] = field(default_factory=list)  # call times less waits for a core
    device_pace: list[float] = field(default_factory=list)  # if the GPU had to wait for the host
    throttled: bool = False
    fresh: bool = False  # whether the operands were changed before each sample


class Sampler:
    """Times `wait(launch())`. `latest` is the last call's result.

    `unchecked` is `launch` with `check=False`. Device time uses it if given, because reading a
    status back synchronises, and the time for which the GPU then idles would be counted.
    `operands` are those that `launch` passes, if they are to change from sample to sample.
    """

    def __init__(
        self,
        launch: Callable[[], Any],
        wait: Callable[[Any], object],
        device: Device | None = None,
        unchecked: Callable[[], Any] | None = None,
        operands: TimedOperands | None = None,
    ) -> None:
        self._launch, self._wait, self._device, self._unchecked = launch, wait, device, unchecked
        self._operands = operands
        self._fresh = operands is not None and operands.can_change
        self._random = random.Random()
        self._cores = usable_cores()
        self._host = self._call = math.inf  # of the latest call
        self._deadline = math.inf  # of the samples that are being collected
        self._conditions: list[tuple[float, float, float]] = []
        self.latest: Any = None

    def once(self) -> float:
        """Make one call, and return its call time."""
        self.latest = None  # freeing it is no part of the next call
        start = perf_counter()
        self.latest = self._launch()
        returned = perf_counter()
        self._wait(self.latest)
        finished = perf_counter()
        self._host, self._call = returned - start, finished - start
        return self._call

    def sample(self, effort: Effort) -> RoundSamples:
        """One round's samples. A first call, which may compile, must have been made already."""
        seconds = effort.cap / effort.rounds / (2 if self._device else 1)
        with _gc_disabled():
            taken = self._warm_up(effort)
            on_device = self._device is not None and not (taken and taken[0] > effort.cap)
            judged = self._operands.unused_draws if self._operands else 0
            judged -= (judged + self._random.getrandbits(1)) // 2 if on_device else 0
            call = self._collect(self._sample_call, taken, seconds, effort.samples, judged)
            host, pace, unpreempted = map(list, zip(*self._conditions[-len(call) :], strict=True))
            samples = RoundSamples(
                call, host, pace=pace, unpreempted=unpreempted, fresh=self._fresh
            )
            if self._device is None or not on_device:
                return samples
            return self._with_device_times(self._device, samples, seconds, effort.samples)

    def _collect(
        self,
        timer: Callable[[bool], float],
        samples: list[float],
        seconds: float,
        max_samples: int,
        judged: int,
    ) -> list[float]:
        """Add to `samples` until their median is precise, or a limit is reached.

        `judged` of them, at random places, get a new draw. Fewer do if the time allows no more.
        """
        self._deadline = perf_counter() + seconds - sum(samples)
        affordable = int(min(max_samples - len(samples), seconds / max(self._call, _SHORT_CALL)))
        places = range(len(samples), len(samples) + max(1, affordable))
        chosen = self._random.sample(places, min(judged, len(places)))
        while len(samples) <= max(chosen, default=0) or (
            len(samples) < max_samples
            and perf_counter() < self._deadline
            and not is_precise(samples)
        ):
            is_judged = len(samples) in chosen
            samples.append(timer(is_judged))
            if is_judged and self._operands:
                with self._outside_the_cap():
                    self._operands.keep(self.latest)
        return samples

    def _change_values(self, is_judged: bool) -> None:
        if self._operands and self._fresh:
            with self._outside_the_cap():
                (self._operands.next_draw if is_judged else self._operands.rescale)()

    @contextmanager
    def _outside_the_cap(self) -> Iterator[None]:
        start = perf_counter()
        yield
        self._deadline += perf_counter() - start

    def _sample_call(self, is_judged: bool = False) -> float:
        """Take one sample of call time, and note its host time, pace and preemption."""
        pace = _pace()
        if is_short := self._call < _SHORT_CALL:
            # Samples taken in one burst would all meet the same disturbance, or all miss it.
            self._repeat_for(_SHORT_CALL)
        self._change_values(is_judged)
        if is_short:
            call = unpreempted = self.once()
        else:
            call, unpreempted = self._once_with_preemption()
        self._conditions.append((self._host, pace, unpreempted))
        return call

    def _once_with_preemption(self) -> tuple[float, float]:
        """The call time, and what it would have been had no other program taken the core."""
        start, work, preempted = perf_counter(), process_time(), seconds_preempted()
        call = self.once()
        preempted = seconds_preempted() - preempted
        # Preemption by the call's own threads is part of its time, hence the bound by CPU time.
        unpreempted = max(perf_counter() - start - preempted, (process_time() - work) / self._cores)
        return call, min(call, unpreempted)

    def _warm_up(self, effort: Effort) -> list[float]:
        """Call for the warm-up time. A first call too long to waste is returned as a sample.

        On a GPU that call may enlarge the memory pool, since an earlier result is being kept.
        """
        if (first := self._sample_call()) >= (effort.cap if self._device else effort.warmup):
            return [first]
        self._repeat_for(effort.warmup - first)
        return []

    def _repeat_for(self, seconds: float) -> None:
        deadline = perf_counter() + seconds
        while perf_counter() < deadline:
            self.once()

    def _with_device_times(
        self, device: Device, samples: RoundSamples, seconds: float, max_samples: int
    ) -> RoundSamples:
        head_start = min(2e-4 + 1.5 * statistics.median(samples.host), _MAX_HEAD_START)
        paces, launches = [], []
        if self._unchecked:
            self._wait(self._unchecked())  # it may have code of its own to compile

        def launch() -> None:
            start = perf_counter()
            self.latest = (self._unchecked or self._launch)()
            launches.append(perf_counter() - start)

        def timer(is_judged: bool) -> float:
            self.latest = None
            self._change_values(is_judged)
            paces.append(_pace())
            return device.time(launch, head_start)

        judged = self._operands.unused_draws if self._operands else 0
        times = self._collect(timer, [], seconds, max_samples, judged)
        # If launching takes longer than the head start, device time depends on the host's speed.
        host_bound = statistics.median(launches) > _USABLE_HEAD_START * head_start
        return replace(samples, device=times, device_pace=paces if host_bound else [])


def _pace() -> float:
    """The time of a fixed loop, as a measure of the core's speed, which varies if it is shared."""
    start, total = perf_counter(), 0
    for step in range(1500):
        total += step & 3
    return perf_counter() - start


def is_precise(samples: Sequence[float]) -> bool:
    if len(samples) < _MIN_SAMPLES:
        return False
    low, middle, high = statistics.quantiles(samples)
    # Of a normal distribution: σ = IQR / 1.35, and the median's standard error is 1.25·σ/√n.
    return 0.93 * (high - low) / math.sqrt(len(samples)) <= _PRECISION * middle


@contextmanager
def _gc_disabled() -> Iterator[None]:
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
