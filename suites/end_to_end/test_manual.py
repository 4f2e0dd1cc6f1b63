"""The manual's commands and examples work, and its links lead somewhere.

Each page runs from top to bottom in an empty folder with a copy of examples/. How blocks are
marked is described in docs/architecture.md.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from sybil import Sybil
from sybil.evaluators.python import PythonEvaluator
from sybil.parsers.markdown import CodeBlockParser

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)

# The checkout is under test, whether or not it is installed.
PRELUDE = f"""set -o pipefail
python() {{ {shlex.quote(sys.executable)} "$@"; }}
harness() {{ python -m harness "$@"; }}
pytest() {{ python -m pytest "$@"; }}
"""


def run_commands(source):
    for command in filter(str.strip, source.replace("\\\n", " ").splitlines()):
        expected = re.search(r"# exits (\d)", command)
        done = subprocess.run(
            ["bash", "-c", PRELUDE + command], capture_output=True, text=True, timeout=600
        )
        status = int(expected[1]) if expected else 0
        assert done.returncode == status, f"{command}\n{done.stdout}\n{done.stderr}"


def block_evaluator(language):
    def evaluate(example):
        above = example.document.text[: example.start].rstrip().rpartition("\n")[2].strip()
        if above.startswith(("<!-- needs a GPU", "<!-- not run:")):
            return
        source = str(example.parsed)
        named = re.match(r"<!-- file: (\S+) -->", above) or re.match(r"# ([\w/-]+\.\w+)\n", source)
        if named:
            Path(named[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(named[1]).write_text(source, encoding="utf-8")
        elif language in ("sh", "bash"):
            run_commands(source)
        elif language == "python":
            PythonEvaluator()(example)

    return evaluate


@each_page
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    languages = ["sh", "bash", "python", "toml", "csv", "text"]
    parsers = [CodeBlockParser(language, block_evaluator(language)) for language in languages]
    for example in Sybil(parsers).parse(page):
        example.evaluate()


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.M | re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), flags=re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), f"{page.name} links to {path}"
        assert not anchor or anchor in anchors(target), f"{page.name} links to {path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = prose(PAGES[0])
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
