"""Knowing a table's columns of dates by their values."""

import re
from collections.abc import Iterable

from memorist.importers.base import Options
from memorist.importers.spelled_times import read_times
from memorist.importers.tables.cells import time_text
from memorist.importers.tables.columns import Table, cell_text

_SAMPLE, _LONGEST = 20, 60
# Three numbers, or two and a month's name. It spares dateparser the other columns.
_DATE_SHAPE = re.compile(r"\d+\D+\d+\D+\d|\d\W*[^\W\d]{3,}\D*\d\d|[^\W\d]{3}\W+\d\d?\D+\d\d")
_COMPACT = re.compile(r"(?:19|20)\d\d[01]\d[0-3]\d(?:T?\d{6}Z?)?")
_NUMBER = re.compile(r"[-+]?\d+(?:[.,]\d+)?|\d{1,3}(?:[., ]\d{3})+(?:[.,]\d+)?")
_TIME_NAME = re.compile(
    r"(?<![a-z])(?:dat[aeou]|fecha|epoch|unix|utc|ts(?![a-z]))|date(?![a-z])|time(?![a-z])"
    r"|stamp|datum|stag\b|_at\b|_on\b|дата|日|时间|時間|^(?:booked|posted|buchung)$"
)
# Sort codes and versions look like dates.
_CODE_NAME = re.compile(r"code|version|number|phone|account|(?<![a-z])(?:id|no|nr|ref)(?![a-z])")
_BIRTH_NAME = re.compile(r"birth|born|\bdob\b|geburt|naissance|nacimiento|nascimento")
# These say when something will happen, and not when the row did.
_LATER_NAME = re.compile(r"due|expir|until|(?<![a-z])end|valu[et]|wertstellung|fällig")


def date_columns(table: Table, columns: Iterable[str], options: Options) -> list[str]:
    """Those of `columns` that hold dates, the likeliest time of a row first."""

    def rank(column: str) -> tuple[bool, bool]:
        is_sparse = 2 * len(table.values(column)) < len(table.rows)
        return is_sparse, bool(_LATER_NAME.search(column))

    return sorted((column for column in columns if _holds_dates(table, column, options)), key=rank)


def _holds_dates(table: Table, column: str, options: Options) -> bool:
    is_named_so = bool(_TIME_NAME.search(column))
    if _BIRTH_NAME.search(column) or (_CODE_NAME.search(column) and not is_named_so):
        return False
    filled = [text for value in table.values(column) if time_text(text := cell_text(value))]
    sample = filled[:: len(filled) // _SAMPLE + 1]
    shaped = [time_text(text) for text in sample if _may_be_date(text, is_named_so)]
    if 2 * len(shaped) <= len(sample):
        return False
    return 2 * sum(map(bool, read_times(shaped, options.zone, "dmy"))) > len(sample)


def _may_be_date(text: str, is_named_so: bool) -> bool:
    if _COMPACT.fullmatch(text):
        return True
    if _NUMBER.fullmatch(text):
        # An amount or an account's number could pass for a Unix time or a serial date.
        return is_named_so
    return len(text) <= _LONGEST and bool(_DATE_SHAPE.search(text))
