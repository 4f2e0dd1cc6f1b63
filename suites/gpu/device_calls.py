"""Calls of the cuda backend on random operands. Run as a module, it tries every kernel once."""

import numpy as np

import harness
from harness.accelerated import cuda
from harness.accelerated.cuda.planning import fused, helpers
from harness.accelerated.cuda.planning.dispatch import TABLE
from harness.contract.dtypes import LAPACK_DTYPES
from suites.recipes import random_operands
from suites.unit.operations.test_scaled_mm import operands as quantized_operands

SOLVERS = list(TABLE)


def operands(op, dtype, items, n):
    return random_operands(op, dtype, batch=(items,), m=n, n=n, k=min(n, 5))


def gaussian(dtype, *shape):
    real, imaginary = np.random.default_rng(shape).standard_normal((2, *shape))
    return (real + 1j * imaginary if dtype.startswith("complex") else real).astype(dtype)


def upload(arrays):
    import cupy

    # Without `blocking`, a copy could land after what a test then queues on another stream.
    return [cupy.asarray(np.ascontiguousarray(array), blocking=True) for array in arrays]


def assert_right(op, dtype, items, n, functions=cuda, **options):
    host = operands(op, dtype, items, n)
    harness.assert_correct(op, host, getattr(functions, op)(*upload(host), **options), **options)


def assert_all_ran(instances):
    """Each source in each of its scopes, so that a new kernel cannot miss the sanitizer."""
    from harness.accelerated.cuda.device import _loaded

    ran = {(kernel.name, kernel.scope) for kernel, _ in _loaded}
    missed = {(kernel.name, kernel.scope) for kernel in instances} - ran
    assert not missed, missed


def try_every_kernel():
    """A few items, so that a block has idle threads, in each bucket and each scope."""
    for dtype in LAPACK_DTYPES:
        for n in (7, 13):
            assert_right("baddbmm", dtype, 3, n)
            assert_right("baddbmm", dtype, 1, n)
        for op in SOLVERS:
            options = {"upper": True, "hermitian": True} if op == "ldl_factor" else {}
            for n in (7, 8, 13, 27, 41):
                assert_right(op, dtype, 3, n, **options)
        for n in (10, 20, 70):  # in tiles whose order is no power of two
            assert_right("qr", dtype, 3, n)
    for op in SOLVERS:
        assert_right(op, "complex128", 1, 125, cuda.forced("fused"))
    for op in ("lu_solve", "lstsq", "geqrf", "cholesky"):
        assert_right(op, "float32", 3, 7, cuda.forced("batched"))
    assert_right("lu_solve", "float32", 2, 41, cuda.forced("looped"))
    for dtype in ("float32", "complex128"):
        for op in ("solve", "det", "cholesky", "geqrf", "householder_product", "qr", "lstsq"):
            assert_right(op, dtype, 2, 70, cuda.forced("blocked"))
        a, b = gaussian(dtype, 2051, 5), gaussian(dtype, 2051, 3)
        harness.assert_correct("lstsq", (a, b), cuda.lstsq(*upload([a, b])))
        harness.assert_correct("geqrf", (a,), cuda.geqrf(*upload([a])))
    assert_right("cholesky", "float32", 2, 130)
    assert_right("cholesky", "complex128", 2, 100)  # which no tile takes
    assert_right("qr", "float32", 2, 100)
    assert_right("baddbmm", "float16", 3, 20)
    for m, n in (20, 1), (40, 1), (2500, 6):  # which no tile takes
        a = gaussian("complex128", 3, m, n)
        harness.assert_correct("qr", (a,), cuda.forced("fused").qr(*upload([a])))
    host = quantized_operands(5, 130, 70, "row", ("int8", "int8"))
    product = cuda.scaled_mm(*upload(host), scaling="row")
    harness.assert_correct("scaled_mm", host, product, scaling="row")


if __name__ == "__main__":
    import cupy

    cupy.cuda.set_allocator(None)  # a pool would hide accesses just outside an array
    try_every_kernel()
    assert_all_ran([*fused.instances(), *helpers.instances()])
    print("every result was right")
