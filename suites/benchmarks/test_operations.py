import pytest

from harness.records.statistics import best_clock, samples_of


class Stopwatch:
    """A timer for pytest-benchmark that shows samples which were taken in other processes."""

    now = 0.0

    @classmethod
    def read(cls):
        return cls.now

    @classmethod
    def replay(cls, benchmark, seconds):
        samples = iter(seconds)

        def advance():
            cls.now += next(samples)

        benchmark.pedantic(advance, rounds=len(seconds))


@pytest.mark.benchmark(timer=Stopwatch.read)
def test_speed(benchmark, results, key):
    result = results[key]
    if result.status == "unsupported":
        pytest.skip(result.note)
    assert result.status == "pass", result.note

    clock = best_clock(result)
    benchmark.group = f"{result.op} {result.dtype} {result.case}"
    benchmark.extra_info.update(clock=clock, flops=result.flops, bytes=result.bytes)
    Stopwatch.replay(benchmark, [us / 1e6 for one in samples_of(result, clock) for us in one])
