"""Short mantissas and raw pointers, imitated in NumPy without leaving any allocation."""

import numpy as np


def keep_bits(x, bits, rounding=np.rint):
    """Real `x` with a mantissa of that many bits."""
    mantissa, exponent = np.frexp(x)
    return np.ldexp(rounding(np.ldexp(mantissa, bits)), exponent - bits)


def tf32(x):
    return keep_bits(x, 11)


def single(x):
    return x.astype(np.complex64 if x.dtype.kind == "c" else np.float32)


def double(x):
    return x.astype(np.complex128 if x.dtype.kind == "c" else np.float64)


def strides(x):
    """In elements."""
    return tuple(stride // x.itemsize for stride in x.strides)


def memory(x):
    """The whole allocation that holds `x`, flat, and the index of x's first element in it."""
    owner, link = x, x
    while (link := getattr(link, "base", None)) is not None:
        owner = link if isinstance(link, np.ndarray) else owner
    start, skew = divmod(x.ctypes.data - owner.ctypes.data, x.itemsize)
    raw = owner.ravel("K").view(np.uint8)[skew:]
    return raw[: len(raw) - len(raw) % x.itemsize].view(x.dtype), start


def _addresses(start, shape, steps):
    offsets = zip(np.indices(shape, sparse=True), steps, strict=True)
    return np.asarray(start + sum(index * step for index, step in offsets))


def load(x, *, shape=None, steps=None, shift=0):
    """What a kernel reads through x's pointer, given the wrong shape, strides or start."""
    if x.size == 0:
        return np.zeros(shape or x.shape, x.dtype)
    flat, start = memory(x)
    return flat.take(_addresses(start + shift, shape or x.shape, steps or strides(x)), mode="clip")


def store(x, values, *, steps=None, shift=0):
    """Write through x's pointer. Whatever would fall outside the allocation is dropped."""
    if x.size:
        flat, start = memory(x)
        where = _addresses(start + shift, values.shape, steps or strides(x))
        inside = (where >= 0) & (where < len(flat))
        flat[where[inside]] = values[inside]
