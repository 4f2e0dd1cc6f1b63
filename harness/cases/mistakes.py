"""Wrong calls: each is a valid one with a single rule broken."""

from dataclasses import replace

import numpy as np

from harness.cases.layouts import lay_out
from harness.cases.operand import Operand
from harness.cases.recipe import Recipe
from harness.cases.roles import CASTS
from harness.contract.dtypes import DTYPES, Array

# No library gives these shapes a meaning. The other mistakes are legal somewhere.
MEANINGLESS = ("inner-size", "batch-size", "addend-size")
OF_TYPE = ("mixed-types", "out-type")
OF_OUT = ("out-shape", "out-broadcasts", "out-read-only", "out-overlaps-itself", "out-type")


def mistakes(op: str) -> list[str]:
    """Those that can be made in calling `op`."""
    cast = CASTS[op]
    contents = {role.content for role in cast.roles}
    several = len(cast.roles) > 1
    possible = {
        "inner-size": several,
        "batch-size": several and cast.batching != "none",
        "addend-size": "addend" in contents,
        "batch-of-one": cast.batching in ("equal", "summed"),
        "not-square": cast.matrix.core == "nn",
        "too-wide": "reflectors" in contents,
        "pivot-count": "pivots" in contents,
        "too-few-axes": True,
        "too-many-axes": cast.batching != "broadcast",
        "mixed-types": several,
        **dict.fromkeys(OF_OUT, cast.result is not None),
    }
    if cast.result == "":
        possible["out-overlaps-itself"] = False
    return [name for name, applies in possible.items() if applies]


def _doubled(values: Array, axis: int) -> Array:
    """Longer rather than shorter, so that a kernel that does not check stays inside its arrays."""
    return np.concatenate([values, values], axis)


def spoil_operands(recipe: Recipe, values: list[Array]) -> None:
    first, last = recipe.cast.roles.index(recipe.cast.matrix), values[-1]
    match recipe.mistake:
        case "inner-size":
            values[-1] = _doubled(last, -len(recipe.cast.roles[-1].core))
        case "batch-size":
            values[-1] = _doubled(last, 0)
        case "addend-size":
            values[0] = _doubled(values[0], -1)
        case "batch-of-one":
            values[-1] = last[:1]
        case "not-square":
            values[0] = _doubled(values[0], -1)
        case "too-wide":
            values[0] = np.tile(values[0], recipe.m + 1)
        case "pivot-count":
            values[1] = _doubled(values[1], -1)
        case "too-few-axes":
            keep = 0 if recipe.op in ("matmul", "dot", "vdot") else 1
            values[first] = np.asarray(values[first][(0,) * (values[first].ndim - keep)])
        case "too-many-axes":
            values[first] = values[first][None]
        case "mixed-types":
            values[-1] = last.astype(_another_type(recipe.dtype))


def _another_type(dtype: str) -> np.dtype[np.generic]:
    return DTYPES["complex64" if dtype == "complex128" else "complex128"]


def spoil_out(recipe: Recipe, out: Operand) -> Operand:
    values = out.value()
    match recipe.mistake:
        case "out-shape":
            return lay_out(_doubled(np.atleast_1d(values), -1), 2, (), 0)
        case "out-broadcasts":
            return lay_out(np.stack([values, values]), 2, (), 0)
        case "out-read-only":
            return replace(out, readonly=True)
        case "out-overlaps-itself":
            return replace(out, strides=(1,) * len(out.shape))
        case "out-type":
            return lay_out(values.astype(_another_type(recipe.dtype)), 2, (), 0)
    return out
