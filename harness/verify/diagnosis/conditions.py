"""What a case's traits stand for. Traits that expose the same faults are one condition."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from enum import IntEnum

from harness.cases.recipe import Recipe


class Weight(IntEnum):
    """How much it says about a fault that it needs a condition."""

    DECISIVE = 0
    TELLING = 1  # but another convention may say more
    REVEALING = 2  # it makes any error easier to see, and so does not tell faults apart
    COMMON = 3


@dataclass(frozen=True)
class Condition:
    name: str
    cause: str = ""  # the likely one, for a case that passes without the condition
    weight: Weight = Weight.DECISIVE
    is_hard: bool = False  # values on which algorithms lose accuracy


THREADS = Condition(
    "library threads", "the work is split wrongly among threads, or they race: one thread is right"
)


def _each(starts: str, condition: Condition) -> dict[str, Condition]:
    return dict.fromkeys(starts.split(), condition)


_HARD_VALUES = Condition("hard values", weight=Weight.REVEALING, is_hard=True)
_MAGNITUDES = "very large or small values"
_LAZY = "the flag of a lazy view is ignored, and the memory under it is used as it is"

# Each table goes by the beginning of a word, and the first match decides.
_LAYOUTS = {
    "negated": Condition("a negated view", f"{_LAZY}: call resolve_neg()"),
    "conjugated": Condition("a conjugated view", f"{_LAZY}: call resolve_conj()"),
    "offset": Condition("a misaligned array", "an array is taken to be aligned"),
    "read-only": Condition("a read-only operand", "an operand is opened for writing"),
    "far-": Condition("distant entries", "an offset is computed in 32 bits"),
}
_TRAITS = {
    "out=c": Condition("out=c", "in place, c is overwritten before it is read"),
    **_each(
        "out= out~",
        Condition("out on an operand", "out is written while the operand under it is still needed"),
    ),
    "b=a": Condition("operands in one buffer", "operands in one buffer are taken to be equal"),
    "scaled:": Condition(
        _MAGNITUDES,
        "an intermediate value underflows or overflows, or meets an absolute threshold",
    ),
    **_each("nan: inf:", Condition("NaN or Inf", "NaN or Inf in an operand is mishandled")),
    "layout:out=": Condition("a strided out", "the strides of out are not honoured"),
    "layout:": Condition("a strided operand", "the strides of an operand are not honoured"),
    "vector:": Condition("a 1-D operand", "a 1-D operand is mishandled"),
    "unread:": Condition(
        "ignored entries", "entries that must be ignored are read", Weight.TELLING
    ),
    "sides:": _HARD_VALUES,
}
_WORDS = {  # whole ones, since an option may have any name
    "empty": Condition("an empty dimension", "an empty dimension is mishandled"),
    "broadcast": Condition("broadcasting", "an operand is not broadcast"),
    "out": Condition("out", "the old contents of out are read, or a part of it is never written"),
    "wide": Condition("a wide matrix", "a wide matrix is mishandled", Weight.TELLING),
    "batched": Condition("a batch", "the items of a batch are skipped or mixed up", Weight.COMMON),
}
_MATRIX_FAMILIES = {
    **_each(
        "clustered close repeated all-equal glued",
        Condition(
            "close values",
            "close values come out of order, their vectors are not orthogonal, "
            "or the iteration stops too soon",
            is_hard=True,
        ),
    ),
    **_each(
        "rank-one half-rank one-zero zero-c zeros constant",
        Condition("a low rank", "a matrix without full rank is mishandled", is_hard=True),
    ),
    **_each(
        "symmetric hermitian definite nearly-definite",
        Condition("symmetry", "a shortcut for symmetric or definite matrices is wrong"),
    ),
    **_each(
        "diagonal upper lower tridiagonal",
        Condition("many zeros", "a triangular or banded matrix is mishandled", Weight.TELLING),
    ),
}
_OTHER_FAMILIES = {
    "smallest-values": Condition("subnormal 8-bit values", "they are flushed to zero, or misread"),
    "largest-values": Condition("the largest 8-bit values", "they are clamped, or a sum saturates"),
    "zero-scales": Condition("a scale of 0", "a scale is divided by, or clamped"),
    "e5m2-b": Condition("b in float8_e5m2", "the type of b is taken for granted"),
    **_each(
        "small tiny minute zeros",
        Condition(
            _MAGNITUDES,
            "zeros or very small values are mishandled, as by a wrong eps",
            is_hard=True,
        ),
    ),
    **_each(
        "large peaked above below far outliers",
        Condition(
            _MAGNITUDES, "large values, or values far from zero, overflow or cancel", is_hard=True
        ),
    ),
}
_ORDER = [*_LAYOUTS.values(), *_TRAITS.values(), *_WORDS.values()]


def conditions_of(recipe: Recipe, but: Collection[str] = ()) -> set[Condition]:
    """Those of all its traits, but for these."""
    return {_condition(trait, recipe) for trait in recipe.traits if trait not in but}


def _condition(trait: str, recipe: Recipe) -> Condition:
    if trait in recipe.option_traits:
        option = trait.partition("=")[0]
        return Condition(option, f"`{option}` is mishandled", Weight.TELLING)
    kind, _, value = trait.partition(":")
    if kind == "family":
        families = _MATRIX_FAMILIES if recipe.operation.matrix else _OTHER_FAMILIES
        return _look_up(value, families) or _HARD_VALUES
    layout = _look_up(value.partition("=")[2], _LAYOUTS) if kind == "layout" else None
    return layout or _WORDS.get(trait) or _look_up(trait, _TRAITS) or Condition(kind)


def _look_up(word: str, table: dict[str, Condition]) -> Condition | None:
    return next((one for start, one in table.items() if word.startswith(start)), None)


def most_telling(conditions: Iterable[Condition]) -> list[Condition]:
    """The first names the cause. A batch and hard values count only where there is nothing else."""
    ranked = sorted(conditions, key=_rank)
    return [one for one in ranked if one.weight < Weight.REVEALING] or ranked[:1]


def _rank(condition: Condition) -> tuple[int, int, str]:
    place = _ORDER.index(condition) if condition in _ORDER else len(_ORDER)
    return condition.weight, place, condition.name
