"""jax.numpy.linalg.qr on the GPU returns NaN for a batch of constant complex matrices."""

import jax
import jax.numpy as jnp

jax.config.update("jax_enable_x64", True)

a = jnp.full((64, 25, 19), 0.3 + 0.7j)

q, r = jnp.linalg.qr(a)

assert jnp.isfinite(q).all() and jnp.isfinite(r).all(), "the factors hold NaN"
print("The fault is gone.")
