"""JSON and JSON Lines of records, messages or conversations."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

from memorist.domain.checks import digest
from memorist.domain.errors import InvalidInputError
from memorist.importers.base import ImportFile, Item, Options, Problem, Skipped
from memorist.importers.chats.common import dicts, paragraphs
from memorist.importers.tables.columns import Table, spelling
from memorist.importers.tables.json_rows import add_row, json_cells, json_values, listed
from memorist.importers.tables.row_fields import SYNONYMS, field_columns
from memorist.importers.tables.row_records import row_records

_LINES = (".jsonl", ".ndjson", ".jsonlines")
_WRAPPERS = (
    "records",
    "sources",
    "items",
    "data",
    "rows",
    "entries",
    "results",
    "notes",
    "documents",
    "events",
    "emails",
)
_TURNS = ("messages", "conversation", "conversations", "turns", "history")
_SAID = frozenset(("text", "content", "body", "message", "value"))
_SESSION_NAMES = (*SYNONYMS["session_id"], "id", "uuid")
# What a conversation says of all its messages.
_INHERITED = frozenset(map(spelling, (*SYNONYMS["at"], "user_id")))
_EXPORT_FORMAT = "memorist-export"
_SAMPLE, _OPENING_MESSAGES = 50, 3


def matches(file: ImportFile) -> bool:
    return file.suffix in (".json", *_LINES)


def read(file: ImportFile, options: Options) -> Iterator[Item]:
    whole = file.json
    values = list(json_values(file.text, _WRAPPERS) if whole is None else listed(whole, _WRAPPERS))
    first = next((value[1] for value in values if not isinstance(value, Problem)), None)
    if isinstance(first, dict) and first.get("format") == _EXPORT_FORMAT:
        raise InvalidInputError(
            "It is a Memorist export. Read it with restore (memorist restore), which keeps its "
            "notes and links."
        )
    table = _table(values, file.was_named)
    if not table.rows and not table.problems:
        yield Skipped("", "it holds no records")
    elif _holds_records(table, len(values), file.was_named) or (file.was_named and not table.rows):
        yield from row_records(table, file.name, options)
    elif file.was_named:
        raise InvalidInputError(
            "Its format is not known: it is JSON, but holds no records or messages. Give a list "
            "of objects, each with a 'text'."
        )
    else:
        yield Skipped("", "JSON that does not look like records; name the file to import it")


def _table(values: list[tuple[str, Any] | Problem], was_named: bool) -> Table:
    table, openings = Table(), Counter[str]()
    for found in values:
        if isinstance(found, Problem):
            table.problems.append(found)
            continue
        where, value = found
        cells = json_cells(value) if isinstance(value, dict) else {}
        if turns := next((cells[name] for name in _TURNS if _are_turns(cells.get(name))), None):
            shared = _shared(cells, turns, openings)
            for number, turn in enumerate(turns, 1):
                add_row(table, f"{where}, message {number}", _message(turn, shared))
        elif isinstance(value, str) and was_named:
            add_row(table, where, {"text": value})
        elif value is not None:
            add_row(table, where, _flattened(cells) if isinstance(value, dict) else value)
    return table


def _are_turns(value: object) -> bool:
    return any(json_cells(turn).keys() & _SAID for turn in dicts(value))


def _shared(chat: dict[str, Any], turns: list[Any], openings: Counter[str]) -> dict[str, Any]:
    own_id = next((chat[n] for n in _SESSION_NAMES if isinstance(chat.get(n), str | int)), None)
    opening = digest([json_cells(turn) for turn in islice(dicts(turns), _OPENING_MESSAGES)])
    openings[opening] += 1
    session_id = "chat-" + digest(opening, openings[opening], size=6) if own_id is None else own_id
    inherited = {name: value for name, value in chat.items() if spelling(name) in _INHERITED}
    return inherited | {"session_id": session_id}


def _message(turn: Any, shared: dict[str, Any]) -> Any:
    if not isinstance(turn, dict):
        return turn
    cells = _flattened(json_cells(turn))
    if "value" in cells and "from" in cells:
        cells["text"] = cells.pop("value")
    if any(spelling(name) in _INHERITED - {"userid"} for name in cells):
        shared = {name: shared[name] for name in ("session_id", "user_id") if name in shared}
    return shared | cells


def _flattened(cells: dict[str, Any]) -> dict[str, Any]:
    """Content parts as text, and a location's parts as cells of their own."""
    if isinstance(parts := cells.get("content"), list):
        texts = (part.get("text") if isinstance(part, dict) else part for part in parts)
        cells = cells | {"content": paragraphs(texts) or parts}
    for name in ("location", "coordinates", "geo", "gps"):
        if isinstance(cells.get(name), dict):
            inner = {"place" if k == "name" else k: v for k, v in json_cells(cells[name]).items()}
            if not inner.keys() & cells.keys():
                cells = {key: value for key, value in cells.items() if key != name} | inner
    return cells


def _holds_records(table: Table, items: int, was_named: bool) -> bool:
    """Settings and manifests have names and descriptions too, but seldom a time or a speaker."""
    fields = field_columns(Table(table.rows[:_SAMPLE]))
    has_words = bool(fields.keys() & {"text", "title"})
    if was_named:
        return has_words or (items > 1 and bool(table.rows))
    is_event = bool(fields.keys() & {"at", "role"})
    is_list = len(table.rows) > 1
    is_schema = fields.get("text") == "text" or ("text" in fields and "speaker" in fields)
    return (is_event and ("text" in fields or (has_words and is_list))) or (is_list and is_schema)
