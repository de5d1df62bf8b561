"""An Excel workbook's sheets as tables."""

import csv
import re
import warnings
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime, time
from io import BytesIO, StringIO
from typing import Any, NamedTuple
from zipfile import BadZipFile

from memorist.domain.errors import InvalidInputError
from memorist.domain.settings import Settings
from memorist.importers.base import Problem, Skipped
from memorist.importers.office import checked_package, office_extra
from memorist.importers.tables.columns import Synonyms, Table, known_spellings, spelling
from memorist.importers.tables.delimited import read_table

SUFFIXES = (".xlsx", ".xlsm")
_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_LITERALS = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].')
_DECIMALS = re.compile(r"\.(0+)")
_ZERO_PADDED = re.compile(r"0{2,}")


class Worksheet(NamedTuple):
    """A sheet's cells as comma-separated text."""

    name: str
    text: str
    rows: dict[int, int]
    """The number of the row that starts at each line of `text`."""
    unsaved: list[str]
    """The cells that hold a formula and not its result."""
    is_hidden: bool

    def table(self, synonyms: Synonyms) -> Table:
        """Find its header and rows as in a CSV file."""
        table = read_table(self.text, synonyms, ",", lambda line: f"row {self.rows[line]}")
        if self.unsaved:
            more = f" and {len(self.unsaved) - 1} more" if self.unsaved[1:] else ""
            reason = "A formula has no saved result. Open the file in a spreadsheet, and save it."
            table.problems.append(Problem(f"cell {self.unsaved[0]}{more}", reason))
        return table


def is_workbook(data: bytes) -> bool:
    return data.startswith(_SIGNATURES)


def read_worksheets(data: bytes, settings: Settings) -> list[Worksheet]:
    """Read every sheet that holds something."""
    stream = checked_package(data, "CSV or .xlsx", settings)
    with office_extra("An Excel workbook"):
        from openpyxl import load_workbook
    try:
        # It warns of every style and extension that it does not keep.
        with (
            warnings.catch_warnings(action="ignore", category=UserWarning),
            closing(load_workbook(stream, read_only=True, data_only=True)) as results,
            closing(load_workbook(BytesIO(data), read_only=True)) as formulas,
        ):
            sheets = list(map(_worksheet, results.worksheets, formulas.worksheets))
    except (BadZipFile, KeyError, OSError, SyntaxError, TypeError, ValueError) as error:
        raise InvalidInputError(
            f"It is damaged, or not a workbook ({str(error)[:200]}). Save it as CSV or .xlsx."
        ) from None
    return [sheet for sheet in sheets if sheet.rows or sheet.unsaved]


def read_one_table(data: bytes, synonyms: Synonyms, settings: Settings) -> Table:
    """Read the sheet with the most known columns, and name the others as skipped."""
    known, tables, faults = known_spellings(synonyms), dict[str, Table](), list[Exception]()
    sheets = read_worksheets(data, settings)
    for sheet in (sheet for sheet in sheets if not sheet.is_hidden):
        try:
            tables[sheet.name] = sheet.table(synonyms)
        except InvalidInputError as error:
            faults.append(error)
    if not tables:
        raise faults[0] if faults else InvalidInputError("It has no rows. Give a header and a row.")
    name = max(tables, key=lambda name: len(known & set(map(spelling, tables[name].columns))))
    others = (f"sheet {sheet.name}" for sheet in sheets if sheet.name != name)
    tables[name].skipped += (Skipped(other, f"only the sheet {name} is read") for other in others)
    return tables[name]


def _worksheet(results: Any, formulas: Any) -> Worksheet:
    rows, unsaved = dict[int, list[str]](), list[str]()
    pairs = zip(_rows(results), _rows(formulas), strict=True)
    for number, (cells, written) in enumerate(pairs, 1):
        unsaved += (
            formula.coordinate
            for cell, formula in zip(cells, written, strict=True)
            # A result that is empty text has the type "str".
            if formula.data_type == "f" and cell.value is None and cell.data_type == "n"
        )
        texts = list(map(_shown, cells))
        while texts and not texts[-1]:
            texts.pop()
        if texts:
            rows[number] = texts
    text, starts, line = StringIO(), {}, 1
    writer, width = csv.writer(text, lineterminator="\n"), max(map(len, rows.values()), default=0)
    for number, texts in rows.items():
        starts[line] = number
        writer.writerow(texts + [""] * (width - len(texts)))
        line += 1 + sum(cell.count("\n") for cell in texts)
    is_hidden = results.sheet_state != "visible"
    return Worksheet(results.title, text.getvalue(), starts, unsaved, is_hidden)


def _rows(sheet: Any) -> Iterator[Any]:
    # Many programs state a wrong size, which would cut rows off.
    sheet.reset_dimensions()
    yield from sheet.iter_rows()


def _shown(cell: Any) -> str:
    """A cell as text: with the zeros that its format shows, and never rounded."""
    value = cell.value
    if isinstance(value, datetime):
        return value.date().isoformat() if value.time() == time() else value.isoformat(" ")
    if isinstance(value, bool) or not isinstance(value, int | float):
        return "" if value is None else "\n".join(str(value).splitlines()).strip()
    form = _LITERALS.sub("", cell.number_format or "").partition(";")[0]
    if _ZERO_PADDED.fullmatch(form) and isinstance(value, int):
        return f"{value:0{len(form)}}"
    number, unit = (value * 100, "%") if "%" in form else (value, "")
    # Spreadsheets keep 15 digits; the rest is the noise of binary fractions.
    text = str(number) if isinstance(number, int) else f"{number:.15g}"
    if (decimals := _DECIMALS.search(form)) and "e" not in text:
        whole, _, fraction = text.partition(".")
        text = f"{whole}.{fraction.ljust(len(decimals[1]), '0')}"
    return text + unit
