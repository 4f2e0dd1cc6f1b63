"""torch.linalg.solve_triangular returns -x if b is a lazily negated view and is also `out`.

The imaginary part of a lazy conjugate is such a view. PyTorch documents that b may be `out`.
"""

import torch

a = torch.tensor([[2.0]], device="cuda")
b = torch.tensor([[-6j]], device="cuda").conj().imag
assert b.item() == 6

x = torch.linalg.solve_triangular(a, b, upper=False, out=b)

assert x.item() == 3, f"x is {x.item()}, not 3"
print("The fault is gone.")
