"""Reproduces one finding of linalg-harness. Exits with 0 once the fault is gone."""

# jax, dot bfloat16: x (8,), y (8,); family:cancelling
#
# dot delivers 9 bits of 24 at 8, sums; dot is wrong: the error is 60, 62.1 times its limit of
# 0.966; the result is 288.0, expected 228.0
# Likely cause: partial sums are rounded to bfloat16

import jax
import jax.numpy as jnp
import jax.scipy.linalg
import numpy as np


@jax.jit
def dot(x, y):
    return jnp.dot(x, y)


def host(x):
    """A copy in NumPy, in a wider type."""
    x = np.asarray(x)
    return x.astype(int if x.dtype.kind == "i" else np.float64)


x = jnp.asarray(np.array([117.0, 80.0, 70.0, 82.0, -116.0, -69.0, -83.0, -79.0], jnp.bfloat16))
y = jnp.asarray(np.array([89.0, 115.0, 92.0, 68.0, 89.0, 92.0, 68.0, 115.0], jnp.bfloat16))

given = [host(x) for x in (x, y)]

result = dot(x, y)
jax.block_until_ready(result)

got = [host(x) for x in [result]]
assert [x.shape for x in got] == [()], [x.shape for x in got]
np.seterr(all="ignore")
x, y = given
exact = x @ y
# These integers sum exactly in any order: only the result may be rounded.
u = 2**-8 if "float32" not in str(result.dtype) else 2**-24
limit = np.ldexp(u, np.frexp(abs(exact))[1] - 1) * (exact != 0)
wrong = ~(abs(got[0] - exact) - limit <= 0)
at = tuple(int(i) for i in np.unravel_index(wrong.argmax(), wrong.shape))
assert not wrong[at], f"entry {at} is {got[0][at]}, not {exact[at]} ± {limit[at]:.2g}"

print("The fault is gone.")
