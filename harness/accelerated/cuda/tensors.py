"""Calls on PyTorch tensors: in place, on PyTorch's current stream, and with its allocator."""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import cupy
import numpy as np
import torch
from torch.autograd import forward_ad

from harness.accelerated.cuda.device import ArrayType, context_of
from harness.accelerated.cuda.execution import perform
from harness.accelerated.cuda.planning.calls import Description
from harness.contract import arguments
from harness.contract.dtypes import DType, Shape, dtype_name

# Results are allocated, and the stream is found, by the private functions that torch.compile's own
# code calls. The public ones would take longer than the rest of a small call.
_empty_strided = torch._C._dynamo.guards._empty_strided_cuda
_current_device = cupy.cuda.runtime.getDevice


def run(
    forced: str | None,
    op: str,
    operands: tuple[Any, ...],
    out: Any,
    check: bool,
    options: dict[str, Any],
) -> Any:
    device = _current_device()
    tensors = operands if out is None else (*operands, out)
    descriptions, bases = [], []
    for tensor in tensors:
        if not (
            isinstance(tensor, torch.Tensor) and tensor.is_cuda and tensor.get_device() == device
        ):
            with cupy.cuda.Device(_common_device(op, tensors)):
                return run(forced, op, operands, out, check, options)
        if tensor.layout is not torch.strided:
            raise TypeError(f"{op}: tensors must be dense; received the layout {tensor.layout}")
        if (tensor.requires_grad and torch.is_grad_enabled()) or (
            forward_ad._current_level >= 0 and forward_ad.unpack_dual(tensor).tangent is not None
        ):
            raise ValueError(
                f"{op}: autograd cannot record this call, and a tensor requires grad; "
                "pass tensor.detach(), or call it under torch.no_grad()"
            )
        if tensor.is_conj() or tensor.is_neg():  # then its memory does not hold its values
            if tensor is out:
                return out.copy_(run(forced, op, operands, torch.empty_like(out), check, options))
            resolved = tuple(_resolved(one) if one is tensor else one for one in operands)
            return run(forced, op, resolved, out, check, options)
        if not (base := tensor.data_ptr()) and tensor.numel():
            raise TypeError(
                f"{op}: tensors must hold their own entries; received a {type(tensor).__name__}"
                " without memory"
            )
        descriptions.append(_description(op, tensor.shape, tensor.stride(), tensor.dtype))
        bases.append(base)

    context = context_of(_TORCH, device, torch._C._cuda_getCurrentRawStream(device))
    result = perform(forced, op, tuple(descriptions), bases, context, out, check, options)
    if out is not None:
        torch.autograd.graph.increment_version(out)  # a backward pass may have saved it
    return result


def _common_device(op: str, tensors: tuple[Any, ...]) -> int:
    """The one GPU that holds all the tensors."""
    for tensor in tensors:
        if not isinstance(tensor, torch.Tensor):
            raise arguments.not_an_array(op, "all CuPy or all PyTorch", tensor)
    places = sorted({str(tensor.device) for tensor in tensors})
    if len(places) > 1:
        raise arguments.different_devices(op, places)
    if not tensors[0].is_cuda:
        raise TypeError(f"{op}: tensors must be on a CUDA device; received {places[0]}")
    return int(tensors[0].get_device())


def _resolved(tensor: Any) -> Any:
    return tensor.resolve_conj().resolve_neg()


@lru_cache(maxsize=4096)
def _description(op: str, shape: Shape, strides: Shape, dtype: Any) -> Description:
    try:
        named = np.dtype(dtype_name(dtype))
    except TypeError:
        raise TypeError(f"{op}: no operation takes the type {dtype}") from None
    return tuple(shape), tuple(step * named.itemsize for step in strides), named


def _empty(shape: Shape, dtype: DType) -> Callable[[], Any]:
    strides = tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
    return partial(_empty_strided, shape, strides, getattr(torch, dtype.name))


class _Memory(NamedTuple):
    ptr: int
    owner: Any


def _temporary(size: int, _stream: Any) -> _Memory:
    """From PyTorch, whose cache may hold all of the GPU's memory.

    PyTorch itself keeps what a captured graph uses.
    """
    owner = _empty_strided((size,), (1,), torch.uint8)
    return _Memory(owner.data_ptr(), owner)


def _as_cupy_stream(address: int) -> Any:
    if not address:
        return cupy.cuda.Stream.null
    return cupy.cuda.Stream.from_external(SimpleNamespace(__cuda_stream__=lambda: (0, address)))


_TORCH = ArrayType(_empty, torch.Tensor.data_ptr, _temporary, _as_cupy_stream)
