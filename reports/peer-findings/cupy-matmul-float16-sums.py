"""cupy.matmul rounds the partial sums of a long float16 product to float16.

These integers sum exactly in float32, in any order, and the result fits float16.
"""

import cupy
import numpy as np

rng = np.random.default_rng(0)
left, right = rng.integers(1, 4, (4, 32768)), rng.integers(1, 4, (32768, 4))
order = rng.permutation(32768)
a = np.hstack([left, -left[:, order]])
b = np.vstack([right, right[order]])
assert not (a @ b).any()

result = cupy.matmul(cupy.asarray(a, "float16"), cupy.asarray(b, "float16")).get()

assert not result.any(), f"an entry is off by {abs(result).max()}, and should be 0"
print("The fault is gone.")
