"""Valid, well-conditioned random operands for any operation, cheap at any size."""

from harness.cases.recipe import Recipe
from harness.cases.valid import valid
from harness.cases.values import operand_values
from harness.contract.dtypes import Array, Shape


def random_operands(
    op: str, dtype: str, *, batch: Shape = (), m: int = 1, n: int = 1, k: int = 1, seed: int = 0
) -> tuple[Array, ...]:
    """Contiguous operands for the default options. General matrices need row exchanges.

    Products are (m,k)(k,n). A solver's matrix is n×n or m×n, with k right-hand sides or
    reflectors. Sizes that the operation does not have are ignored.
    """
    return tuple(operand_values(valid(Recipe(op, dtype, m, n, k, batch, seed=seed))))
