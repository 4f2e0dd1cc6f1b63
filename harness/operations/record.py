"""The record of an operation: all that the harness knows about it."""

import math
from ast import literal_eval
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache, cached_property
from typing import Any, NamedTuple

from harness.contract.dtypes import DTYPES, Array, Shape
from harness.contract.shapes import resolve
from harness.contract.signature import Argument, Signature
from harness.inputs.matrix_structures import Matrix
from harness.inputs.structures import Sides, Structure
from harness.judging.call import Call, Check
from harness.operations.definition import Definition

# On real operands a complex one stands for the sum of its parts.
SCALARS = ("1", "0", "-1", "2", "0.3", "-1.7", "0.6-1.1j", "0.7j", "1+0.4j", "1.3+0j")

STACKS = ("16384x8", "8192x16", "4096x32", "1024x64", "256x128", "32x512", "1x4096")
ODD_STACKS = ("16384x3", "8192x12", "2048x24", "512x48", "128x100")
MEDIUM_STACKS = ("1024x256", "640x512", "60x1024")
LONG_STACKS = tuple(f"{2**26 // n**2}x{n}" for n in (8, 16, 32, 64, 96))  # a launch is nothing here


@dataclass(frozen=True)
class Benchmarks:
    """The shapes at which `cuda` is timed against its peers, written as for `--shape`."""

    real: tuple[str, ...] = STACKS + ODD_STACKS
    complex: tuple[str, ...] = ("16384x8", "2048x32", "64x128", "4x512")
    half: tuple[str, ...] = ()
    float32: tuple[str, ...] = ()  # besides the real ones
    e4m3: tuple[str, ...] = ()
    alone: tuple[str, ...] = ()  # in float32 and without the peers, to be set against bandwidth
    without: frozenset[str] = frozenset()  # peers whose algorithm is not comparable
    without_at: tuple[tuple[str, str], ...] = ()  # (peer, shape): it is not timed on that shape
    slow_peers: bool = False  # whether a peer takes seconds for a batch
    largest: float = math.inf  # the order to which the other grids are cut


GIBIBYTE_OF_8X8 = (f"{2**30 // (8 * 8 * 4)}x8",)
STACK_OF_3X3 = "262144x3"
SPECTRAL_BENCHMARKS = Benchmarks(
    real=(STACK_OF_3X3, *STACKS[:3], "256x64", "64x128", "8x512", "1x2048"), largest=2048
)


class UsualShape(NamedTuple):
    """What takes the place of one of the shapes at which every kind of input is tried."""

    m: int
    n: int
    k: int
    options: Mapping[str, str]  # as Python source


@dataclass(frozen=True)
class OperandSpec(Argument):
    """An operand's place in the signature, and its structure."""

    structure: Structure = field(default_factory=Structure)


@dataclass(frozen=True, eq=False)
class Operation:
    signature: Signature
    inputs: Mapping[str, Structure]  # by operand; one that is left out holds any numbers
    check: Check
    # The real arithmetic for one batch item, by LAPACK's leading terms, from the dimensions.
    item_flops: Callable[..., float]
    options: Mapping[str, Sequence[Any]] = field(default_factory=dict)  # values to try
    aspect: int = 1  # m / n in the corpus and in benchmarks
    usual_shapes: Mapping[str, UsualShape] = field(default_factory=dict)  # see cases/shapes.py
    benchmarks: Benchmarks = Benchmarks()
    definition: Definition | None = None  # of one that a user defined

    @property
    def name(self) -> str:
        return self.signature.name

    def for_options(self, texts: tuple[tuple[str, str], ...]) -> "Operation":
        """The record whose signature is that of these options, given as Python source."""
        return _variant(self, texts) if self.signature.variant and texts else self

    @property
    def forward(self) -> str | None:
        """The operation whose backward pass this is, if it is one."""
        return self.definition.forward if self.definition else None

    @cached_property
    def operands(self) -> tuple[OperandSpec, ...]:
        return tuple(
            OperandSpec(**asdict(one), structure=self.inputs.get(one.name, Structure()))
            for one in self.signature.operands
        )

    def operand(self, name: str) -> OperandSpec | None:
        return next((operand for operand in self.operands if operand.name == name), None)

    @cached_property
    def main(self) -> OperandSpec:
        """The operand that a case's family describes."""
        others = [operand for operand in self.operands if not operand.is_addend]
        return next((operand for operand in others if operand.is_differentiable), others[0])

    @cached_property
    def matrix(self) -> Matrix | None:
        """The main operand's structure, if it is a matrix to factor or solve with."""
        return self.main.structure if isinstance(self.main.structure, Matrix) else None

    @property
    def is_square(self) -> bool:
        return len(self.main.core) == 2 and len(set(self.main.core)) == 1

    @property
    def is_rectangular(self) -> bool:
        """Whether a tall or a wide matrix is another problem than a square one."""
        return self.matrix is not None and not self.is_square

    @property
    def free_dimensions(self) -> tuple[str, ...]:
        """Those that can grow alone: not the order of a square matrix."""
        fixed = self.main.core if self.is_square else ()
        return tuple(name for name in self.signature.dimensions if name not in fixed)

    @property
    def has_sides(self) -> bool:
        """Whether the last operand holds right-hand sides."""
        return isinstance(self.operands[-1].structure, Sides)

    @cached_property
    def choices(self) -> dict[str, tuple[str, ...]]:
        """The values to try for each option, as Python source. The default comes first."""
        choices = {}
        for name, default in self.signature.options.items():
            values = self.options.get(name, [not default] if isinstance(default, bool) else [])
            texts = tuple(dict.fromkeys(map(repr, [default, *values])))
            choices[name] = SCALARS if name in self.signature.scalars else texts
        return choices

    def option_value(self, name: str, text: str) -> Any:
        """The value that such source stands for. One that the record lists need be no literal."""
        listed = {repr(value): value for value in self.options.get(name, ())}
        return listed[text] if text in listed else literal_eval(text)

    def call(
        self, operands: Sequence[Array], options: Mapping[str, Any], precision: str | None = None
    ) -> Call:
        """A call to be judged. Raises what the operation itself would, if it is wrong."""
        structures = tuple(operand.structure for operand in self.operands)
        return Call.of(self.signature, self.check, structures, operands, options, precision)

    def flops(self, shapes: Sequence[Shape], dtype: str) -> float:
        """Real floating-point operations, for operands of these shapes."""
        problem = resolve(self.signature, tuple(shapes))
        summed = problem.cores[-1][0] if self.signature.batching == "summed" else 1
        per_step = 4 if DTYPES[dtype].kind == "c" else 1
        return float(per_step * problem.items * summed * self.item_flops(**problem.sizes))

    def bytes(self, shapes: Sequence[Shape], dtype: str) -> int:
        """The memory traffic of reading each operand and writing each result once, whole."""
        signature = self.signature
        every_shape = *shapes, *resolve(signature, tuple(shapes)).results
        arrays = zip((*signature.operands, *signature.results), every_shape, strict=True)
        return sum(math.prod(shape) * one.dtype(DTYPES[dtype]).itemsize for one, shape in arrays)


@cache
def _variant(operation: Operation, texts: tuple[tuple[str, str], ...]) -> Operation:
    options = {name: operation.option_value(name, text) for name, text in texts}
    return replace(operation, signature=operation.signature.for_options(options))
