"""Rows under named columns, and telling which column holds which field."""

import json
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from memorist.importers.base import Problem, Skipped

# Each field's column names, the likeliest first.
Synonyms = Mapping[str, Sequence[str]]

_WORD_START = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z]|ID\b)")
_UNIT = re.compile(r"\s*[(\[].*[)\]]\s*$")


class Row(NamedTuple):
    """`cells` are by `column_name`, and none is empty."""

    where: str
    cells: dict[str, Any]


@dataclass
class Table:
    rows: list[Row] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    lines_above: int = 0
    """How many lines of text stand above its header."""

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for row in self.rows for name in row.cells))

    def values(self, column: str) -> list[Any]:
        return [row.cells[column] for row in self.rows if column in row.cells]


def column_name(heading: str) -> str:
    """The same for `Created At`, `createdAt` and `CREATED-AT`: `created_at`."""
    words = _WORD_START.sub(" ", unicodedata.normalize("NFKC", heading)).lower()
    return re.sub(r"[\s_-]+", "_", words.strip(" \t\ufeff\u200b#*:")).strip("_")


def column_names(headings: Iterable[str]) -> list[str]:
    """Distinct names, also for headings that are blank or repeated."""
    names: dict[str, None] = {}
    for number, heading in enumerate(headings, 1):
        name = column_name(heading) or f"column_{number}"
        while name in names:
            name = f"{name}_{number}"
        names[name] = None
    return list(names)


def spelling(name: str) -> str:
    """What synonyms are compared by: no case, accents, punctuation or unit in brackets."""
    letters = unicodedata.normalize("NFKD", _UNIT.sub("", name).casefold())
    return "".join(filter(str.isalnum, letters))


def known_spellings(synonyms: Synonyms) -> set[str]:
    return {spelling(name) for names in synonyms.values() for name in names}


def map_columns(
    table: Table, synonyms: Synonyms, fits: Callable[[str, str], bool] = lambda field, column: True
) -> dict[str, str]:
    """The column of each field that has one. `fits` may turn a column down by its values."""
    free, mapped = {column: spelling(column) for column in table.columns}, {}
    for name, choices in synonyms.items():
        named = (c for choice in choices for c, spelt in free.items() if spelt == spelling(choice))
        if column := next((column for column in named if fits(name, column)), None):
            mapped[name] = column
            del free[column]
    return mapped


def without_fence(text: str) -> str:
    """Less the Markdown fence around a table copied from a chat. Lines keep their numbers."""
    if text.startswith("```") and text.rstrip().endswith("\n```"):
        return text.rstrip()[text.index("\n") : -3]
    return text


def cell_text(value: object) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)
