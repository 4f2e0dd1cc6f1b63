"""Reproduces one finding of linalg-harness. Exits with 0 once the fault is gone."""

# jax, solve complex128: a (2, 3, 3), b (2, 3, 3); scaled:small
#
# solve is wrong in batch item [1]: the backward error is 0.982, 6.74e+13 times its limit of
# 1.46e-14; entry [1, 0, 2] is (-10.528913317617237+24.13278317929379j), expected
# (0.06650965710322321-0.4241580301251705j)
# Likely cause: an intermediate value underflows or overflows, or meets an absolute threshold

import jax
import jax.numpy as jnp
import jax.scipy.linalg
import numpy as np


def unambiguous(b, a):
    """Keep matrices with one dimension fewer than `a` from being read as a batch of vectors."""
    return b[None] if 1 < b.ndim == a.ndim - 1 else b


@jax.jit
def solve(a, b):
    return jnp.linalg.solve(a, unambiguous(b, a))


def host(x):
    """A copy in NumPy, in a wider type."""
    x = np.asarray(x)
    return x.astype(int if x.dtype.kind == "i" else np.clongdouble)


def relative(error, size):
    """The largest error / size, where 0 / 0 is 0."""
    return np.max(np.where(error == 0, 0, error / size), initial=0)


def backward_error(a, x, b):
    """The residual of the worst column, beside the size of its terms."""
    return relative(abs(a @ x - b).max(0), (abs(a) @ abs(x) + abs(b)).max(0))


def solve_error(a, b, x):
    return backward_error(a, x, b)


jax.config.update("jax_enable_x64", True)

a = jnp.asarray(
    np.array(
        [
            [
                [
                    complex(4.604934358946296e-196, -3.3338133424377362e-195),
                    complex(1.319076452238497e-196, 1.8793073955441886e-196),
                    complex(-3.1573902346327394e-196, -1.0252225896804555e-196),
                ],
                [
                    complex(-2.3485498219700013e-196, -1.0867679297240949e-196),
                    complex(-9.596162680215015e-197, 3.3644580775018346e-196),
                    complex(-5.64912828092884e-197, 2.8141106715864253e-195),
                ],
                [
                    complex(-1.3599173870682685e-196, 2.847200300831554e-196),
                    complex(1.511872156431123e-195, -1.5687986478959897e-195),
                    complex(9.025231477894577e-197, 2.5263071743883414e-196),
                ],
            ],
            [
                [
                    complex(-1.4897579253638396e-196, -2.4474774180441224e-196),
                    complex(-1.9130425485720144e-196, 2.4983257308862208e-196),
                    complex(1.3071746204837859e-195, -2.0897462745512306e-195),
                ],
                [
                    complex(-2.0393902765703165e-196, 1.5460135642982132e-196),
                    complex(-2.079269633799442e-195, -1.8593931407553263e-195),
                    complex(-3.018615130981772e-197, 1.0225949787423458e-196),
                ],
                [
                    complex(3.1138085501650935e-195, 3.978861139128019e-196),
                    complex(3.694527395951465e-197, 2.643641039257267e-196),
                    complex(2.179884979775446e-196, 3.373256379557839e-196),
                ],
            ],
        ],
        np.complex128,
    )
)
b = jnp.asarray(
    np.array(
        [
            [
                [
                    complex(6.78345052746959e-196, -7.479583204034931e-196),
                    complex(7.592471279066759e-196, 1.319719682895539e-196),
                    complex(3.9912705167735234e-196, 3.9694020765330955e-196),
                ],
                [
                    complex(1.5021183852838554e-196, 7.716734668568276e-196),
                    complex(-2.2923445966648037e-196, -1.0637033178628005e-195),
                    complex(8.344469410258223e-196, 1.177286219632066e-195),
                ],
                [
                    complex(-1.869904738728773e-196, -5.62508682996245e-196),
                    complex(6.474636834702587e-196, 1.172542409218501e-195),
                    complex(5.546821685934857e-196, -1.1864826407274652e-195),
                ],
            ],
            [
                [
                    complex(1.587939345687686e-196, 1.1771930657870652e-195),
                    complex(-6.650682023381116e-196, -2.0932992013899072e-196),
                    complex(1.0714594315384522e-195, 3.840154760214856e-196),
                ],
                [
                    complex(-7.007668475272977e-196, 4.3088345241866745e-196),
                    complex(-9.816761634892917e-196, 4.346768743869931e-196),
                    complex(-6.48806342535297e-196, -7.038888421412426e-196),
                ],
                [
                    complex(-7.48571747725893e-196, -1.1139752335863956e-195),
                    complex(-1.6447597148604654e-196, 9.162979499794404e-197),
                    complex(2.4741409438775595e-196, -1.026031377053554e-195),
                ],
            ],
        ],
        np.complex128,
    )
)

given = [host(x) for x in (a, b)]

result = solve(a, b)
jax.block_until_ready(result)

got = [host(x) for x in [result]]
assert [x.shape for x in got] == [(2, 3, 3)], [x.shape for x in got]
np.seterr(all="ignore")
ranked = zip(given + got, [2, 2, 2], strict=True)
stacks = [np.broadcast_to(x, (2, *x.shape[x.ndim - r :])) for x, r in ranked]
for item in np.ndindex(2):
    error = solve_error(*(x[item] for x in stacks))
    assert error <= 2.44e-15, f"in item {item} the error is {error:.3g}, and its limit 2.44e-15"

print("The fault is gone.")
