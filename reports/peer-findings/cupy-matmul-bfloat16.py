"""cupy.matmul raises TypeError for stacks of bfloat16 matrices, though it takes single ones."""

import cupy
import ml_dtypes
import numpy as np

a = cupy.asarray(np.ones((2, 3, 3), ml_dtypes.bfloat16))
assert (cupy.matmul(a[0], a[0]).get() == 3).all()
assert (cupy.matmul(a, a).get() == 3).all()
print("The fault is gone.")
