"""From lines of delimited text to a rectangle of cells, without its titles and labels."""

import csv
import re
from dataclasses import dataclass

from harness.contract.errors import UsageError
from harness.triage.files.numbers import is_number
from harness.triage.files.stored import quoted

_INDEX_NAMES = {"", "unnamed: 0", "index", "id", "row", "#"}
_MISSING = re.compile(r"n/?a|null|none|#[a-z/0]+[!?]?", re.IGNORECASE)
_COMMENT = re.compile(r"\s*(#|%|//|```)")
_ERROR_CELL = re.compile(r"\s*#(N/A|[A-Z/0]+[!?]|#+[,;\t])")  # a spreadsheet's, and no comment


@dataclass(frozen=True)
class Row:
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Table:
    rows: list[Row]
    header: list[str]  # the last row above the numbers, if there is one
    notes: list[str]


def content(lines: list[str]) -> list[tuple[int, str]]:
    """The numbered lines that hold anything but delimiters."""
    return [(n, line) for n, line in enumerate(map(_bare, lines), 1) if line.strip(' \t,;|"')]


def _bare(line: str) -> str:
    """Without its comment, or the brackets of a printed array."""
    if _COMMENT.match(line) and not _ERROR_CELL.match(line):
        return ""
    data, _, comment = line.partition(" # ")
    if comment and data.rstrip()[-1:].isdigit():
        line = data
    return line.strip().lstrip("[ ").rstrip("], ") if line.lstrip().startswith("[") else line


def split(line: str, delimiter: str) -> list[str]:
    """The cells of one line, without the empty ones at its end. A space stands for any run."""
    if delimiter == " ":
        line = re.sub(r"[ \t]+", " ", line.strip())
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:  # a cell of more than 128 KiB, which is no number
        cells = [line]
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def read_table(lines: list[tuple[int, str]], delimiter: str) -> Table:
    rows = [Row(number, cells) for number, line in lines if (cells := split(line, delimiter))]
    count = _count_headings(rows)
    if count == len(rows):
        raise UsageError("it holds no row of numbers")
    notes = [f"skipped line {row.line} as a heading: {_excerpt(row)}" for row in rows[:count]]
    header, rows = rows[count - 1].cells if count else [], rows[count:]

    margin = min(next(i for i, cell in enumerate(row.cells) if cell) for row in rows)
    if _has_labels(header[margin:], [row.cells[margin:] for row in rows]):
        notes.append("skipped the first column as row labels")
        margin += 1
    remarks = all(len(row.cells) == len(header) and _is_word(row.cells[-1]) for row in rows)
    if remarks and len(header) > margin + 1:
        notes.append(f"skipped the last column, {quoted(header[-1])}, as remarks")
        rows = [Row(row.line, row.cells[:-1]) for row in rows]
    return Table([Row(row.line, row.cells[margin:]) for row in rows], header[margin:], notes)


def _count_headings(rows: list[Row]) -> int:
    """Rows above the data. One that could be data with a typing error is not a heading."""
    count, last = 0, _filled(rows[-1]) if rows else []
    for i, row in enumerate(rows):
        cells = _filled(row)
        words = sum(map(_is_word, cells))
        if words and not any(map(is_number, cells)):
            count = i + 1  # a header, so whatever stands above it was a title
        elif not words:
            return i + 1 if _numbers_the_columns(row, rows[i + 1 :]) else count
        elif _is_word(last[0]) and len(cells) == len(last) and words == 1:
            break  # data after a label
        elif sum([words > 1, len(cells) != len(last), _is_word(cells[0])]) >= 2:
            count = i + 1  # two signs of prose: a title with a number in it
    return count


def _numbers_the_columns(row: Row, below: list[Row]) -> bool:
    """Whether this is the 0, 1, 2, ... that pandas writes for columns without names."""
    cells = _filled(row)
    if not below or not _counts(cells, starts=(0,)):
        return False
    if not row.cells[0]:
        return len(_filled(below[0])) == len(row.cells)
    all_floats = not any(cell.lstrip("+-").isdigit() for row in below for cell in row.cells)
    return all_floats and 1 < len(cells) == len(below[0].cells) != len(below) + 1


def _has_labels(header: list[str], rows: list[list[str]]) -> bool:
    if min(map(len, rows)) < 2:
        return False
    first = [cells[0] for cells in rows]
    if all(map(_is_word, first)):
        return len(rows) > 1 or bool(header)
    unnamed = len(header) == len(rows[0]) and header[0].lower() in _INDEX_NAMES
    # R names every column but the first. Over a square table, that is more likely a title.
    one_name_short = 1 < len(header) == len(rows[0]) - 1 != len(rows) - 1
    return (unnamed and not header[0]) or ((unnamed or one_name_short) and _counts(first))


def _counts(cells: list[str], starts: tuple[int, ...] = (0, 1)) -> bool:
    return any(all(cell == str(i) for i, cell in enumerate(cells, start)) for start in starts)


def _is_word(cell: str) -> bool:
    """Text that is no attempt at a number, and no mark for a missing one."""
    has_letter = any(character.isalpha() for character in cell)
    garbled = re.match(r"[+-]?[.,]?[0-9]\S*$", cell) and not re.search("[a-z]{3}|×|x[0-9]", cell)
    return has_letter and not (is_number(cell) or garbled or _MISSING.fullmatch(cell))


def _filled(row: Row) -> list[str]:
    return [cell for cell in row.cells if cell]


def _excerpt(row: Row) -> str:
    return quoted(" ".join(_filled(row)))
