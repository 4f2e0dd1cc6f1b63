"""Reproduces one finding of linalg-harness. Exits with 0 once the fault is gone."""

# jax, slogdet complex128: a (2, 2); scaled:tiny
#
# slogdet is wrong: the relative error is 1, 1.09e+12 times its limit of 9.14e-13; the result is 0j,
# expected (0.42477608838498027-0.9052984451198154j)
# Likely cause: an intermediate value underflows or overflows, or meets an absolute threshold

import jax
import jax.numpy as jnp
import jax.scipy.linalg
import numpy as np


@jax.jit
def slogdet(a):
    return jnp.linalg.slogdet(a)


def host(x):
    """A copy in NumPy, in a wider type."""
    x = np.asarray(x)
    return x.astype(int if x.dtype.kind == "i" else np.clongdouble)


def slogdet_error(a, sign, logabsdet):
    """The error over what moving a by its own norm could do, to first order."""
    if not a.size:
        return abs(sign - 1) + abs(logabsdet)
    assert (sign == 0) == (logabsdet == -np.inf), "only a sign of 0 goes with -inf"
    assert sign == 0 or abs(abs(sign) - 1) < 1e-3, "the sign does not have modulus 1"
    if not (a.any(0).all() or a.any(1).all()):
        return np.inf if sign != 0 else 0
    scale = abs(a).max()
    sigma = np.linalg.svd((a / scale).astype(complex), compute_uv=False).clip(1e-17)
    a, exact, log = a.copy(), 1, 0
    for k in range(len(a)):  # Gaussian elimination
        row = k + abs(a[k:, k]).argmax()
        a[[k, row]], pivot = a[[row, k]], a[row, k]
        exact, log = exact * np.sign(pivot) * (1 if row == k else -1), log + np.log(abs(pivot))
        a[k + 1 :] -= np.outer(a[k + 1 :, k] / (pivot or 1), a[k])
    size = np.log(sigma * scale)
    allowed = size.sum() + np.log(sigma[0] * (1 / sigma).sum() + abs(size).sum())
    return abs(sign * np.exp(logabsdet.real - allowed) - exact * np.exp(log - allowed))


jax.config.update("jax_enable_x64", True)

a = jnp.asarray(
    np.array(
        [
            [
                complex(1.9388184206750666e-292, 3.3363579621680056e-294),
                complex(-2.2768005305112242e-293, -2.3980536925786223e-293),
            ],
            [
                complex(1.5538403207605285e-293, 2.0472939281758448e-293),
                complex(6.219297247400578e-293, -1.4163065201748358e-292),
            ],
        ],
        np.complex128,
    )
)

given = [host(x) for x in (a,)]

result = slogdet(a)
jax.block_until_ready(result)

got = [host(x) for x in result]
assert [x.shape for x in got] == [(), ()], [x.shape for x in got]
np.seterr(all="ignore")
error = slogdet_error(*given, *got)
assert error <= 2.22e-15, f"the error is {error:.3g}, and its limit 2.22e-15"

print("The fault is gone.")
