"""Reproduces one finding of linalg-harness. Exits with 0 once the fault is gone."""

# torch:cuda, bmm bfloat16: a (2, 1, 1), b (2, 1, 2); layout:out=inserted-axes, out
#
# bmm raised RuntimeError (at::cuda::blas::bgemm<at::BFloat16> argument ldc must be positive and
# less than 2147483647 but got 0), though the call is valid
# Likely cause: the strides of out are not honoured

import numpy as np
import torch


def bmm(a, b, *, out=None):
    return torch.bmm(a, b, out=out)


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


a = torch.tensor([[[0.36914062]], [[-0.06347656]]], dtype=torch.bfloat16, device="cuda")
b = torch.tensor(
    [
        [[0.68359375, -0.3203125]],
        [[-0.21191406, -0.6875]],
    ],
    dtype=torch.bfloat16,
    device="cuda",
)
out_memory = buffer(
    np.full((2, 1, 2), np.nan),
    torch.bfloat16,
    size=261,
    offset=128,
    strides=(2, 0, 1),
    fill=-1232.0,
)
out = view(out_memory, (2, 1, 2), offset=128, strides=(2, 0, 1))

given = [host(x) for x in (a, b)]

result = bmm(a, b, out=out)
torch.cuda.synchronize()

got = [host(x) for x in [result]]
assert [x.shape for x in got] == [(2, 1, 2)], [x.shape for x in got]
np.seterr(all="ignore")
a, b = given
exact = a @ b
# One rounding of the result, and the worst that any order of summing can do.
u = 2**-8 if "float32" not in str(result.dtype) else 2**-24
limit = u * abs(exact) + 3.59e-07 * (abs(a) @ abs(b)) + 7.058e-38
wrong = ~(abs(got[0] - exact) - limit <= 0)
at = tuple(int(i) for i in np.unravel_index(wrong.argmax(), wrong.shape))
assert not wrong[at], f"entry {at} is {got[0][at]}, not {exact[at]} ± {limit[at]:.2g}"

print("The fault is gone.")
