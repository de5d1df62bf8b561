"""Delimited text as people save it: finding its delimiter, its header and its rows."""

import csv
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import islice
from statistics import median_low
from typing import NamedTuple

from memorist.domain.errors import InvalidInputError
from memorist.importers.base import Problem, Skipped
from memorist.importers.tables.columns import (
    Row,
    Synonyms,
    Table,
    column_names,
    known_spellings,
    spelling,
    without_fence,
)

_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\x1f"
_DECLARED = re.compile(r'\s*"?sep=(.|\\t)"?[,;\t ]*', re.IGNORECASE)
_SAMPLE_ROWS = 60
_LONGEST_HEADING = 80
# A date or a decimal number, which no heading is.
_DATA = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{2,4}\b.*|-?\d+[.,]\d+")
_NUMBER = re.compile(r"\W{0,2}\d[\d.,\s]*\W?")
_TOTALS = (
    "total",
    "totals",
    "grandtotal",
    "transactionstotal",
    "sum",
    "summe",
    "gesamt",
    "合计",
    "总计",
)
# How a spreadsheet is told to keep leading zeros.
_TEXT_FORMULA = re.compile(r'="(.*)"')


class _Line(NamedTuple):
    """`cells` has no trailing blanks, and is None if its quotes do not close."""

    number: int
    cells: list[str] | None
    width: int


class Layout(NamedTuple):
    """`known` counts the header's familiar names; `even` is the share of rows as wide as it."""

    known: int
    even: float
    names: list[str]
    delimiter: str
    line: int


def read_table(
    text: str,
    synonyms: Synonyms,
    delimiters: str = _DELIMITERS,
    place: Callable[[int], str] = "line {}".format,
) -> Table:
    """Read the rows under the header, which is found by `synonyms`. `place` names a line."""
    lines, table = _lines(text), Table()
    layout = find_layout(text, synonyms, delimiters)
    if layout is None:
        return table
    if not layout.known and any(map(_DATA.fullmatch, layout.names)):
        raise InvalidInputError(
            f"{place(layout.line).capitalize()} holds values where the column names should be. "
            f"Add a header row, with names such as: {', '.join(islice(synonyms, 4))}."
        )
    names = column_names(layout.names)
    above = (line for line in lines[: layout.line - 1] if not _DECLARED.fullmatch(line.rstrip()))
    table.lines_above = sum(any(map(str.isalnum, line)) for line in above)
    for number, cells, _ in islice(_rows(lines, layout.delimiter, layout.line - 1), 1, None):
        where = place(number)
        if cells is None:
            table.problems.append(Problem(where, "A quotation mark is not closed. Close it."))
        elif len(cells) > len(names):
            cause = f"It has {len(cells)} cells, and the header has {len(names)}."
            remedy = f"Put quotation marks around a cell that holds {layout.delimiter!r}."
            table.problems.append(Problem(where, f"{cause} {remedy}"))
        elif cells != layout.names:
            table.rows.append(Row(where, {n: c for n, c in zip(names, cells, strict=False) if c}))
    _leave_out_margins(table)
    return table


def _leave_out_margins(table: Table) -> None:
    """A row of units under the header, and a row of totals at the end."""

    def is_number(cell: str) -> bool:
        return bool(_NUMBER.fullmatch(cell))

    if len(table.rows) < 2:
        return
    label, *sums = table.rows[-1].cells.values()
    if sums and spelling(label) in _TOTALS and all(map(is_number, sums)):
        table.skipped.append(Skipped(table.rows.pop().where, "a row of totals"))
    first, *rest = table.rows
    if rest and all(
        not any(map(str.isdigit, cell)) and is_number(rest[0].cells.get(name, ""))
        for name, cell in first.cells.items()
    ):
        table.skipped.append(Skipped(table.rows.pop(0).where, "a row of units"))


def find_layout(text: str, synonyms: Synonyms, delimiters: str = _DELIMITERS) -> Layout | None:
    """None if there is no row at all."""
    lines, known = _lines(text), known_spellings(synonyms)
    declared = _DECLARED.fullmatch(lines[0].rstrip("\n"))
    delimiters, start = (declared[1].replace("\\t", "\t"), 1) if declared else (delimiters, 0)
    layouts = [_layout(lines, start, delimiter, known) for delimiter in delimiters]
    best = max(
        filter(None, layouts), key=lambda it: (it.known, it.even, len(it.names)), default=None
    )
    alone = _one_column(lines, start, known)
    if best and alone and alone.known and not best.known and best.even < 1:
        return alone
    return best or alone


def _layout(lines: Sequence[str], start: int, delimiter: str, known: set[str]) -> Layout | None:
    sample = [row for row in islice(_rows(lines, delimiter, start), _SAMPLE_ROWS) if row.cells]
    found: list[Layout] = []
    for index, (number, cells, width) in enumerate(sample):
        if cells is None or (filled := sum(map(bool, cells))) < 2:
            continue
        familiar, below = _familiar(cells, known), sample[index + 1 :]
        if familiar < 2 and _heads_groups(cells, below, known):
            continue
        even = sum(len(cells) <= row.width <= width + 1 for row in below) / (len(below) or 1)
        layout = Layout(familiar, even, cells, delimiter, number)
        if familiar >= max(2, filled / 2) and not any(map(_DATA.fullmatch, cells)):
            # Below a header that has a familiar name, such words are values.
            return next((one for one in found if one.known >= familiar), layout)
        if not below or len(cells) >= median_low(len(row.cells or ()) for row in below):
            found.append(layout)
    # A statement's details may fill more lines than its rows do.
    wider = (one for one in found if len(one.names) > len(found[0].names) + 1 and one.even > 0.5)
    headers = (one for one in wider if not any(map(_DATA.fullmatch, one.names)))
    return next(headers, found[0]) if found else None


def _heads_groups(cells: list[str], below: Sequence[_Line], known: set[str]) -> bool:
    """Whether it only names groups of the columns that the next row names one by one."""
    if len(below) < 2 or len(names := below[0].cells or []) < len(cells):
        return False
    is_header = all(name and not any(map(str.isdigit, name)) for name in names)
    has_values = any(map(_DATA.fullmatch, below[1].cells or ()))
    is_better = _familiar(names, known) >= _familiar(cells, known)
    return is_header and has_values and is_better and "" in cells[1:]


def _one_column(lines: Sequence[str], start: int, known: set[str]) -> Layout | None:
    layouts = [
        Layout(_familiar(cells, known), 1, [cells[0].rstrip(_DELIMITERS)], _NO_DELIMITER, number)
        for number, cells, _ in islice(_rows(lines, _NO_DELIMITER, start), 3)
        if cells
    ]
    return max(layouts, key=lambda layout: layout.known, default=None)


def _familiar(cells: Collection[str], known: set[str]) -> int:
    return len({spelling(cell) for cell in cells if len(cell) <= _LONGEST_HEADING} & known)


def _lines(text: str) -> list[str]:
    return [f"{line}\n" for line in without_fence(text.removeprefix("\ufeff")).split("\n")]


def _rows(lines: Sequence[str], delimiter: str, start: int) -> Iterator[_Line]:
    """Rows that hold something. A stray quotation mark spoils only the line that it is on."""
    csv.field_size_limit(2**31 - 1)
    while start < len(lines):
        rest = (lines[index] for index in range(start, len(lines)))
        reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            cells, taken = next(reader), reader.line_num
        except csv.Error:
            cells, taken = _loosely(lines[start], delimiter), 1
            if lines[start].count('"') % 2:
                yield _Line(start + 1, None, 0)
                cells = []
        filled = [_unwrapped(cell.strip()) for cell in cells]
        while filled and not filled[-1]:
            filled.pop()
        if filled:
            yield _Line(start + 1, filled, len(cells))
        start += taken


def _loosely(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))


def _unwrapped(cell: str) -> str:
    return formula[1] if (formula := _TEXT_FORMULA.fullmatch(cell)) else cell
