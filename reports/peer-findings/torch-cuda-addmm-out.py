"""Reproduces one finding of linalg-harness. Exits with 0 once the fault is gone."""

# torch:cuda, addmm float32: c (1, 2), a (1, 2), b (2, 2); layout:out=column-major, out
#
# addmm raised RuntimeError (CUDA error: CUBLAS_STATUS_INVALID_VALUE when calling
# `cublasLtMatmulAlgoGetHeuristic( ltHandle, computeDesc.descriptor(), Adesc.descriptor(),
# Bdesc.descriptor(), Cdesc.descriptor(), Cdesc.descriptor(), preference.descriptor(), 1,
# &heuristicResult, &returnedResult)`), though the call is valid
# Likely cause: the strides of out are not honoured

import numpy as np
import torch


def addmm(c, a, b, *, beta=1, alpha=1, out=None):
    return torch.addmm(c, a, b, beta=beta, alpha=alpha, out=out)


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


c = torch.tensor([[-0.048633646, -0.3232186]], dtype=torch.float32, device="cuda")
a = torch.tensor([[0.459797, 0.3868299]], dtype=torch.float32, device="cuda")
b = torch.tensor(
    [
        [0.88384205, -0.8806959],
        [0.38104194, 0.84479505],
    ],
    dtype=torch.float32,
    device="cuda",
)
out_memory = buffer(
    np.full((1, 2), np.nan), torch.float32, size=259, offset=128, strides=(1, 1), fill=-1234.0
)
out = view(out_memory, (1, 2), offset=128, strides=(1, 1))

given = [host(x) for x in (c, a, b)]

result = addmm(c, a, b, out=out)
torch.cuda.synchronize()

got = [host(x) for x in [result]]
assert [x.shape for x in got] == [(1, 2)], [x.shape for x in got]
np.seterr(all="ignore")
c, a, b = given
exact = a @ b + c
# One rounding of the result, and the worst that any order of summing can do.
u = 2**-24
limit = u * abs(exact) + 4.768e-07 * (abs(a) @ abs(b) + abs(c)) + 9.404e-38
wrong = ~(abs(got[0] - exact) - limit <= 0)
at = tuple(int(i) for i in np.unravel_index(wrong.argmax(), wrong.shape))
assert not wrong[at], f"entry {at} is {got[0][at]}, not {exact[at]} ± {limit[at]:.2g}"

print("The fault is gone.")
