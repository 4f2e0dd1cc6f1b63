"""A matrix as delimited text. Whatever is skipped or assumed is noted, to be shown to the user."""

import re
from collections import Counter

import numpy as np

from harness.contract.errors import UsageError
from harness.triage.files import numbers
from harness.triage.files.stored import DecimalMark, Stored, quoted, require_size
from harness.triage.files.table import Row, Table, content, read_table, split

_DELIMITERS = (";", "\t", "|", ",", " ")  # ties go to the first: "1,5;2,5" is not split at commas
_ONE_COLUMN = ";"  # for lines that hold none
_SAMPLE_LINES = 20
_COMMA_DECIMAL = re.compile(r"[+-]?[0-9]+(,[0-9]+)?([eE][+-]?[0-9]+)?|[+-]?(?i:nan|inf)")
_ONLY_A_FRACTION = re.compile(r",0[0-9]|-0,|,[0-9]{3,}[eE][+-]")  # 05, -0 and 500e+00
_LONG_FRACTION = re.compile(r",[0-9]{3}")
_ASK = "pass --decimal comma or --decimal point"


def read_delimited(lines: list[str], decimal: DecimalMark | None) -> Stored:
    numbered = content(lines)
    delimiter = _delimiter([line for _, line in numbered[-_SAMPLE_LINES:]])
    table = read_table(numbered, delimiter)
    doubt = ""
    if delimiter == "," and (texts := _as_one_column(table, dict(numbered))):
        if (decimal := decimal or _mark_of_column(table, texts)) == "comma":
            delimiter, table = _ONE_COLUMN, read_table(numbered, _ONE_COLUMN)
        elif decimal is None:
            doubt = "if this is one column with decimal commas, pass --decimal comma"

    _require_rectangle(table.rows, doubt)
    shown = numbers.shown_mark(cell for row in table.rows for cell in row.cells)
    mark = shown or decimal or _usual_mark(table.rows, delimiter)
    notes = [*table.notes, *([f"read as two columns: {doubt}"] if doubt else [])]
    if mark == "comma" and any("," in cell for row in table.rows for cell in row.cells):
        notes.append("commas were read as decimal marks")
    values = np.array([_parse(row, mark) for row in table.rows])
    return Stored(values, is_text=True, decimal=shown, notes=tuple(notes))


def _delimiter(sample: list[str]) -> str:
    """The one that gives the most rows of numbers: whole, after a label, or at least in part."""

    def score(delimiter: str) -> tuple[int, ...]:
        rows = ([cell for cell in split(line, delimiter) if cell] for line in sample)
        numeric = [[numbers.is_number(cell) for cell in cells] for cells in rows]
        wide = [flags for flags in numeric if len(flags) > 1]
        labelled = (all(flags[1:]) for flags in wide)
        return sum(map(all, wide)), sum(labelled), sum(map(any, numeric))

    return max(_DELIMITERS, key=score)


def _as_one_column(table: Table, lines: dict[int, str]) -> list[str]:
    """The table's lines, if each, like 1,5, is also one number with a decimal comma."""
    texts = [lines[row.line].strip() for row in table.rows]
    fits = all(_COMMA_DECIMAL.fullmatch(text) and numbers.is_number(text) for text in texts)
    return texts if fits and len(table.header) != 2 else []


def _mark_of_column(table: Table, texts: list[str]) -> DecimalMark | None:
    """The comma, if the second column is not spelt as numbers are. None, if it plainly is."""
    if any(map(_ONLY_A_FRACTION.search, texts)):
        return "comma"
    if all(map(_LONG_FRACTION.search, texts)):
        raise UsageError(
            f"line {table.rows[0].line}: {quoted(texts[0])} is ambiguous, since it may be two "
            f"columns or one number with a decimal comma; {_ASK}"
        )
    return None


def _require_rectangle(rows: list[Row], doubt: str) -> None:
    ((width, _),) = Counter(len(row.cells) for row in rows).most_common(1)
    usual = next(row for row in rows if len(row.cells) == width)
    for row in rows:
        if len(row.cells) != width:
            raise UsageError(
                f"the rows differ in length: line {row.line} has {len(row.cells)} values and "
                f"line {usual.line} has {width}{doubt and '; '}{doubt}"
            )
    require_size((len(rows), width), "the table")


def _usual_mark(rows: list[Row], delimiter: str) -> DecimalMark:
    """The mark when every cell that has one, like 1.234, could be grouping thousands with it."""
    marked = [(row.line, cell) for row in rows for cell in row.cells if re.search("[.,]", cell)]
    commas = ["," in cell for _, cell in marked]
    semicolons = delimiter == ";" and len(rows[0].cells) > 1
    if not marked or not (semicolons or any(commas)):
        return "point"
    if semicolons and all(commas):
        return "comma"
    line, cell = marked[0]
    raise UsageError(
        f"line {line}: {quoted(cell)} is ambiguous, since its mark may start the decimals or "
        f"group thousands; {_ASK}"
    )


def _parse(row: Row, mark: DecimalMark) -> list[float | complex]:
    values = []
    for column, cell in enumerate(row.cells, 1):
        try:
            values.append(numbers.parse(cell, mark))
        except UsageError as error:
            raise UsageError(f"line {row.line}, column {column}: {error}") from None
    return values
