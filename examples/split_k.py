"""A split-k matrix product in NumPy, which the tutorial arrives at.

harness verify examples/split_k.py
"""

import numpy as np

dtypes = ["float16"]
CHUNK = 64


def mm(a, b):
    total = np.zeros((a.shape[0], b.shape[1]), np.float32)
    for start in range(0, a.shape[1], CHUNK):
        part = slice(start, start + CHUNK)
        total += a[:, part].astype(np.float32) @ b[part].astype(np.float32)
    return total.astype(a.dtype)
