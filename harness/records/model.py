"""The types of verify.json and bench.json. Every later release must open what these types write."""

from typing import Literal, TypeAlias

from msgspec import Struct

FORMAT = 1
REFERENCE = "reference"  # the backend that `harness run` times as a baseline
PACKAGE = "package "  # starts the name of each distribution among a backend's facts
BATCH = "batch"  # the name by which limits and shapes count the items of a batch
NOTE_LENGTH = 300  # a note that quotes a backend's exception is cut to this

Status: TypeAlias = Literal[
    "pass", "fail", "crash", "warning", "unsupported", "incomplete", "known"
]
# A group of results is shown with the first of these statuses that it contains.
WORST_FIRST: tuple[Status, ...] = (
    "crash",
    "fail",
    "incomplete",
    "warning",
    "known",
    "pass",
    "unsupported",
)
FAILING_OR_KNOWN: tuple[Status, ...] = ("fail", "crash", "known")
Facts: TypeAlias = dict[str, str]
Key: TypeAlias = tuple[str, str, str, str]  # backend, op, dtype, and property or case


class Environment(Struct, frozen=True, omit_defaults=True):
    """The machine, software and settings of a run."""

    started: str = ""  # ISO 8601, UTC
    hardware: Facts = {}
    software: Facts = {}
    settings: Facts = {}  # environment variables that change results or speed
    backends: dict[str, Facts] = {}  # each backend's library versions and precision flags


class RunPlan(Struct, frozen=True):
    """Identifies the run that a record belongs to, and the shard of it that the record holds."""

    digest: str  # of the whole run's units and settings: equal in all of its shards
    total: int  # units in the whole run
    shard: tuple[int, int] = (1, 1)
    positions: tuple[int, ...] = ()  # of a shard's results in the whole run


class Known(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """An accepted failure. A failing case must meet every condition that is set."""

    backend: str
    op: str
    kind: str
    reason: str
    dtypes: tuple[str, ...] = ()
    properties: tuple[str, ...] = ()
    traits: tuple[str, ...] = ()
    min_size: int = 0
    max_size: int | None = None
    min_batch: int = 0
    max_ratio: float | None = None
    versions: str = ""


class Extent(Struct, frozen=True, omit_defaults=True):
    """What all the failing cases of a finding have in common."""

    traits: tuple[str, ...] = ()
    min_size: int = 0
    max_size: int | None = None  # set only if larger cases like them passed
    min_batch: int = 0
    max_ratio: float | None = None


class Fingerprint(Struct, frozen=True, omit_defaults=True):
    """What experiments showed of a finding. By this, findings of different units are matched."""

    symptom: str  # its kind, with all kinds of wrong results counted as "wrong-value"
    needs: tuple[str, ...] = ()  # conditions without which it passes, such as "broadcasting"
    large: tuple[str, ...] = ()  # dimensions that must be large for it
    pattern: str = ""  # of its wrong entries, such as "missing terms"
    by_values: bool = False  # other ordinary values pass, or err less
    untested: bool = False  # `needs` lists what its case has, and it may need less


class EntryMap(Struct, frozen=True, omit_defaults=True):
    """Where the wrong entries of one batch item lie. A cell is "#" (all), "+" (some) or "."."""

    case: str
    what: str  # the result, or what was computed from the results
    where: str  # in words
    shape: tuple[int, int]
    cell: tuple[int, int]  # the rows and columns that one cell stands for
    cells: tuple[str, ...]  # one string for each row of cells
    is_edge: bool = False  # a leading block is right, and what lies beyond it is wrong
    items: str = ""  # cells for the batch
    items_per_cell: int = 1
    batch: int = 1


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
    entry: int | None = None  # its place in the record's `known`
    extent: Extent = Extent()
    fingerprint: Fingerprint | None = None
    entries: EntryMap | None = None

    def complexity(self) -> tuple[int, int]:
        """A sort key: a group of findings is shown by its least complex one."""
        return len(self.traits), self.extent.min_size


class Bits(Struct, frozen=True, omit_defaults=True):
    """The precision that a probe saw at one shape."""

    shape: str
    delivered: float
    expected: float
    cause: str = ""


class CorpusResult(Struct, frozen=True, omit_defaults=True):
    """The result of one case of the fixed corpus, on which two runs' numerics are compared."""

    name: str
    inputs: str  # digests
    output: str
    error: float | None  # typical error in units of roundoff; None if it is not finite
    ok: bool


class Limits(Struct, frozen=True, omit_defaults=True):
    """Which calls a backend takes, by the name of an operand, a dimension or an option.

    A name that is left out has no limit.
    """

    layouts: dict[str, tuple[str, ...]] = {}
    multiple_of: dict[str, int] = {}
    max_size: dict[str, int] = {}
    sizes: dict[str, tuple[int, ...]] = {}  # only these, in ascending order
    batch: bool = True
    options: dict[str, tuple[str, ...]] = {}  # the values as Python source

    @property
    def restricts_sizes(self) -> bool:
        return bool(self.multiple_of or self.max_size or self.sizes)

    def refusal(self, name: str, size: int) -> str | None:
        """Why a dimension cannot have this size, if it cannot."""
        if size not in (listed := self.sizes.get(name, (size,))):
            return f"it takes {name} = {' or '.join(map(str, listed))}, not {size}"
        if size > (most := self.max_size.get(name, size)):
            return f"it takes {name} up to {most}, not {size}"
        if size % (step := self.multiple_of.get(name, 1)):
            return f"it takes {name} in multiples of {step}, not {size}"
        return None


class Reach(Struct, frozen=True, omit_defaults=True):
    """The sizes, layouts and keywords that the judged cases of a unit covered."""

    size: int = 0  # the largest matrix dimension
    divisor: int = 0  # the greatest common divisor of all matrix dimensions
    layouts: tuple[str, ...] = ()
    keywords: tuple[str, ...] = ()
    within: Limits | None = None  # the narrowest limits that hold them all


class Declaration(Struct, frozen=True, omit_defaults=True):
    """The limits and precision that a backend declared for one operation and dtype."""

    backend: str
    op: str
    dtype: str
    bits: int  # of the significand in which it computes
    max_exponent: int
    precision: str = ""
    max_size: int | None = None  # these three hold for every dimension or operand
    multiple_of: int = 1
    excluded_layouts: tuple[str, ...] = ()  # of those that its array library has
    keywords: tuple[str, ...] = ()
    limits: Limits | None = None  # in full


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
    advisory: bool = False  # the property can only warn, so its cases prove nothing right
    seconds: float = 0.0
    note: str = ""  # why it was declined or is incomplete, or whether results repeat
    findings: tuple[Finding, ...] = ()
    ratios: tuple[tuple[int, float], ...] = ()  # (size, the worst error / limit at that size)
    bits: tuple[Bits, ...] = ()
    corpus: tuple[CorpusResult, ...] = ()
    reach: Reach | None = None
    # For a user's backend, a sample of the declined cases, each as the limits that just hold it.
    declined_sample: tuple[Limits, ...] = ()
    varies: bool = False  # the note says what, other than the operands, changes a result's bits

    def key(self) -> Key:
        return self.backend, self.op, self.dtype, self.property


class VerifyRecord(Struct, frozen=True):
    """verify.json."""

    format: int
    environment: Environment
    results: list[VerifyResult]
    budget: str = "standard"
    seed: int = 0
    plan: RunPlan | None = None
    strict: bool = False
    user_backends: tuple[str, ...] = ()  # each operation that they define must have a case judged
    known: tuple[Known, ...] = ()  # the entries that applied to this run's backends and versions
    declarations: tuple[Declaration, ...] = ()
    with_bench: bool = False  # the run is not whole without a bench.json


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
    pace_us: tuple[float, ...] = ()  # of a fixed loop between the calls, one for each process
    device_pace_us: tuple[float, ...] = ()  # likewise, if the device time includes host time
    preempted: tuple[float, ...] = ()  # the share of each one's call time spent waiting for a core
    on_gpu: bool = False
    throttled: bool = False
    note: str = ""
    fresh: bool = False  # whether the operands were changed before each sample

    def key(self) -> Key:
        return self.backend, self.op, self.dtype, self.case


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
    plan: RunPlan | None = None
