"""A test case in a few words and numbers, from which its arrays are built."""

from math import prod

from msgspec import Struct

from harness.cases.layouts import FAR
from harness.cases.roles import CASTS, Cast, Role
from harness.contract.dtypes import Shape

_SHOWN_OTHERWISE = ("batched", "broadcast", "empty", "wide", "scaled:")
# Scales towards one end of the range expose the same faults, so they count as one trait.
_ENDS = {
    **dict.fromkeys(("small", "tiny-first", "tiny-second"), ("tiny",)),
    **dict.fromkeys(("large", "huge-first", "huge-second"), ("huge",)),
    "uneven": ("tiny", "huge", "uneven"),
}
_FAR_WORK = 2**35  # copying gigabytes, after waiting for other workers to do the same


class Form(Struct, frozen=True, omit_defaults=True):
    """How one operand departs from a full, contiguous array."""

    name: str
    layout: tuple[str, ...] = ()  # keys of `layouts.FEATURES`
    # How it broadcasts, aligned to the right: "x" keeps an axis, "1" makes it 1, and axes further
    # left are dropped. It covers the batch; for `c` it covers the whole result.
    axes: str | None = None
    vector: bool = False


class Defect(Struct, frozen=True, omit_defaults=True):
    """Something planted in the values."""

    kind: str  # "nan", "inf", or one that `defects.FAILURES` lists for the operation
    operand: str
    place: str = "first"  # where in the matrix: a key of `defects.PLACES`
    items: str = "last"  # which of the batch: "first", "middle", "last", "several" or "all"


class Recipe(Struct, frozen=True, omit_defaults=True):
    """Every default is the plainest choice, and shrinking moves towards it.

    Products are (m,k)(k,n). A solver's matrix is n×n or m×n, with k right-hand sides
    or reflectors.
    """

    op: str
    dtype: str
    m: int = 1
    n: int = 1
    k: int = 1
    batch: Shape = ()
    family: str = "random"
    sides: str = "random"  # the right-hand sides
    scale: str | None = None
    flags: tuple[str, ...] = ()  # "upper", "unit_diagonal", "hermitian", "unchecked"
    alpha: str = "1"  # Python literals, which keep int, float and complex apart in JSON
    beta: str = "1"
    forms: tuple[Form, ...] = ()
    out: tuple[str, ...] | None = None  # its layout, if `out` is passed
    alias: str | None = None  # what shares memory: "out=c", "out=a", "out~b", "b=a", "b=a.T"
    unread: str | None = None  # what fills the entries that must be ignored: "junk" or "nan"
    defect: Defect | None = None
    mistake: str | None = None  # what makes this a wrong call
    precision: str | None = None  # the backend's declared one, which bounds condition numbers
    seed: int = 0

    @property
    def cast(self) -> Cast:
        return CASTS[self.op]

    @property
    def sizes(self) -> dict[str, int]:
        """The matrix dimensions that the operation has."""
        return {name: getattr(self, name) for name in self.cast.dimensions}

    @property
    def size(self) -> int:
        """The largest matrix dimension."""
        return max(self.sizes.values())

    @property
    def is_wide(self) -> bool:
        """Whether there are fewer equations than unknowns, which takes another algorithm."""
        return self.cast.matrix.core == "mn" and self.m < self.n

    @property
    def items(self) -> int:
        return prod(self.batch)

    @property
    def is_empty(self) -> bool:
        return self.items == 0 or 0 in self.sizes.values()

    @property
    def elements(self) -> int:
        """The most elements in any operand or result, before broadcasting saves any."""
        cores = [role.core for role in self.cast.roles] + [self.cast.result or ""]
        return self.items * max(prod(self._extents(core)) for core in cores)

    @property
    def work(self) -> int:
        """Roughly the multiplications needed, counting every matrix as at least 100."""
        each = prod(self.sizes.values()) if self.cast.is_product else self._solver_work()
        layouts = [*(self.out or ()), *(word for form in self.forms for word in form.layout)]
        far = _FAR_WORK if any(word in FAR for word in layouts) else 0
        return max(self.items, 1) * (each + 100) + self.size + far

    def _solver_work(self) -> int:
        shape = self._extents(self.cast.matrix.core)
        return prod(shape) * (min(shape) + self.sizes.get("k", 0))

    def _extents(self, core: str) -> Shape:
        return tuple(getattr(self, name) for name in core)

    @property
    def under_out(self) -> str | None:
        """The operand whose memory `out` shares: all of it after "out=", a part after "out~"."""
        return self.alias[4:] if self.alias and self.alias.startswith("out") else None

    def form(self, name: str) -> Form:
        return next((form for form in self.forms if form.name == name), Form(name))

    def batch_of(self, role: Role) -> Shape:
        """An operand's own batch shape. Pivots and tau follow their factor unless told not to."""
        form = self.form(role.name)
        if form.vector:
            return ()
        if form.axes is None and role.is_companion:
            return self.batch_of(self.cast.matrix)
        return _broadcast_from(self.batch, form.axes)

    def shape(self, role: Role) -> Shape:
        """An operand's whole shape."""
        form, core = self.form(role.name), self._extents(role.core)
        if role.content == "addend":
            batch = () if self.cast.batching == "summed" else self.batch
            return _broadcast_from(batch + core, form.axes)
        if form.vector:
            return core[1:] if role.content == "left" else core[:1]
        return self.batch_of(role) + core

    @property
    def traits(self) -> tuple[str, ...]:
        """Words for all that is not plain about the case, apart from its sizes."""
        words = {*self.flags, *self._operand_traits(), *self._value_traits()}
        if self.is_empty:
            words.add("empty")
        if self.items > 1:
            words.add("batched")
        if self.is_wide:
            words.add("wide")
        return tuple(sorted(words))

    def _operand_traits(self) -> list[str]:
        words = [f"layout:{form.name}={word}" for form in self.forms for word in form.layout]
        words += ["broadcast" for form in self.forms if form.axes is not None]
        words += [f"vector:{form.name}" for form in self.forms if form.vector]
        if self.out is not None:
            words += ["out", *(f"layout:out={word}" for word in self.out)]
        return words + ([self.alias] if self.alias else [])

    def _value_traits(self) -> list[str]:
        chosen = {
            "family:": None if self.family == "random" else self.family,
            "sides:": None if self.sides == "random" else self.sides,
            "unread:": self.unread,
            "mistake:": self.mistake,
            "alpha=": None if self.alpha == "1" else self.alpha,
            "beta=": None if self.beta == "1" else self.beta,
        }
        words = [label + value for label, value in chosen.items() if value is not None]
        if self.scale:
            words += [f"scaled:{end}" for end in _ENDS.get(self.scale, [self.scale])]
        return words + ([f"{self.defect.kind}:{self.defect.operand}"] if self.defect else [])

    def __str__(self) -> str:
        shapes = ", ".join(f"{role.name} {self.shape(role)}" for role in self.cast.roles)
        words = [word for word in self.traits if not word.startswith(_SHOWN_OTHERWISE)]
        words += [f"scaled:{self.scale}"] if self.scale else []
        if self.defect:
            words.append(f"place:{self.defect.place}")
            words += [f"items:{self.defect.items}"] if self.items > 1 else []
        return f"{self.op} {self.dtype}: {shapes}" + (f"; {', '.join(words)}" if words else "")


def _broadcast_from(full: Shape, axes: str | None) -> Shape:
    if axes is None:
        return full
    pairs = zip(reversed(full), reversed(axes), strict=False)
    return tuple(size if keep == "x" else 1 for size, keep in pairs)[::-1]
