"""A CSV, Excel, JSON or JSON Lines file whose rows are all of one kind, read by field."""

import io
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from memorist.domain.errors import InvalidInputError
from memorist.domain.settings import Settings
from memorist.importers.base import ImportFile, Problem, Record, Skipped
from memorist.importers.tables.columns import (
    Row,
    Synonyms,
    Table,
    cell_text,
    column_name,
    known_spellings,
    map_columns,
    spelling,
)
from memorist.importers.tables.delimited import read_table
from memorist.importers.tables.json_rows import add_row, json_values
from memorist.importers.tables.tables import table_text
from memorist.importers.tables.workbooks import is_workbook, read_one_table

_WRAPPERS = ("items", "products", "interactions", "ratings", "events", "data", "rows", "results")
_JSON = re.compile(r'\s*(?:(?:```|#|//)[^\n]*\n\s*)*(?:\[\s*)?\{\s*["\'}]|\s*\[\s*\]\s*$')
# Spreadsheets and data frames write a column of whole numbers as 1.0, 2.0.
_WHOLE = re.compile(r"\d+\.0")
_ROUNDED = re.compile(r"\d[.,]\d+E\+\d\d", re.IGNORECASE)
_MOST_NAMED = 12


class Placed(NamedTuple):
    where: str
    record: Record


@dataclass
class Reading:
    """`columns` gives the column of each field, and `unused` the others."""

    columns: dict[str, str]
    unused: list[str]
    rows: list[Placed] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)


class Sheet:
    """`chosen` gives a field its column in place of a guess, or with "" leaves it without one."""

    def __init__(
        self, data: bytes, synonyms: Synonyms, chosen: Mapping[str, str], settings: Settings
    ) -> None:
        if unknown := [name for name in chosen if name not in synonyms]:
            raise InvalidInputError(
                f"There is no field {unknown[0]!r} for --column. Use {', '.join(synonyms)}."
            )
        named = {name: [heading] for name, heading in chosen.items() if heading}
        guessed = {name: synonyms[name] for name in synonyms if name not in chosen}
        if is_workbook(data):
            self.table = read_one_table(data, named | guessed, settings)
        elif _JSON.match(text := table_text(ImportFile("it", lambda: io.BytesIO(data)))):
            self.table = _json_table(text, synonyms)
        else:
            self.table = read_table(text, named | guessed)
        if not self.table.rows:
            cause = " ".join(f"At {where}: {why}" for where, why in self.table.problems[:1])
            raise InvalidInputError(cause or "It has no rows. Give a header and a row, or JSON.")
        self._headings = self.table.columns
        self.columns = {name: self._column(heading) for name, [heading] in named.items()}
        free = {column: "" for column in self._headings if column not in self.columns.values()}
        self.columns |= map_columns(Table([Row("", free)]), guessed)

    def require(self, name: str, otherwise: str = "") -> None:
        if name not in self.columns:
            raise InvalidInputError(
                f"No column is known to hold the {name}. Name one of {self._listed()} with "
                f"--column {name}=NAME{otherwise}."
            )

    def value(self, row: Row, name: str) -> Any:
        """A data frame writes a gap as NaN."""
        value = row.cells.get(self.columns.get(name, ""))
        return None if isinstance(value, float) and math.isnan(value) else value

    def text(self, row: Row, name: str) -> str:
        return cell_text(self.value(row, name))

    def key(self, row: Row, name: str) -> str:
        """An id, which is the same in every file however that was saved."""
        if isinstance(self.value(row, name), bool | list | dict):
            raise InvalidInputError(f"The {name} is not text or a number. Make it one.")
        text = self.text(row, name)
        if _ROUNDED.fullmatch(text):
            raise InvalidInputError(
                f"A spreadsheet has rounded the {name} to {text}. Save that column as text."
            )
        return text[:-2] if _WHOLE.fullmatch(text) else text

    def read(self, record: Callable[[Row], Record | str]) -> Reading:
        """`record` gives a row's fields or the reason to leave it out, and raises on a fault."""
        unused = [column for column in self._headings if column not in self.columns.values()]
        reading = Reading(self.columns, unused, [], [*self.table.problems], [*self.table.skipped])
        for row in self.table.rows:
            try:
                found = record(row)
            except InvalidInputError as error:
                reading.problems.append(Problem(row.where, str(error)))
                continue
            if isinstance(found, str):
                reading.skipped.append(Skipped(row.where, found))
            else:
                reading.rows.append(Placed(row.where, found))
        return reading

    def _column(self, heading: str) -> str:
        if column_name(heading) in self._headings:
            return column_name(heading)
        if alike := [column for column in self._headings if spelling(column) == spelling(heading)]:
            return alike[0]
        raise InvalidInputError(
            f"It has no column {heading!r} with anything in it. Use one of {self._listed()}."
        )

    def _listed(self) -> str:
        more = ", …" if len(self._headings) > _MOST_NAMED else ""
        return (
            f"its columns ({', '.join(name[:40] for name in self._headings[:_MOST_NAMED])}{more})"
        )


def synonyms_of(names: Mapping[str, str]) -> Synonyms:
    return {name: choices.split() for name, choices in names.items()}


def _json_table(text: str, synonyms: Synonyms) -> Table:
    table, values = Table(), list(json_values(text, _WRAPPERS))
    for found in _by_id(values, synonyms) if "id" in synonyms else values:
        if isinstance(found, Problem):
            table.problems.append(found)
        elif found[1] is not None:
            add_row(table, *found)
    return table


def _by_id(
    values: Sequence[tuple[str, Any] | Problem], synonyms: Synonyms
) -> Iterator[tuple[str, Any] | Problem]:
    """A catalogue may be one object that holds each item under its id."""
    whole = values[0][1] if len(values) == 1 else None
    if (
        isinstance(whole, dict)
        and all(isinstance(inner, dict) for inner in whole.values())
        and not known_spellings(synonyms) & set(map(spelling, whole))
    ):
        own = known_spellings({"id": synonyms["id"]})
        for key, inner in whole.items():
            yield (
                f"item {key[:60]!r}",
                inner if own & set(map(spelling, inner)) else inner | {"id": key},
            )
    else:
        yield from values
