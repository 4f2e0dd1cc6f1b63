"""Reproduces one finding of linalg-harness. Exits with 0 once the fault is gone."""

# torch:cuda, mm float32: a (1, 3), b (3, 5); layout:b=far-elements
#
# The process had to be replaced, as the CUDA context is unusable: CUDA error: an illegal memory
# access was encountered.

import numpy as np
import torch


def mm(a, b, *, out=None):
    return torch.mm(a, b, out=out)


def buffer(values, dtype, size, offset, strides, fill):
    """Flat memory that holds the values at this offset and these strides, and `fill` elsewhere."""
    at = offset + np.tensordot(strides, np.indices(np.shape(values)), 1).astype(int)
    memory = np.zeros(size, np.asarray(values).dtype)
    if fill:  # zeros take no memory until they are written
        memory[:] = fill
    memory[at] = values
    return torch.tensor(memory, dtype=dtype, device="cuda")


def view(memory, shape, offset, strides):
    return memory.as_strided(shape, strides, offset)


def host(x):
    """A copy in NumPy, in a wider type."""
    x = np.array(x.tolist()).reshape(x.shape)
    return x.astype(int if x.dtype.kind == "i" else np.float64)


a = torch.tensor([[-0.34605545, 0.9745537, -0.36257833]], dtype=torch.float32, device="cuda")
b_memory = buffer(
    [
        [0.5770979, 0.739793, -0.21783039, -0.124236256, -0.2545022],
        [-0.7860928, -0.042069092, -0.5172957, -0.4857095, -0.6305369],
        [-0.6122709, 0.6276553, -0.15403162, -0.488159, 0.1818057],
    ],
    torch.float32,
    size=2147484288,
    offset=128,
    strides=(1073741952, 1),
    fill=0,
)
b = view(b_memory, (3, 5), offset=128, strides=(1073741952, 1))

given = [host(x) for x in (a, b)]

result = mm(a, b)
torch.cuda.synchronize()

got = [host(x) for x in [result]]
assert [x.shape for x in got] == [(1, 5)], [x.shape for x in got]
np.seterr(all="ignore")
a, b = given
exact = a @ b
# One rounding of the result, and the worst that any order of summing can do.
u = 2**-24
limit = u * abs(exact) + 5.96e-07 * (abs(a) @ abs(b)) + 1.175e-37
wrong = ~(abs(got[0] - exact) - limit <= 0)
at = tuple(int(i) for i in np.unravel_index(wrong.argmax(), wrong.shape))
assert not wrong[at], f"entry {at} is {got[0][at]}, not {exact[at]} ± {limit[at]:.2g}"

print("The fault is gone.")
