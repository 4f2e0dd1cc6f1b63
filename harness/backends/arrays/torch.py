"""PyTorch tensors, on the CPU or the GPU."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from operator import attrgetter
from typing import Any

import numpy as np
import torch

from harness.backends.arrays.base import (
    DIRT,
    DIRTY_BLOCKS,
    StridedLibrary,
    raw_bytes,
    reserved_bytes,
)
from harness.backends.arrays.heap import dirty_heap
from harness.cases.operand import Operand
from harness.contract.dtypes import Array, DType, dtype_name, is_numpy_type
from harness.records.model import Facts

_FLAGS = {
    "cpu": ("mkldnn.enabled", "mkldnn.matmul.fp32_precision"),
    "cuda": (
        "cuda.matmul.allow_tf32",
        "cuda.matmul.fp32_precision",
        "cuda.matmul.allow_fp16_reduced_precision_reduction",
        "cuda.matmul.allow_bf16_reduced_precision_reduction",
        "cuda.matmul.allow_fp16_accumulation",
    ),
}
_RECOMPILE_LIMITS = (
    "recompile_limit",
    "accumulated_recompile_limit",
    "cache_size_limit",
    "accumulated_cache_size_limit",
)


def _lift_recompile_limits(config: Any) -> None:
    settings = dict.fromkeys(_RECOMPILE_LIMITS, 2**30)
    settings["fail_on_recompile_limit_hit"] = not config.suppress_errors  # they exclude each other
    for name, value in settings.items():
        with suppress(AttributeError):  # releases differ in their names
            setattr(config, name, value)
            config._config[name].default = value  # a setting holds for its own thread alone


def to_host(tensor: Any) -> Array:
    if tensor.is_cuda:
        torch.cuda.synchronize(tensor.device)
    plain = tensor.detach().to_dense().resolve_conj().resolve_neg().cpu()
    if not is_numpy_type(dtype := np.dtype(dtype_name(plain.dtype))):
        bits = plain.view(torch.int16 if dtype.itemsize == 2 else torch.int8)
        return np.asarray(bits.numpy()).view(dtype)
    return np.asarray(plain.numpy())


class TorchLibrary(StridedLibrary):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.device = name.partition(":")[2]
        self.on_gpu = self.device == "cuda"

    def owns(self, value: object) -> bool:
        return isinstance(value, torch.Tensor)

    def is_plain(self, array: Any) -> bool:
        return bool(type(array).__torch_dispatch__ is torch.Tensor.__torch_dispatch__)

    def get(self, array: Any) -> Array:
        if type(array) is not torch.Tensor:  # its memory counts, not what its own methods compute
            array = torch.Tensor.as_subclass(array, torch.Tensor)
        return to_host(array)

    @contextmanager
    def no_fallback(self) -> Iterator[None]:
        """After eight compilations of a function, torch.compile would run it eagerly."""
        if config := sys.modules.get("torch._dynamo.config"):
            _lift_recompile_limits(config)
        try:
            yield
        except Exception as error:
            if type(error).__name__ != "FailOnRecompileLimitHit":
                raise
            reason = "it is past the recompile_limit that it gave torch.compile, and runs eagerly"
            raise NotImplementedError(reason) from None

    def synchronize(self, results: Any = None) -> None:
        if self.on_gpu:
            torch.cuda.synchronize()

    def release(self) -> None:
        if self.on_gpu:
            torch.cuda.empty_cache()

    @contextmanager
    def dirty(self, sizes: Sequence[int]) -> Iterator[None]:
        if not self.on_gpu:
            with dirty_heap(sizes, self._dirt):
                yield
            return
        for size in sizes:
            blocks = [self._dirt(size) for _ in range(DIRTY_BLOCKS)]
            del blocks
        yield

    def facts(self) -> Facts:
        facts = {"version": str(torch.__version__)}
        # Releases differ in their flags, and refuse to read an old flag once a new one is set.
        with suppress(RuntimeError):
            facts["float32_matmul_precision"] = torch.get_float32_matmul_precision()
        for flag in _FLAGS[self.device]:
            with suppress(AttributeError, RuntimeError):
                facts[flag] = str(attrgetter(flag)(torch.backends))
        if self.on_gpu:
            facts["cuda runtime"] = str(torch.version.cuda)
            facts["preferred blas"] = torch.backends.cuda.preferred_blas_library().name
            facts["preferred linalg"] = torch.backends.cuda.preferred_linalg_library().name
            if triton := getattr(sys.modules.get("triton"), "__version__", None):
                facts["triton"] = triton
        return facts

    def _dirt(self, size: int) -> Any:
        return torch.full((size,), DIRT, dtype=torch.uint8, device=self.device)

    def _address(self, array: Any) -> int:
        return int(array.data_ptr()) if array.layout == torch.strided else 0

    def _reserve(self, size: int, dtype: DType) -> Any:
        kind = getattr(torch, dtype.name)
        if self.on_gpu:
            return torch.empty(size, dtype=kind, device=self.device)
        return torch.from_numpy(reserved_bytes(size * dtype.itemsize)).view(kind)

    def _upload(self, buffer: Array) -> Any:
        dtype = getattr(torch, buffer.dtype.name)
        copy = torch.empty(buffer.size, dtype=dtype, device=self.device)
        if buffer.size:
            writable = np.require(raw_bytes(buffer), requirements="W")  # or from_numpy warns
            copy.view(torch.uint8).copy_(torch.from_numpy(writable))
        return copy

    def _view(self, buffer: Any, operand: Operand) -> Any:
        view = buffer.as_strided(operand.shape, operand.strides, operand.offset)
        if operand.negated:
            return view._neg_view()
        return view.conj() if operand.conjugated else view
