"""Set the `cuda` backend's times against its targets, as Markdown.

python scripts/targets.py runs/h200

docs/performance.md tells how to make that run.
"""

import argparse
import math
import sys
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, median

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from harness.contract.dtypes import HALF_DTYPES
from harness.contract.interface import SIGNATURES
from harness.operations.record import GIBIBYTE_OF_8X8, LONG_STACKS, MEDIUM_STACKS
from harness.records.folder import read_run
from harness.records.statistics import median_us
from harness.records.wording import figure, named_sizes

SOLVERS = ("solve", "inv", "cholesky", "cholesky_solve", "lstsq", "geqrf", "householder_product")
PRODUCTS = (*(op for op, one in SIGNATURES.items() if one.is_product), "scaled_mm")
REAL = ("float32", "float64")
LDL = ("ldl_factor", "ldl_solve")
SVD = ("svd", "svdvals")
UP_TO_128 = (3, 8, 16, 32, 64, 128)
NOISE = 0.05  # a loss no larger than this is a tie
HOST_TIME_LIMIT = 1.5
BANDWIDTH_SHARES = {"cholesky": 0.8, "solve": 0.6, "inv": 0.6}
OTHER_PEERS = ("magma", "cusolverdx")  # their times are shown, and left out of the speed-ups
TALL_SPEEDUPS = {f"1x16,m={2**20}": 30, f"1x128,m={2**17}": 2}  # of lstsq, over PyTorch
MULTIPLES_OF_BMM = {"geqrf": 2.5, "solve": 2.5, "cholesky": 0.8}
LAUNCH_MARGIN_US = 5
LARGEST_FUSED_PRODUCT = 16  # in 32 or more bits; the rest go to cuBLAS


@dataclass(frozen=True)
class Target:
    title: str
    ops: tuple
    orders: tuple
    each: float
    mean: float | None = None

    def covers(self, result):
        oblong_svd = result.op in SVD and "m=" in result.case
        usual = result.case not in (*LONG_STACKS, *TALL_SPEEDUPS) and not oblong_svd
        return usual and result.dtype in REAL and result.op in self.ops and result.n in self.orders


TARGETS = (
    Target("Solvers and QR, n ≤ 32", SOLVERS, (8, 16, 32), each=1.5, mean=4),
    Target("Solvers and QR, n = 64 and 128", SOLVERS, (64, 128), each=1, mean=2),
    Target("LDL, n ≤ 32", LDL, (8, 16, 32), each=1000),
    Target("LDL, n = 64 and 128", LDL, (64, 128), each=100),
    Target("LDL, n = 512", LDL, (512,), each=5),
    Target("`bmm`, n ≤ 16", ("bmm",), (8, 16), each=2),
    Target("`qr`, n ≤ 128", ("qr",), UP_TO_128, each=0.95, mean=12),
    Target("`svd` and `svdvals`, n ≤ 128", SVD, UP_TO_128, each=8, mean=60),
    Target("`eigh` and `eigvalsh`, n ≤ 128", ("eigh", "eigvalsh"), UP_TO_128, each=1.2, mean=5),
)
OTHERS = Target("Every other case", (), (), each=1 / (1 + NOISE))


@dataclass(frozen=True)
class Race:
    """One case: our result, and those of the peers that have a time."""

    ours: object
    peers: list

    def samples(self, peer):
        """Ours and the peer's, on one clock: device time for products if both have it."""
        if peer.op in PRODUCTS and self.ours.device_us and peer.device_us:
            return self.ours.device_us, peer.device_us
        return self.ours.call_us, peer.call_us

    @property
    def lost_every_round(self):
        """Whether some peer's slowest process beat our fastest."""
        pairs = map(self.samples, self.peers)
        return any(max(map(median, theirs)) < best_round(ours) for ours, theirs in pairs)

    @property
    def speedup(self):
        """The least over any peer. It is 0 if we failed."""
        if self.ours.status != "pass":
            return 0.0
        pairs = map(self.samples, self.peers)
        return min(median_us(theirs) / median_us(ours) for ours, theirs in pairs)

    @property
    def target(self):
        return next((target for target in TARGETS if target.covers(self.ours)), OTHERS)


def table(headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def best_round(samples):
    return min(map(median, samples), default=math.inf)


def met(condition):
    return "yes" if condition else "**no**"


def name(result):
    return f"`{result.op}` {result.dtype} {named_sizes(result.case)}"


def speedup_row(target, races):
    worst = min(races, key=lambda race: race.speedup)
    mean = geometric_mean(race.speedup for race in races) if worst.speedup else 0.0
    reached = sum(race.speedup >= target.each for race in races)
    wanted = f"each ≥ {figure(target.each)}×"
    clear = sum(race.speedup < target.each and race.lost_every_round for race in races)
    others = f"; {clear} of the others lose in every round" if target is OTHERS else ""
    return [
        target.title,
        f"mean ≥ {target.mean}×, {wanted}" if target.mean else wanted,
        f"mean {figure(mean)}×; {reached} of {len(races)} reach it{others}; "
        f"least {figure(worst.speedup)}× ({name(worst.ours)})",
        met(reached == len(races) and mean >= (target.mean or 0)),
    ]


def host_rows(races):
    pairs = [
        (race.ours.host_us, peer.host_us)
        for race in races
        if (race.ours.op, race.ours.case) == ("mm", "1x16") and race.ours.host_us
        if race.ours.dtype in REAL
        for peer in race.peers
        if peer.backend == "torch:cuda" and peer.host_us
    ]
    if pairs:
        usual = max(median_us(ours) / median_us(theirs) for ours, theirs in pairs)
        best = max(best_round(ours) / best_round(theirs) for ours, theirs in pairs)
        found = f"{usual:.2f}× in the worse type; {best:.2f}× between the best rounds"
        wanted = f"≤ {HOST_TIME_LIMIT} × PyTorch's"
        yield ["Host time of a 16×16 `mm`", wanted, found, met(usual <= HOST_TIME_LIMIT)]


def bandwidth_rows(races, rooflines):
    for ours in (race.ours for race in races):
        if ours.case not in GIBIBYTE_OF_8X8 or ours.status == "incomplete":
            continue
        copy, wanted = rooflines["gpu"].bandwidth_gbs, BANDWIDTH_SHARES[ours.op]
        call, device = (
            ours.bytes / (median_us(samples) or math.inf) / 1e3 / copy
            for samples in (ours.call_us, ours.device_us)
        )
        found = f"{call:.0%} of {copy:,.0f} GB/s in call time; {device:.0%} in device time"
        title = f"`{ours.op}`, 1 GiB of 8×8"
        yield [title, f"≥ {wanted:.0%} of copy bandwidth", found, met(call >= wanted)]


def paired(results, subject, backend):
    """Our result and that backend's, wherever both have a time."""
    for key, ours in results.items():
        theirs = results.get((backend, *key[1:]))
        if key[0] == subject and theirs and ours.status == theirs.status == "pass":
            yield ours, theirs


def tall_rows(results, subject):
    for ours, theirs in paired(results, subject, "torch:cuda"):
        if (ours.op, ours.dtype) == ("lstsq", "float32") and ours.case in TALL_SPEEDUPS:
            wanted = TALL_SPEEDUPS[ours.case]
            speedup = median_us(theirs.call_us) / median_us(ours.call_us)
            yield [
                name(ours),
                f"≥ {wanted}× PyTorch",
                f"{figure(speedup)}×",
                met(speedup >= wanted),
            ]


def medium_rows(results, subject):
    times = {
        (one.op, one.case): median_us(one.call_us)
        for one in results.values()
        if (one.backend, one.dtype, one.status) == (subject, "float32", "pass")
    }
    for op, most in MULTIPLES_OF_BMM.items():
        if all((one, case) in times for one in (op, "bmm") for case in MEDIUM_STACKS):
            multiples = [times[op, case] / times["bmm", case] for case in MEDIUM_STACKS]
            title = f"`{op}` float32 {'; '.join(map(named_sizes, MEDIUM_STACKS))}"
            found = map(figure, multiples)
            yield [title, f"≤ {most} × `bmm`'s time", ", ".join(found), met(max(multiples) <= most)]


def cusolverdx_times(results, subject):
    """Each case's name, with our device time and cuSolverDx's."""
    for ours, theirs in paired(results, subject, "cusolverdx"):
        if ours.device_us and theirs.device_us:
            yield name(ours), median_us(ours.device_us), median_us(theirs.device_us)


def cusolverdx_rows(results, subject):
    speedups = {case: theirs / ours for case, ours, theirs in cusolverdx_times(results, subject)}
    if speedups:
        worst = min(speedups, key=speedups.get)
        reached = sum(speedup >= OTHERS.each for speedup in speedups.values())
        found = f"mean {figure(geometric_mean(speedups.values()))}×; {reached} of {len(speedups)} "
        found += f"win or tie; least {figure(speedups[worst])}× ({worst})"
        title = "Against cuSolverDx, in device time"
        yield [title, "never slower", found, met(speedups[worst] >= OTHERS.each)]


def cusolverdx_section(results, subject):
    rows = [
        [case, figure(ours), figure(theirs), f"{figure(theirs / ours)}×"]
        for case, ours, theirs in cusolverdx_times(results, subject)
    ]
    if rows:
        yield "## Against cuSolverDx"
        yield "Median µs of device time, without a check of the status."
        yield table(["Case", subject, "cusolverdx", "Speed-up"], rows)


def launch_rows(results, subject):
    """Only short products, since a long one's time varies by more than the margin."""
    gaps = {
        name(ours): median_us(ours.call_us) - median_us(theirs.call_us)
        for ours, theirs in paired(results, subject, "torch:cuda")
        if ours.op in PRODUCTS and median_us(theirs.call_us) < 100
        if ours.n > LARGEST_FUSED_PRODUCT or ours.dtype in HALF_DTYPES
    }
    if gaps:
        worst = max(gaps, key=gaps.get)
        wanted = f"≤ PyTorch's + {LAUNCH_MARGIN_US} µs"
        reached = sum(gap <= LAUNCH_MARGIN_US for gap in gaps.values())
        found = f"median {median(gaps.values()):+.1f} µs; {reached} of {len(gaps)} reach it; "
        found += f"most {gaps[worst]:+.1f} µs ({worst})"
        yield [
            "Call time of cuBLAS products under 100 µs",
            wanted,
            found,
            met(gaps[worst] <= LAUNCH_MARGIN_US),
        ]


def time_cell(result):
    if result is None or result.status != "pass":
        return result.status if result else "-"
    on_device = result.op in PRODUCTS and result.device_us
    device = f" ({figure(median_us(result.device_us))})" if on_device else ""
    return figure(median_us(result.call_us)) + device


def case_row(race, backends, results):
    ours = race.ours
    found = [results.get((backend, *ours.key()[1:])) for backend in backends]
    times = map(time_cell, found)
    speedup = f"{figure(race.speedup)}×" if race.peers else "-"
    short = race.peers and race.speedup < race.target.each
    case = [f"`{ours.op}`", ours.dtype, named_sizes(ours.case)]
    return [*case, *times, f"**{speedup}**" if short else speedup]


def render(record, subject):
    results = {one.key(): one for one in record.results}
    peers = list(dict.fromkeys(key[0] for key in results if key[0] not in (subject, "reference")))
    races = []
    for key, ours in results.items():
        if key[0] == subject:
            theirs = [results.get((peer, *key[1:])) for peer in peers if peer not in OTHER_PEERS]
            timed = [one for one in theirs if one and one.status == "pass"]
            races.append(Race(ours, [] if ours.status == "incomplete" else timed))
    rows = [
        speedup_row(target, covered)
        for target in (*TARGETS, OTHERS)
        if (covered := [race for race in races if race.peers and race.target is target])
    ]
    rows += [*host_rows(races), *bandwidth_rows(races, record.rooflines)]
    for more in (tall_rows, medium_rows, cusolverdx_rows, launch_rows):
        rows += more(results, subject)
    unfinished = sum(race.ours.status == "incomplete" for race in races)
    without_peer = sum(not race.peers for race in races) - unfinished
    backends = [subject, *peers]
    return "\n\n".join(
        [
            f"# Times of `{subject}` and its peers",
            "; ".join(f"{part}: {kind}" for part, kind in record.environment.hardware.items())
            + ". The manual's page on performance has the method.",
            "## Targets",
            *(
                [f"**{unfinished} cases did not finish**, and are left out of the targets."]
                if unfinished
                else []
            ),
            "A speed-up is the best time of PyTorch, CuPy and JAX over ours. A mean is geometric. "
            f"A loss of up to {NOISE:.0%} is a tie. In {without_peer} cases no peer has a time.",
            table(["Cases", "Target", "Measured", "Met"], rows),
            *cusolverdx_section(results, subject),
            "## Every case",
            "Median µs of call time. Products have their device time in brackets, and go by it "
            "against a peer that has one. A dash marks a backend that lacks the case or skips it. "
            "A speed-up in bold misses its target.",
            table(
                ["Operation", "Type", "Case", *backends, "Speed-up"],
                [case_row(race, backends, results) for race in races],
            ),
        ]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run", type=Path)
    parser.add_argument("--backend", default="cuda")
    options = parser.parse_args()
    print(render(read_run(options.run).bench, options.backend))


if __name__ == "__main__":
    main()
