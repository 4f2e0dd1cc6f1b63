"""A backend with one operation and one dtype, and the two ways to write one.

A `kernel` replaces one core routine of the lapack backend (`harness.contract.host` has the
protocol), so argument checks, broadcasting and `out=` stay right. A `wrapper` replaces the public
function, and names only the keywords that it takes. The docstring's first line says what is odd.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from types import SimpleNamespace

from harness.accelerated.lapack.routines import ROUTINES
from harness.contract.host import HostDriver
from harness.contract.interface import Interface

core = SimpleNamespace(**ROUTINES)


@dataclass(frozen=True)
class Mutant:
    op: str
    dtype: str
    source: Callable
    function: Callable
    raises: bool = False  # its fault can be a false LinAlgError, which then counts as a catch
    warns: bool = False  # libraries do not promise this, so a warning counts as catching it
    declares: dict = field(default_factory=dict)  # precision or limits

    @property
    def name(self):
        return self.source.__name__

    @property
    def kind(self):
        return self.source.__module__.rpartition(".")[2]

    @property
    def description(self):
        return self.source.__doc__.splitlines()[0]

    def module(self):
        return SimpleNamespace(**{self.op: self.function}, dtypes=[self.dtype], **self.declares)


def kernel(op, dtype, **traits):
    def build(routine):
        interface = Interface(HostDriver({op if op in ROUTINES else "gemm": routine}))
        return Mutant(op, dtype, routine, getattr(interface, op), **traits)

    return build


def wrapper(op, dtype, **traits):
    return lambda function: Mutant(op, dtype, function, function, **traits)
