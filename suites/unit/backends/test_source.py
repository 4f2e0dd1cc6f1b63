import sys
from types import ModuleType

import pytest

from harness.backends.source import source_digest

FILES = {
    "kernel": "project/kernel.py",
    "helper": "project/helper.py",
    "common": "elsewhere/common.py",
    "built": "project/built.so",
    "library": "env/site-packages/library/__init__.py",
    "library.generated": "cache/generated.py",
    "mine": "env/site-packages/mine/__init__.py",
    "mine.part": "env/site-packages/mine/part.py",
}


@pytest.fixture
def digest(tmp_path_factory, monkeypatch):
    """Of the same files, in a new folder each time."""

    def digest(entry="kernel", changed=None, order=1):
        root = tmp_path_factory.mktemp("machine")
        for name, place in FILES.items():
            path, module = root / place, ModuleType(name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(name * (2 if name == changed else 1))
            module.__file__ = str(path)
            monkeypatch.setitem(sys.modules, name, module)
        return source_digest(sys.modules[entry], list(FILES)[::order])

    return digest


def test_neither_folders_nor_order_matter(digest):
    assert digest() == digest(order=-1)


def test_only_the_users_own_source_counts(digest):
    seen = [name for name in FILES if digest(changed=name) != digest()]
    assert seen == ["kernel", "helper", "common"]


def test_an_installed_backend_includes_its_package(digest):
    assert digest("mine", changed="mine.part") != digest("mine")
