"""JSON and JSON Lines as a table."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from memorist.importers.base import Problem
from memorist.importers.tables.columns import Row, Table, column_names, without_fence


def json_values(text: str, wrappers: Sequence[str]) -> Iterator[tuple[str, Any] | Problem]:
    """Each item and where it is, of a list, a list under one of `wrappers`, or JSON Lines."""
    text = without_fence(text)
    try:
        whole = json.loads(text)
    except (ValueError, RecursionError):
        yield from _lines(text)
    else:
        yield from listed(whole, wrappers)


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


def _lines(text: str) -> Iterator[tuple[str, Any] | Problem]:
    """A value may run over several lines. After a damaged one, the next line is read."""
    decoder, position, line = json.JSONDecoder(strict=False), 0, 1
    while position < len(text):
        if text[position] in " \t\n,\ufeff":
            end = position + 1
        else:
            try:
                value, end = _value_at(decoder, text, position)
                yield f"line {line}", value
            except (ValueError, RecursionError) as error:
                cause = error.msg if isinstance(error, json.JSONDecodeError) else "too large"
                yield Problem(f"line {line}", f"It is not valid JSON ({cause}). Correct it.")
                end = text.find("\n", position) + 1 or len(text)
        line += text.count("\n", position, end)
        position = end


def _value_at(decoder: json.JSONDecoder, text: str, position: int) -> tuple[Any, int]:
    line = text[position : text.find("\n", position) + 1 or len(text)]
    if line.strip() == "{":
        return decoder.raw_decode(text, position)
    value, length = decoder.raw_decode(line)
    return value, position + length
