"""Every mutant, by name."""

import importlib
import pkgutil

from suites.mutants import correct, faulty
from suites.mutants.mutant import Mutant


def _collect(*modules):
    found = [x for module in modules for x in vars(module).values() if isinstance(x, Mutant)]
    by_name = {mutant.name: mutant for mutant in found}
    assert len(by_name) == len(found), "two mutants have one name"
    return by_name


_KINDS = pkgutil.iter_modules(faulty.__path__, f"{faulty.__name__}.")
FAULTY = _collect(*(importlib.import_module(kind.name) for kind in _KINDS))
CORRECT = _collect(correct)
