"""A table's rows as records or messages."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from memorist.domain.cells import ROW_PREFIX, cell_line
from memorist.domain.checks import digest
from memorist.domain.errors import InvalidInputError
from memorist.domain.inputs.records import DOCUMENT, read_record
from memorist.domain.sources import MESSAGE, PARTICIPANT
from memorist.domain.times import now
from memorist.importers.base import (
    WHY_UNDATED,
    Item,
    Options,
    Owned,
    Problem,
    Record,
    Skipped,
    counted,
)
from memorist.importers.chats import common
from memorist.importers.spelled_times import is_blank, read_times
from memorist.importers.tables import cells
from memorist.importers.tables.columns import Row, Table, cell_text
from memorist.importers.tables.date_columns import date_columns
from memorist.importers.tables.row_fields import ROLES, clock_column, field_columns

# How many rows of each owner and content a file has had.
Seen = Counter[tuple[str, str]]

_OPENING_MESSAGES = 3
_KEYS = ("id", "user_id", "session_id")


def row_records(
    table: Table, origin: str, options: Options, seen: Seen | None = None
) -> Iterator[Item]:
    """Raises, before it yields anything, if the dates are ambiguous or the users are others."""
    fields = _Fields(table, options)
    rows = _own_rows(table, fields, options.user_id)
    # Other users' dates help to settle the order of day and month.
    written = [fields.time_text(row) for row in table.rows]
    times = dict(zip(written, read_times(written, options.zone, options.date_order), strict=True))
    yield from table.problems
    yield from table.skipped
    if others := len(table.rows) - len(rows):
        yield Skipped(counted(others, "row"), "not this user's, by the user_id column")
    found: list[tuple[Row, Record]] = []
    for row in rows:
        try:
            record = fields.record(row, times[fields.time_text(row)])
            if record["kind"] == MESSAGE and record["role"] in ("system", "tool"):
                yield Skipped(row.where, f"a {record['role']} message, which is not evidence")
            else:
                _check(record, options)
                found.append((row, record))
        except InvalidInputError as error:
            yield Problem(row.where, str(error))
    _name(
        [(fields.text(row, "user_id"), record) for row, record in found],
        Counter() if seen is None else seen,
    )
    yield from _add_dates(table, fields, found, options)
    for row, record in found:
        owner, record["origin"] = fields.text(row, "user_id"), origin
        yield Owned(owner, record) if owner and options.user_id is None else record
    speakers = {record["speaker"] for _, record in found if record["role"] and record["speaker"]}
    yield from common.unmatched_me(speakers, options)


def _add_dates(
    table: Table, fields: "_Fields", found: list[tuple[Row, Record]], options: Options
) -> Iterator[Skipped]:
    """Date the rows by a column of dates if none has a known name, and say what was not used.

    That column also stays a cell, and comes after the ids, so dating a row later is an edit.
    """
    named = fields.columns.get("at")
    column, *unused = [*filter(None, [named]), *date_columns(table, fields.others, options)] or [""]
    for other in unused:
        yield Skipped(f"column {other}", f"the rows are dated by {column!r}, and not by {other!r}")
    why = f"its {column!r} is empty or no date" if column else "no column holds dates"
    if column and not named:
        clock = clock_column(table, column) or ""
        written = [cells.time_text(r.cells.get(column), r.cells.get(clock)) for r, _ in found]
        try:
            times = read_times(written, options.zone, options.date_order)
        except InvalidInputError as error:
            why = f"{error} Then import the file again."
            yield Skipped(f"column {column}", why)
        else:
            for (_, record), at in zip(found, times, strict=True):
                record["at"] = at
    for _, record in found:
        if record["at"] is None:
            record[WHY_UNDATED] = why


class _Fields:
    """Reads a row by its table's columns."""

    def __init__(self, table: Table, options: Options) -> None:
        self._options, self.columns = options, field_columns(table, options)
        self.others = {
            column: cells.has_decimal_commas(table.values(column))
            for column in table.columns
            if column not in self.columns.values()
        }

    def value(self, row: Row, field: str) -> Any:
        return row.cells.get(self.columns.get(field, ""))

    def text(self, row: Row, field: str) -> str:
        text = cell_text(self.value(row, field))
        # Spreadsheets and data frames write a column of whole numbers as 1.0, 2.0.
        return text[:-2] if field in _KEYS and re.fullmatch(r"\d+\.0", text) else text

    def time_text(self, row: Row) -> str:
        return cells.time_text(self.value(row, "at"), self.value(row, "clock"))

    def record(self, row: Row, at: datetime | None) -> Record:
        if at is None and (written := self.time_text(row)):
            raise InvalidInputError(
                f"The time {written[:60]!r} cannot be read. Write it like 2024-05-07 14:30, or "
                "leave it empty."
            )
        others = {
            column: cells.with_decimal_point(value) if self.others[column] else value
            for column, value in row.cells.items()
            if column in self.others
        }
        own_id = {"id": self.text(row, "id")} if self.text(row, "id") else {}
        pair = cells.coordinate_pair(self.value(row, "point")) or [self.value(row, "point")] * 2
        lat, lon = (self.value(row, f) for f in ("lat", "lon")) if self._has_lat(row) else pair
        return {
            **self._voice(row),
            **{field: self.text(row, field) for field in ("title", "ocr", "session_id")},
            **{f: cells.labels(self.value(row, f)) for f in ("people", "entities", "tags")},
            "text": self.text(row, "text") or _spelled_out(others),
            "at": at,
            "position": int(self.text(row, "position")) if self.text(row, "position") else None,
            "place": "" if is_blank(self.text(row, "place")) else self.text(row, "place"),
            "lat": cells.degrees(lat),
            "lon": cells.degrees(lon),
            "metadata": own_id | others | _metadata(self.value(row, "metadata")),
        }

    def _has_lat(self, row: Row) -> bool:
        return bool(self.text(row, "lat") or self.text(row, "lon"))

    def _voice(self, row: Row) -> Record:
        speaker, stated = self.text(row, "speaker"), self.text(row, "role").lower()
        is_said = speaker and "text" in self.columns and "title" not in self.columns
        kind = self.text(row, "kind").lower() or (MESSAGE if stated or is_said else DOCUMENT)
        role = ROLES.get(stated, stated)
        if kind == MESSAGE and not role:
            if speaker.lower() in ROLES:
                role, speaker = ROLES[speaker.lower()], ""
            elif speaker:
                role = "user" if common.is_me(speaker, self._options) else PARTICIPANT
        elif kind == MESSAGE and stated not in ROLES:
            role, speaker = PARTICIPANT, speaker or self.text(row, "role")
        return {"kind": kind, "role": role, "speaker": speaker}


def _own_rows(table: Table, fields: _Fields, user_id: str | None) -> list[Row]:
    users = {fields.text(row, "user_id") for row in table.rows} - {""}
    if user_id is None or len(users) <= 1:
        return table.rows
    if user_id not in users:
        raise InvalidInputError(
            f"Its user_id column names {len(users)} users, and not {user_id!r}. Name no user, and "
            "each gets their own rows; or, if they are a chat's people, call the column 'speaker'."
        )
    return [row for row in table.rows if fields.text(row, "user_id") == user_id]


def _metadata(value: Any) -> dict[str, Any]:
    try:
        return dict(json.loads(value) if isinstance(value, str) else value or {})
    except (ValueError, RecursionError):
        raise InvalidInputError("Its metadata is not a JSON object. Correct it.") from None


def _spelled_out(others: dict[str, Any]) -> str:
    return "\n".join(cell_line(name, value) for name, value in others.items())


def _check(record: Record, options: Options) -> None:
    """Here a fault can still name its line. A long text is no fault: it is split later."""
    read_record(
        record | {"text": record["text"].strip()[:1]}, "It", options.zone, options.settings, now()
    )


def _name(owned: list[tuple[str, Record]], seen: Seen) -> None:
    """Ids come from content alone, since unrelated files number their rows alike."""
    chats_of: dict[str, list[Record]] = {}
    for owner, record in owned:
        if record["kind"] == MESSAGE and not record["session_id"]:
            chats_of.setdefault(owner, []).append(record)
    for messages in chats_of.values():
        session_id = "chat-" + digest(*map(_content, messages[:_OPENING_MESSAGES]), size=6)
        for message in messages:
            message["session_id"] = session_id
    for owner, record in owned:
        content = _content(record)
        seen[owner, content] += 1
        record["id"] = ROW_PREFIX + digest(content, seen[owner, content], size=10)


def _content(record: Record) -> str:
    """Less what the options decide, so that importing with the right zone or `me` is an edit."""
    face = record["at"].replace(tzinfo=None) if record["at"] else None
    said = record | {"at": face, "role": None if record["speaker"] else record["role"]}
    written = json.dumps(said, default=str, sort_keys=True, ensure_ascii=False)
    return digest(unicodedata.normalize("NFC", written).replace("\xa0", " "))
