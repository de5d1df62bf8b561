"""JSON and JSON Lines as a table."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from memorist.domain.inputs.files import read_json_values
from memorist.importers.base import Problem
from memorist.importers.tables.columns import Row, Table, column_names, without_fence


def json_values(text: str, wrappers: Sequence[str]) -> Iterator[tuple[str, Any] | Problem]:
    """Each item and where it is, of a list, a list under one of `wrappers`, or JSON Lines."""
    values = list(read_json_values(without_fence(text)))
    for line, value, fault in values:
        if fault:
            yield Problem(f"line {line}", f"It is not valid JSON ({fault}). Correct it.")
        elif len(values) == 1:
            yield from listed(value, wrappers)
        else:
            yield f"line {line}", value


def listed(whole: Any, wrappers: Sequence[str]) -> Iterator[tuple[str, Any]]:
    """An object with a text of its own, such as a receipt with its items, wraps nothing."""
    if isinstance(whole, dict) and "text" not in whole:
        lists = {key.lower(): value for key, value in whole.items() if isinstance(value, list)}
        whole = next((lists[name] for name in wrappers if name in lists), whole)
    items = whole if isinstance(whole, list) else [whole]
    return ((f"item {number}", item) for number, item in enumerate(items, 1))


def add_row(table: Table, where: str, value: Any) -> None:
    if not isinstance(value, dict):
        table.problems.append(Problem(where, "It is not a JSON object. Make it one."))
    elif cells := json_cells(value):
        table.rows.append(Row(where, cells))


def json_cells(value: Mapping[str, Any]) -> dict[str, Any]:
    named = zip(column_names(value), value.values(), strict=True)
    trimmed = ((name, cell.strip() if isinstance(cell, str) else cell) for name, cell in named)
    return {name: cell for name, cell in trimmed if cell not in (None, "", [], {})}
