"""Reading an export and checking all of it. Every refusal names its line."""

import codecs
import io
import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from memorist.domain import checks
from memorist.domain.checks import Owner
from memorist.domain.errors import InvalidInputError, explain
from memorist.domain.files import require_text
from memorist.domain.messages import read_source_id
from memorist.domain.notes import NOTE_PREFIX, LinkRecord, NoteRecord
from memorist.domain.results import Pending
from memorist.domain.settings import Settings
from memorist.domain.sources import Source
from memorist.domain.times import read_time
from memorist.operations.export import format as form

_AGAIN = "Export it again, or mend the line."
_UPGRADE = "If a later release wrote it, upgrade Memorist."


@dataclass
class Section:
    """One namespace's rows by line number, in the file's order."""

    sources: dict[int, Source] = field(default_factory=dict)
    notes: dict[int, NoteRecord] = field(default_factory=dict)
    links: dict[int, LinkRecord] = field(default_factory=dict)
    pendings: dict[int, Pending] = field(default_factory=dict)
    pins: dict[int, form.Pin] = field(default_factory=dict)
    tombstones: dict[int, form.Tombstone] = field(default_factory=dict)


@dataclass
class Export:
    name: str
    sections: dict[Owner, Section] = field(default_factory=lambda: defaultdict(Section))
    items: dict[str, form.Stocked] = field(default_factory=dict)
    # Optional rows that a later release wrote, by type.
    unread: Counter[str] = field(default_factory=Counter)


@contextmanager
def at_line(name: str, line: int) -> Iterator[None]:
    try:
        yield
    except InvalidInputError as error:
        raise type(error)(f"{name}, line {line}: {error} Nothing was restored.") from error


def read_export(file: object, settings: Settings) -> Export:
    name, text = _load(file)
    export, count, last, ended = Export(name), -1, 0, False
    # Not `splitlines`, which also cuts at characters that JSON allows in a string.
    for number, line in enumerate(io.StringIO(text.lstrip("\ufeff"), newline=None), 1):
        if not line.strip():
            continue
        with at_line(name, number):
            if ended:
                raise InvalidInputError("It follows the end row. Restore one export at a time.")
            row = _parse(line, is_first=not last)
            if not last:
                _check_header(row)
            elif row.get("type") == form.END:
                _check_end(row, count)
                ended = True
            elif row.get("type") == form.ITEM:
                _add_item(export, row, settings)
            else:
                _add(export, number, row, settings)
        count, last = count + 1, number
    if not ended:
        state = f"stops at line {last} with no end row, so it was cut off" if last else "is empty"
        raise InvalidInputError(f"{name} {state}. Export or copy it again. Nothing was restored.")
    for section in export.sections.values():
        for number, fault in _broken_references(section):
            with at_line(name, number):
                raise InvalidInputError(f"{fault} {_AGAIN}")
    return export


def _load(file: object) -> tuple[str, str]:
    is_path = isinstance(file, str | os.PathLike)
    if not is_path and not hasattr(file, "read"):
        raise InvalidInputError(f"file must be a path or an open file, not {type(file).__name__}.")
    given: Any = file
    name = str(given if is_path else getattr(given, "name", "The export"))
    try:
        data = Path(given).expanduser().read_bytes() if is_path else given.read()
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InvalidInputError(f"Cannot read {name}: {cause}. Give an export's path.") from error
    if isinstance(data, str):
        return name, data
    # PowerShell writes UTF-16 when it redirects.
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in data[:2]:
        return name, require_text(data, name)
    try:
        return name, data.decode()
    except UnicodeDecodeError as error:
        # Guessing another encoding would garble every other line of a damaged file.
        with at_line(name, data.count(b"\n", 0, error.start) + 1):
            raise InvalidInputError(
                "It is not UTF-8. Unpack the file if it is compressed; else export it again."
            ) from error


def _parse(line: str, *, is_first: bool) -> dict[str, Any]:
    try:
        row = from_json(line, allow_inf_nan=False)
    except (ValueError, TypeError):
        row = None
    if isinstance(row, dict):
        return row
    if is_first:
        return {}
    raise InvalidInputError(f"It is not a JSON object; the file may be cut off. {_AGAIN}")


def _check_header(row: dict[str, Any]) -> None:
    version = row.get("version")
    ours = (row.get("type"), row.get("format")) == (form.HEADER, form.FORMAT)
    if not ours or type(version) is not int or version < 1:
        raise InvalidInputError(
            "It is not the header of a Memorist export. Give a file that `export` wrote; chat "
            "messages go to `remember`."
        )
    if version > form.VERSION:
        raise InvalidInputError(
            f"The export has format {version}, and this Memorist reads up to {form.VERSION}. "
            "Upgrade Memorist."
        )


def _check_end(row: dict[str, Any], count: int) -> None:
    if row.get("rows") != count:
        raise InvalidInputError(
            f"The end row counts {row.get('rows')!r} rows, but the file has {count}. Export it "
            "again or, if you took rows out yourself, correct the count."
        )


def _add(export: Export, number: int, given: dict[str, Any], settings: Settings) -> None:
    kind = str(given.get("type"))
    if kind not in form.MODELS:
        if given.get("optional") is not True:
            raise InvalidInputError(f"There is no row type {kind[:40]!r}. {_UPGRADE}")
        export.unread[kind] += 1
        return
    try:
        row = form.Row.model_validate(given)
        data = form.MODELS[kind].model_validate(row.data)
    except ValidationError as error:
        raise InvalidInputError(f"{explain(error)}. {_AGAIN} {_UPGRADE}") from None
    _check_fields(data, row.data)
    if isinstance(data, Source):
        check_source(data, settings)
    elif isinstance(data, NoteRecord):
        checks.read_id(data.note.id, "The note's id", settings)
    elif isinstance(data, Pending) and not 0 <= data.attempts < 2**31:
        raise InvalidInputError(f"attempts is out of range. {_AGAIN}")
    owner = checks.read_owner(row.user_id, row.namespace, settings)
    getattr(export.sections[owner], f"{kind}s")[number] = data


def _add_item(export: Export, given: dict[str, Any], settings: Settings) -> None:
    try:
        stocked = form.ItemRow.model_validate(given).data
    except ValidationError as error:
        raise InvalidInputError(f"{explain(error)}. {_AGAIN} {_UPGRADE}") from None
    checks.read_id(stocked.id, "The item's id", settings)
    for text in (stocked.title, stocked.description, *stocked.tags):
        checks.read_text(text, "the item's text", settings, "max_message_bytes")
    if not stocked.title.strip():
        raise InvalidInputError(f"The item {stocked.id!r} has no title. {_AGAIN}")
    if export.items.setdefault(stocked.id, stocked) is not stocked:
        raise InvalidInputError(f"The item {stocked.id!r} comes twice. {_AGAIN}")


def check_source(source: Source, settings: Settings) -> None:
    read_source_id(source.id, "The source's id", settings)
    checks.read_optional_id(source.session_id, "session_id", settings)
    checks.read_text(source.content, "the text", settings, "max_message_bytes")
    checks.read_metadata(source.metadata, "metadata", settings)


def _check_fields(model: BaseModel, given: dict[str, Any]) -> None:
    """Refuse a field that this release lacks, rather than drop it."""
    for name, raw in given.items():
        if name not in type(model).model_fields:
            raise InvalidInputError(f"There is no field {name[:40]!r}. {_UPGRADE}")
        value = getattr(model, name)
        if isinstance(value, BaseModel):
            _check_fields(value, raw)
        elif isinstance(value, datetime):
            read_time(value, UTC, name)


def _broken_references(section: Section) -> Iterator[tuple[int, str]]:
    """Find what would make a read of the restored store fail or never end."""
    sources: set[str] = set()
    for number, source in section.sources.items():
        if source.id in sources:
            yield number, f"The source {source.id!r} comes twice."
        sources.add(source.id)
    versions: Counter[str] = Counter()
    for number, record in section.notes.items():
        note = record.note
        versions[note.id] += 1
        if not note.id.startswith(NOTE_PREFIX):
            yield number, f"A note's id must start with {NOTE_PREFIX!r}."
        if note.version != versions[note.id]:
            yield number, f"{note.id} has version {note.version} where {versions[note.id]} is due."
        if missing := set(note.source_ids) - sources:
            yield number, f"{note.id} cites the source {min(missing)!r}, which the file lacks."
    merges, lines = TopologicalSorter[str](), {}
    for number, record in section.notes.items():
        if (home := record.note.merged_into) is not None:
            merges.add(record.note.id, home)
            lines[record.note.id] = number
            if home not in versions:
                yield number, f"{record.note.id} is merged into {home!r}, which the file lacks."
    try:
        merges.prepare()
    except CycleError as error:
        yield lines[error.args[1][0]], f"{error.args[1][0]} is merged into itself."
    for number, link in section.links.items():
        if missing := {link.link.from_id, link.link.to_id} - versions.keys():
            yield number, f"The link joins the note {min(missing)!r}, which the file lacks."
