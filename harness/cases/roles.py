"""What each operand of each operation is, which is all that building a case needs to know."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

Content: TypeAlias = Literal[
    "left",  # the factors of a product
    "right",
    "addend",
    "general",  # a matrix to factor or solve with
    "definite",
    "symmetric",
    "triangular",
    "lu",  # the packed factors of one
    "cholesky",
    "ldl",
    "reflectors",
    "pivots",
    "tau",
    "sides",  # right-hand sides
]


@dataclass(frozen=True)
class Role:
    """One operand."""

    name: str
    content: Content
    core: str  # its dimensions after the batch, such as "mk"

    @property
    def is_companion(self) -> bool:
        """Whether it only has a meaning together with the packed factors before it."""
        return self.content in ("pivots", "tau")


@dataclass(frozen=True)
class Cast:
    """One operation's operands, in order, and how it treats batches."""

    roles: tuple[Role, ...]
    result: str | None  # the core dimensions of the only result; None if there are two
    batching: Literal["none", "equal", "summed", "broadcast"] = "broadcast"

    @property
    def dimensions(self) -> str:
        """Those of m, n and k that the operation has."""
        return "".join(d for d in "mnk" if any(d in role.core for role in self.roles))

    @property
    def free_dimensions(self) -> str:
        """Those that can grow alone: not the order of a square matrix."""
        return self.dimensions.replace("n", "") if self.matrix.core == "nn" else self.dimensions

    @property
    def matrix(self) -> Role:
        """The operand that the family of a recipe describes."""
        return next(role for role in self.roles if role.content != "addend")

    @property
    def is_product(self) -> bool:
        return self.matrix.content == "left"

    @property
    def has_sides(self) -> bool:
        """Whether the last operand holds right-hand sides."""
        return self.roles[-1].content == "sides"

    def role(self, name: str) -> Role | None:
        return next((role for role in self.roles if role.name == name), None)


_C = Role("c", "addend", "mn")
_FACTORS = (Role("a", "left", "mk"), Role("b", "right", "kn"))
_VECTORS = (Role("x", "left", "k"), Role("y", "right", "k"))
_SQUARE = Role("a", "general", "nn")
_PIVOTS = Role("pivots", "pivots", "n")
_SIDES = Role("b", "sides", "nk")

CASTS: dict[str, Cast] = {
    "mm": Cast(_FACTORS, "mn", "none"),
    "addmm": Cast((_C, *_FACTORS), "mn", "none"),
    "bmm": Cast(_FACTORS, "mn", "equal"),
    "baddbmm": Cast((_C, *_FACTORS), "mn", "equal"),
    "addbmm": Cast((_C, *_FACTORS), "mn", "summed"),
    "matmul": Cast(_FACTORS, "mn"),
    "dot": Cast(_VECTORS, "", "none"),
    "vdot": Cast(_VECTORS, "", "none"),
    "lu_factor": Cast((_SQUARE,), None),
    "lu_solve": Cast((Role("lu", "lu", "nn"), _PIVOTS, _SIDES), "nk"),
    "solve": Cast((_SQUARE, _SIDES), "nk"),
    "inv": Cast((_SQUARE,), "nn"),
    "solve_triangular": Cast((Role("a", "triangular", "nn"), _SIDES), "nk"),
    "cholesky": Cast((Role("a", "definite", "nn"),), "nn"),
    "cholesky_solve": Cast((Role("factor", "cholesky", "nn"), _SIDES), "nk"),
    "geqrf": Cast((Role("a", "general", "mn"),), None),
    "householder_product": Cast((Role("qr", "reflectors", "mn"), Role("tau", "tau", "k")), "mn"),
    "lstsq": Cast((Role("a", "general", "mn"), Role("b", "sides", "mk")), "nk"),
    "ldl_factor": Cast((Role("a", "symmetric", "nn"),), None),
    "ldl_solve": Cast((Role("ld", "ldl", "nn"), _PIVOTS, _SIDES), "nk"),
}
