"""The products. Each entry must be within one rounding and the worst sum of its exact value."""

from harness.contract.interface import SIGNATURES
from harness.inputs.structures import Addend, ProductOperand
from harness.judging.product_check import ProductCheck
from harness.operations.record import MEDIUM_STACKS, Benchmarks, Operation

_UNTIMED = Benchmarks(real=(), complex=())  # they reach the same routines as the others
_SQUARES = ("1x16", "1x1024", "1x8192")
_LONG = (f"1x{2**27}",)


def _record(name: str, benchmarks: Benchmarks = _UNTIMED, conjugates: bool = False) -> Operation:
    signature = SIGNATURES[name]
    inputs = {
        one.name: Addend() if one.is_addend else ProductOperand() for one in signature.operands
    }
    check = ProductCheck(conjugates=conjugates)
    return Operation(signature, inputs, check, _flops, benchmarks=benchmarks)


def _flops(k: int, m: int = 1, n: int = 1) -> float:
    return 2 * m * n * k


RECORDS = (
    _record("mm", Benchmarks(real=_SQUARES, complex=_SQUARES[:2], half=_SQUARES)),
    _record("addmm", Benchmarks(real=("1x256",), complex=(), half=("1x256",))),
    _record("bmm", Benchmarks(float32=MEDIUM_STACKS)),
    _record("baddbmm"),
    _record("addbmm", Benchmarks()),
    _record("matmul"),
    _record("dot", Benchmarks(real=_LONG, complex=(f"1x{2**22}",), half=_LONG)),
    _record("vdot", conjugates=True),
)
