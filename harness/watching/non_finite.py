"""Finding the first calls that make NaN and Inf, without making the GPU wait for the host."""

import cmath
import math
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import torch

from harness.watching.interception import Invocation, is_tensor
from harness.watching.recorder import Recorder
from harness.watching.tally import SiteTally

# A GPU's results are looked at together, once they are so many or their operands keep such a share
# of its memory alive. Each look costs the host as much as several calls do.
_MOST_RESULTS = 128
_MEMORY_SHARE = 1 / 64
# Of one site's results that are not finite, before their operands are no longer looked at. A mask
# puts Inf in them all.
_MOST_IN_A_ROW = 8
# Not FP8, for which PyTorch has no reduction.
_SEARCHED = {torch.float16, torch.bfloat16, torch.float32, torch.float64}
_SEARCHED |= {torch.complex64, torch.complex128}

_StreamKey = tuple[int, int]  # a device, and the handle of one of its streams


class _Call(NamedTuple):
    tally: SiteTally
    operands: Sequence[Any]
    versions: Sequence[int | None]  # None for an operand that the call itself overwrote


@dataclass
class _Batch:
    """Results on one stream. Only their largest magnitudes are kept, since they may be changed."""

    stream_key: _StreamKey
    stream: Any
    bytes_left: float
    calls: list[_Call] = field(default_factory=list)
    largest: list[Any] = field(default_factory=list)
    on_host: Any = None
    arrived: Any = None  # an event

    def send(self) -> None:
        with self._on_its_stream():
            self.on_host = torch.stack(self.largest).to("cpu", non_blocking=True)
        self.arrived = self.stream.record_event()

    def await_largest(self) -> Any:
        if self.arrived is None:
            with self._on_its_stream():
                return torch.stack(self.largest).tolist()
        self.arrived.synchronize()
        return self.on_host.tolist()

    def _on_its_stream(self) -> AbstractContextManager[Any]:
        is_current = self.stream_key == _current_stream_key(self.stream_key[0])
        return nullcontext() if is_current else torch.cuda.stream(self.stream)


class NonFiniteSearch:
    """The two are named apart, since an Inf is often meant, as in a mask or by loss scaling."""

    def __init__(self, recorder: Recorder, lock: AbstractContextManager[Any]) -> None:
        self._recorder = recorder
        self._made: set[str] = set()  # "NaN" and "Inf", from finite operands
        self._has_met_nan = False
        self._open: _Batch | None = None
        self._sent: _Batch | None = None
        self._backward_pass = -1
        self._lock = lock

    def search(self, tally: SiteTally, invocation: Invocation, returned: Sequence[Any]) -> None:
        results = [x for x in returned if x is not None and x.dtype in _SEARCHED and x.numel()]
        if results and results[0].is_cuda:
            with self._lock:
                self._add(_call(tally, invocation), results)
            return
        for result in results:
            if has_finite_sum(result):
                tally.returned = ""
            else:
                with self._lock:
                    self.settle()
                    self._look(_call(tally, invocation), _largest(result).item())

    def settle(self) -> None:
        """Wait for the GPU, and look at all its results."""
        with self._lock:
            if (self._open or self._sent) and not torch.cuda.is_current_stream_capturing():
                batches, self._sent, self._open = (self._sent, self._open), None, None
                for batch in filter(None, batches):
                    self._look_at_batch(batch)

    def _add(self, call: _Call, results: Sequence[Any]) -> None:
        stream_key = _current_stream_key(results[0].get_device())
        if self._open and self._open.stream_key != stream_key:
            self._advance()
        batch = self._open = self._open or _Batch(stream_key, *_stream_and_room(stream_key))
        for result in results:
            batch.calls.append(call)
            batch.largest.append(_largest(result))
        batch.bytes_left -= sum([x.nbytes for x in call.operands])
        if len(batch.calls) >= _MOST_RESULTS or batch.bytes_left <= 0:
            self._advance()
        # torch.compile warms up a CUDA graph on a stream of its own, and then raises an error if
        # any tensor from that run is still alive.
        if stream_key[1] and "torch._inductor.cudagraph_trees" in sys.modules:
            self.settle()
        # After a backward pass, an optimizer overwrites the operands.
        if (number := torch._C._current_graph_task_id()) > self._backward_pass:
            self._backward_pass = number
            torch.autograd.Variable._execution_engine.queue_callback(self.settle)

    def _advance(self) -> None:
        """Send the open batch, and await the one before, so that the GPU always has work."""
        earlier, self._sent, self._open = self._sent, self._open, None
        if self._sent:
            self._sent.send()
        if earlier:
            self._look_at_batch(earlier)

    def _look_at_batch(self, batch: _Batch) -> None:
        for call, largest in zip(batch.calls, batch.await_largest(), strict=True):
            self._look(call, largest)

    def _look(self, call: _Call, largest: float) -> None:
        tally, value = call.tally, _non_finite([largest])
        tally.in_a_row = tally.in_a_row + 1 if value == tally.returned else 1
        tally.returned = value
        if not value or value in tally.made or tally.in_a_row > _MOST_IN_A_ROW:
            return
        pairs = zip(call.operands, call.versions, strict=True)
        intact = [x for x, then in pairs if then == _version(x) and _has_memory(x)]
        given = _non_finite([_largest(x).item() for x in intact])
        if not given:
            self._note_origin(tally, value, is_certain=len(intact) == len(call.operands))
        elif value == "NaN" and not self._has_met_nan:
            sentence = f"{_subject(tally)} is the first watched call that returned NaN; its "
            sentence += f"operands held {given} already"
            if not self._made:
                sentence += ", from data or from an operation that is not watched"
            self._recorder.add_non_finite(tally.calls, sentence, is_origin=False)
        self._has_met_nan |= value == "NaN"

    def _note_origin(self, tally: SiteTally, value: str, *, is_certain: bool) -> None:
        tally.made.add(value)
        tally.is_urgent = tally.schedule is not None
        if value not in self._made:
            self._made.add(value)
            sentence = f"{_subject(tally)} is the first call that turned finite operands into "
            sentence += value
            if not is_certain:
                sentence += ", unless that was in an operand that has been overwritten since"
            self._recorder.add_non_finite(tally.calls, sentence, is_origin=True)


def has_finite_sum(x: Any) -> bool:
    """The fastest test on the CPU. Finite entries can fail it too."""
    total = x.sum(dtype=torch.float32) if x.dtype is torch.float16 else x.sum()
    return cmath.isfinite(total.item())


def _current_stream_key(device: int) -> _StreamKey:
    return device, torch._C._cuda_getCurrentRawStream(device)


@lru_cache(maxsize=256)
def _stream_and_room(current: _StreamKey) -> tuple[Any, float]:
    """PyTorch's object for the current stream, and the bytes that a batch may keep alive."""
    memory = torch.cuda.get_device_properties(current[0]).total_memory
    return torch.cuda.current_stream(current[0]), _MEMORY_SHARE * memory


def _subject(tally: SiteTally) -> str:
    return f"{tally.calls.op} {tally.calls.dtype} at {tally.calls.place}"


def _non_finite(numbers: Sequence[float]) -> str:
    """Which of NaN and Inf is among them, if any is."""
    return "NaN" if any(map(math.isnan, numbers)) else "Inf" if math.inf in numbers else ""


def _call(tally: SiteTally, invocation: Invocation) -> _Call:
    if not (invocation.keywords or invocation.operator.written):
        operands = [x for x in invocation.positional if isinstance(x, torch.Tensor)]
        return _Call(tally, operands, [_version(x) for x in operands])
    inputs, written = invocation.inputs, invocation.written_memory()
    if inputs.get("beta") == 0:
        del inputs["self"]
    operands = list(filter(is_tensor, inputs.values()))
    versions = [
        None if x.untyped_storage().data_ptr() in written else _version(x) for x in operands
    ]
    return _Call(tally, operands, versions)


def _largest(tensor: Any) -> Any:
    """The largest magnitude, or NaN, on the tensor's device."""
    if not tensor.numel() or not (tensor.is_floating_point() or tensor.is_complex()):
        return torch.zeros((), device="cpu")
    if tensor.element_size() == 1:
        tensor = tensor.half()
    wide = torch.float32 if tensor.element_size() == 2 else None
    return torch.linalg.vector_norm(tensor, math.inf, dtype=wide)


def _version(tensor: Any) -> int:
    return 0 if tensor.is_inference() else int(tensor._version)


def _has_memory(tensor: Any) -> bool:
    """A sharded model frees a weight after its use, and torch.compile a CUDA graph's results."""
    try:
        return bool(not tensor.numel() or tensor.untyped_storage().data_ptr())
    except RuntimeError:
        return False
