"""With MAGMA, batched torch.linalg.solve gives wrong results when three threads call it at once."""

import sys
from concurrent.futures import ThreadPoolExecutor

import torch

torch.backends.cuda.preferred_linalg_library("magma")
torch.manual_seed(0)
systems = [(torch.randn(4, 5, 5).cuda(), torch.randn(4, 5, 3).cuda()) for _ in range(3)]
alone = [torch.linalg.solve(a, b) for a, b in systems]


def repeated(system):
    return torch.stack([torch.linalg.solve(*system) for _ in range(300)])


sys.setswitchinterval(1e-6)  # or a short call would finish undisturbed
with ThreadPoolExecutor(3) as pool:
    for together, expected in zip(pool.map(repeated, systems), alone, strict=True):
        torch.testing.assert_close(together, expected.expand_as(together))
print("The fault is gone.")
