"""A Triton matrix product that handles only whole 16×16 tiles of contiguous operands, and says so.

harness verify examples/triton_matmul.py
"""

import torch
import triton
import triton.language as tl

TILE = 16

arrays = "torch:cuda"
dtypes = ["float16", "bfloat16", "float32"]
precision = "tf32"  # what tl.dot makes of float32 by default; without this line, it is a failure
limits = {"layouts": ["contiguous"], "multiple_of": TILE}


@triton.jit
def product(a, b, c, n, k, TILE: tl.constexpr):
    tile = tl.program_id(0).to(tl.int64)
    steps = tl.arange(0, TILE).to(tl.int64)
    rows = tile // (n // TILE) * TILE + steps
    columns = tile % (n // TILE) * TILE + steps
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, k, TILE):
        inner = start + steps
        left = tl.load(a + rows[:, None] * k + inner[None, :])
        right = tl.load(b + inner[:, None] * n + columns[None, :])
        total = tl.dot(left, right, total)
    tl.store(c + rows[:, None] * n + columns[None, :], total.to(c.dtype.element_ty))


def mm(a, b):
    (m, k), n = a.shape, b.shape[1]
    c = torch.empty((m, n), dtype=a.dtype, device=a.device)
    if c.numel():
        product[(c.numel() // TILE**2,)](a, b, c, n, k, TILE)
    return c
