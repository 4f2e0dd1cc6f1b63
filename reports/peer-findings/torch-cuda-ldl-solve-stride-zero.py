"""On CUDA, torch.linalg.ldl_solve raises for a 1×1 factor whose strides are 0."""

import torch

ld, pivots = torch.linalg.ldl_factor(torch.tensor([[2.0]], device="cuda"))
ld = ld[0, 0].expand(1, 1)

x = torch.linalg.ldl_solve(ld, pivots, torch.tensor([[4.0]], device="cuda"))

assert x.item() == 2, f"x is {x.item()}, not 2"
print("The fault is gone.")
