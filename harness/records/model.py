"""What a run folder holds. Every later release must open what these types write."""

from typing import Literal, TypeAlias

from msgspec import Struct

FORMAT = 1

Status: TypeAlias = Literal[
    "pass", "fail", "crash", "warning", "unsupported", "incomplete", "known"
]
Facts: TypeAlias = dict[str, str]


class Environment(Struct, frozen=True, omit_defaults=True):
    """Where a run took place."""

    started: str = ""  # ISO 8601, UTC
    hardware: Facts = {}
    software: Facts = {}
    settings: Facts = {}  # environment variables that change results or speed
    backends: dict[str, Facts] = {}  # each backend's library versions and precision flags


class Finding(Struct, frozen=True, omit_defaults=True):
    """The failures of one unit that share a cause, shown by the smallest case."""

    status: Status
    kind: str  # a stable name for the symptom, such as "wrong-value" or "wrote-outside-out"
    message: str  # what was observed: the worst entry, the expected value and the limit
    case: str
    cause: str = ""  # the likely cause, in words
    traits: tuple[str, ...] = ()  # what the smallest case still needs, such as "broadcast"
    count: int = 1
    saved: str | None = None  # for `harness replay`; relative to the run folder, as is the script
    script: str | None = None
    reason: str | None = None  # from the known-findings file


class Bits(Struct, frozen=True, omit_defaults=True):
    """The precision that a probe saw at one shape."""

    shape: str
    delivered: float
    expected: float
    cause: str = ""


class Sample(Struct, frozen=True, omit_defaults=True):
    """One case of the fixed corpus, by which two runs' numerics are compared."""

    name: str
    inputs: str  # digests
    output: str
    error: float | None  # typical error in units of roundoff; None if it is not finite
    ok: bool


class VerifyResult(Struct, frozen=True, omit_defaults=True):
    """One unit of verification."""

    backend: str
    op: str
    dtype: str
    property: str
    cases: int  # judged
    status: Status
    declined: int = 0
    vacuous: int = 0  # the limit was too wide to prove anything
    seconds: float = 0.0
    note: str = ""  # why it was declined or is incomplete, or whether results repeat
    findings: tuple[Finding, ...] = ()
    ratios: tuple[tuple[int, float], ...] = ()  # (size, the worst error / limit at that size)
    bits: tuple[Bits, ...] = ()
    corpus: tuple[Sample, ...] = ()


class VerifyRecord(Struct, frozen=True):
    """verify.json."""

    format: int
    environment: Environment
    results: list[VerifyResult]
    budget: str = "standard"
    seed: int = 0


class BenchResult(Struct, frozen=True, omit_defaults=True):
    """One backend's time on one case. Only a result that passed has samples."""

    backend: str
    op: str
    dtype: str
    case: str  # such as "16384x8"
    batch: int
    n: int
    status: Status
    flops: float = 0.0
    bytes: float = 0.0
    call_us: tuple[tuple[float, ...], ...] = ()  # raw samples, one tuple per process
    device_us: tuple[tuple[float, ...], ...] = ()
    host_us: tuple[tuple[float, ...], ...] = ()  # until the call returns, without waiting
    on_gpu: bool = False
    throttled: bool = False
    note: str = ""


class Roofline(Struct, frozen=True):
    """A device's measured limits."""

    bandwidth_gbs: float
    gflops: dict[str, float]  # by dtype


class BenchRecord(Struct, frozen=True):
    """bench.json."""

    format: int
    environment: Environment
    results: list[BenchResult]
    rooflines: dict[str, Roofline] = {}  # "cpu" and "gpu"
