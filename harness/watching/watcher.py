"""Counting a program's calls by site, and having some of them judged."""

import itertools
import os
import threading
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch

from harness.backends.peers import torch_operators
from harness.contract.dtypes import dtype_name
from harness.contract.errors import first_line
from harness.records.watched import ShapeCalls, SiteCalls, WatchRecord
from harness.watching.interception import Invocation, Route
from harness.watching.judging import judge_invocation
from harness.watching.non_finite import NonFiniteSearch, has_finite_sum
from harness.watching.operators import ELEMENTWISE, JUDGED, MULTIPLYING, UNJUDGED
from harness.watching.recorder import Recorder
from harness.watching.schedule import Schedule
from harness.watching.settings import FULL, Settings, is_autocast, matrix_settings
from harness.watching.sites import Site, Sites, as_text
from harness.watching.tally import SiteTally

_MOST_KNOWN = 2**14
_NOT_DENSE = "it has sparse or nested operands"
_CAPTURED = "it was captured in a CUDA graph"

# The site, whether the call is in a backward pass, its operator, type, device and settings.
_Key = tuple[Site, bool, str, Any, str, Settings]


class _Thread(threading.local):
    is_busy = False  # calls are then a kernel's own, or the watcher's


class Watcher:
    def __init__(self, folder: Path | None) -> None:
        self._tallies: dict[_Key, SiteTally] = {}
        self._known: dict[Any, tuple[SiteTally, ShapeCalls]] = {}  # by key, shapes and strides
        self._sites, self._schedule, self._recorder = Sites(), Schedule(), Recorder(folder)
        self._thread, self._lock = _Thread(), threading.RLock()
        self._non_finite = NonFiniteSearch(self._recorder, self._lock)
        self._seeds = itertools.count()
        # A forked process, such as a data loader's, is not watched.
        os.register_at_fork(after_in_child=partial(setattr, self._thread, "is_busy", True))

    def handle(self, invocation: Invocation, route: Route) -> Any:
        thread, operator = self._thread, invocation.operator
        if thread.is_busy:
            return invocation.run(route)
        if operator.name in ELEMENTWISE and not route.is_dense:
            return invocation.run(route)
        if operator.name in ELEMENTWISE and route.device == "cpu":
            # An optimizer makes many. One that may have made NaN or Inf is run again, and watched.
            value = None if operator.written else invocation.run(route)
            if value is not None and has_finite_sum(value):
                return value
        thread.is_busy = operator.name in JUDGED  # others may be made of such calls
        try:
            return self._watch(invocation, route)
        finally:
            thread.is_busy = False

    def record(self, unfinished: str) -> WatchRecord:
        with self._lock:
            self._non_finite.settle()
            return self._recorder.record(unfinished)

    def _watch(self, invocation: Invocation, route: Route) -> Any:
        """Every call comes this way, so a call like an earlier one must need little."""
        operator, positional = invocation.operator, invocation.positional
        name, dtype, is_cuda = operator.name, positional[0].dtype, route.device == "cuda"
        node = torch._C._current_autograd_node()
        site = self._sites.current(node, is_autocast(dtype, route.device))
        settings = matrix_settings(invocation, dtype, is_cuda) if name in MULTIPLYING else FULL
        backward = node is not None
        key = site, backward, name, dtype, route.device, settings

        if not route.is_dense or (is_cuda and torch._C._cuda_isCurrentStreamCapturing()):
            _, row = self._find(key, None)
            row.seen += 1
            row.reason = _CAPTURED if route.is_dense else _NOT_DENSE
            return invocation.run(route)

        layouts = tuple([(x.shape, x.stride()) for x in positional if isinstance(x, torch.Tensor)])
        known = self._known.get((key, layouts))
        tally, row = known or self._find(key, tuple(shape for shape, _ in layouts[:4]))
        row.seen += 1
        is_due = tally.schedule is not None and self._schedule.is_due(
            tally.schedule, row.shapes, backward=backward
        )
        before = invocation.preserved() if is_due else invocation
        value = invocation.run(route)
        returned = value if type(value) is tuple else (value,)
        try:
            self._non_finite.search(tally, before, returned[: operator.main_results])
            if not known:
                self._remember((key, layouts), tally, row)
            # A call like an earlier one may have other options.
            if (is_due or not known) and name in torch_operators.OPERATORS:
                tally.note_spec(row, before, returned)
            if is_due or (tally.is_urgent and not operator.written):
                self._judge(tally, row, before, returned, settings)
        except NotImplementedError as reason:
            row.reason = first_line(reason)
        except Exception as error:  # the program must go on as if it were not watched
            row.reason = f"judging raised {type(error).__name__} ({first_line(error)})"
        return value

    def _find(self, key: _Key, shapes: Any) -> tuple[SiteTally, ShapeCalls]:
        (line, library, autocast), backward, name, dtype, device, settings = key
        with self._lock:
            if key not in self._tallies:
                own, inner = as_text(line, library)
                op, backend = JUDGED.get(name, name.lstrip("_")), f"torch:{device}"
                precision = ", ".join(["autocast"] * autocast + settings.words)
                calls = SiteCalls(own, op, dtype_name(dtype), backend, inner, backward, precision)
                schedule = self._schedule.add_site(backward=backward) if name in JUDGED else None
                self._tallies[key] = SiteTally(calls, schedule)
                self._recorder.sites.append(calls)
            row = self._tallies[key].row(shapes)
        if name in UNJUDGED:
            row.reason = "there is no check for it"
        return self._tallies[key], row

    def _remember(self, key: Any, tally: SiteTally, row: ShapeCalls) -> None:
        if len(self._known) >= _MOST_KNOWN:
            self._known.clear()
        self._known[key] = tally, row

    def _judge(
        self,
        tally: SiteTally,
        row: ShapeCalls,
        invocation: Invocation,
        returned: Sequence[Any],
        settings: Settings,
    ) -> None:
        assert tally.schedule
        if tally.calls.backend == "torch:cuda":  # waiting for the program's work is no cost
            torch.cuda.synchronize(next(iter(invocation.inputs.values())).device)
        with self._lock:
            started, tally.is_urgent = time.monotonic(), False
            try:
                judgement = judge_invocation(invocation, returned, settings, next(self._seeds))
                self._recorder.add_judgement(tally.calls, row, invocation, judgement)
            finally:
                seconds = time.monotonic() - started
                self._recorder.judging_seconds += seconds
                self._schedule.judged(tally.schedule, row.shapes, seconds, seen=row.seen)
