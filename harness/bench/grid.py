"""Which cases are timed, and how hard each is tried."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from harness.backends.names import PEERS
from harness.bench.sampler import Effort
from harness.bench.workload import Workload
from harness.cases.shape_spec import ShapeSpec, parse_shape
from harness.contract.dtypes import DTYPES, HALF_DTYPES
from harness.operations import Operation
from harness.operations.record import STACKS

Cases: TypeAlias = Callable[[Operation, str], Iterator[Workload]]  # of one operation and dtype

_LEAST_BATCH_BITS = 3
_MOST_TERMS_BITS = 12  # for each element, if the operation loops over all its dimensions


@dataclass(frozen=True)
class Grid:
    cases: Cases
    dtypes: tuple[str, ...]  # those that are timed unless others are asked for
    effort: Effort


def _sized(
    stacks: Sequence[tuple[int, int]],
    orders: Sequence[int],
    lengths: Sequence[int],
    volumes: Sequence[int],
) -> Cases:
    """(batch, n) for batched operations, n for single products, and lengths for vectors.

    For users' operations, `volumes` are about the elements of the largest array.
    """

    def cases(operation: Operation, dtype: str) -> Iterator[Workload]:
        if operation.definition:
            return (Workload.of(operation, dtype, _filling(operation, one)) for one in volumes)
        singles = lengths if len(operation.main.core) == 1 else orders
        sizes = [(1, n) for n in singles] if operation.signature.batching == "none" else stacks
        largest = operation.benchmarks.largest
        return (
            Workload.of(operation, dtype, ShapeSpec(batch, int(min(n, largest))))
            for batch, n in sizes
        )

    return cases


def _filling(operation: Operation, volume: int) -> ShapeSpec:
    """Every dimension is the same power of two, and a batch makes up the rest."""
    signature, bits = operation.signature, volume.bit_length() - 1
    arrays = (*signature.operands, *signature.results)
    rank = max(sum(not name.isdecimal() for name in one.core) for one in arrays)
    if rank == 0:
        return ShapeSpec(volume, 1)
    is_batched = signature.batching != "none"
    item_bits = min((bits + 1) // 2 * rank, bits - _LEAST_BATCH_BITS) if is_batched else bits
    order_bits = item_bits // rank
    if (summed := len(signature.dimensions) - rank) > 0:
        order_bits = min(order_bits, _MOST_TERMS_BITS // summed)
    return ShapeSpec(volume >> rank * order_bits if is_batched else 1, 2**order_bits)


_REAL = ("float32", "float64")
_STACKS = [(size.batch, size.n or 1) for size in map(parse_shape, STACKS)]


def _against_peers(operation: Operation, dtype: str) -> Iterator[Workload]:
    """The cases in which `cuda` is measured against PyTorch, CuPy and JAX."""
    if operation.definition:  # no peer has it
        yield from GRIDS["standard"].cases(operation, dtype)
        return
    listed = operation.benchmarks
    by_dtype = dict.fromkeys(HALF_DTYPES, listed.half) | {
        "float32": listed.real + listed.float32,
        "float64": listed.real,
        "float8_e4m3fn": listed.e4m3,
    }
    shapes = listed.complex if DTYPES[dtype].kind == "c" else by_dtype.get(dtype, ())
    for shape in shapes:
        workload = Workload.of(operation, dtype, parse_shape(shape))
        stage = _stage(workload, slow_peers=listed.slow_peers)
        without = listed.without | {peer for peer, at in listed.without_at if at == shape}
        yield replace(workload, without=without, stage=stage)
    for size in map(parse_shape, listed.alone if dtype == "float32" else ()):
        yield replace(Workload.of(operation, dtype, size), without=frozenset(PEERS))


def _stage(workload: Workload, *, slow_peers: bool) -> int:
    """The main cases go first. The largest are judged while a slow peer is being timed."""
    if DTYPES[workload.dtype].kind == "c" or workload.n.bit_count() > 1:
        return 3
    if slow_peers and workload.batch > 1:
        return 2
    return 1 if workload.n > 128 else 0


GRIDS = {
    "quick": Grid(
        _sized(
            ((256, 8), (16, 32), (1, 128)),
            (16, 64, 256),
            (2**10, 2**14, 2**18),
            (2**8, 2**12, 2**16),
        ),
        ("float32",),
        Effort(rounds=4, cap=0.1, warmup=0.003, samples=15),
    ),
    "standard": Grid(
        _sized(
            _STACKS[:1] + _STACKS[2:3] + _STACKS[4:],
            (16, 256, 1024, 4096),
            (2**12, 2**24),
            (2**14, 2**18, 2**22),
        ),
        _REAL,
        Effort(rounds=5, cap=0.4, warmup=0.008, samples=25),
    ),
    "deep": Grid(
        _sized(
            _STACKS,
            (16, 64, 256, 1024, 4096),
            (2**8, 2**12, 2**16, 2**20, 2**24),
            (2**12, 2**16, 2**20, 2**22, 2**24),
        ),
        tuple(DTYPES),
        Effort(rounds=8, cap=4.0, warmup=0.05, samples=50),
    ),
    "peers": Grid(
        _against_peers, tuple(DTYPES), Effort(rounds=1, cap=0.08, warmup=0.005, samples=13)
    ),
}
