"""With MAGMA, slogdet of a constant matrix gives a sign of ±1 and no finite logarithm."""

import torch

torch.backends.cuda.preferred_linalg_library("magma")

sign, logarithm = torch.linalg.slogdet(torch.full((8, 8), 1.4075322, device="cuda"))

is_zero = sign == 0 and logarithm == -torch.inf
assert is_zero or logarithm.isfinite(), f"the sign is {sign}, and the logarithm {logarithm}"
print("The fault is gone.")
