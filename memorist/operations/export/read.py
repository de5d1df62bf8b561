"""Reading an export and checking all of it. Every refusal names its line."""

import codecs
import io
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from graphlib import CycleError, TopologicalSorter
from itertools import chain
from typing import IO, Any

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from memorist.domain import checks
from memorist.domain.checks import Owner
from memorist.domain.errors import InvalidInputError, explain
from memorist.domain.inputs.files import file_name, read_chunks
from memorist.domain.inputs.messages import read_source_id
from memorist.domain.notes import NOTE_PREFIX, LinkRecord, NoteRecord
from memorist.domain.policy import read_policy
from memorist.domain.results import Pending, PolicyVersion
from memorist.domain.settings import Settings
from memorist.domain.sources import Source
from memorist.domain.times import read_time
from memorist.operations.export import format as form
from memorist.operations.export.spool import Spooled, open_spool
from memorist.stores.ledger.learning import Feedback
from memorist.stores.ledger.policies import known_fields
from memorist.stores.ledger.usage import Spending

_AGAIN = "Export it again, or mend the line."
_UPGRADE = "If a later release wrote it, upgrade Memorist."


class Section:
    """One namespace's rows by line number, in the file's order."""

    def __init__(self, spool: IO[bytes]) -> None:
        self.by_type = {kind: Spooled[int, Any](spool) for kind in form.MODELS}
        self.sources: Spooled[int, Source] = self.by_type["source"]
        self.notes: Spooled[int, NoteRecord] = self.by_type["note"]
        self.links: Spooled[int, LinkRecord] = self.by_type["link"]
        self.pending: Spooled[int, Pending] = self.by_type["pending"]
        self.pins: Spooled[int, form.Pin] = self.by_type["pin"]
        self.tombstones: Spooled[int, form.Tombstone] = self.by_type["tombstone"]
        self.policy_versions: Spooled[int, PolicyVersion] = self.by_type["policy_version"]
        self.feedback: Spooled[int, Feedback] = self.by_type["feedback"]
        self.rerankers: Spooled[int, form.RerankerWeights] = self.by_type["reranker"]
        self.usage: Spooled[int, Spending] = self.by_type["usage"]


@dataclass
class Export:
    """A checked export, whose rows wait in `spool`."""

    name: str
    spool: IO[bytes]
    items: Spooled[str, form.Stocked]
    sections: dict[Owner, Section] = field(default_factory=dict)
    global_policy: list[PolicyVersion] = field(default_factory=list)
    # Optional rows that a later release wrote, by type.
    unread: Counter[str] = field(default_factory=Counter)


@contextmanager
def at_line(name: str, line: int) -> Iterator[None]:
    try:
        yield
    except InvalidInputError as error:
        raise type(error)(f"{name}, line {line}: {error} Nothing was restored.") from error


@contextmanager
def read_export(file: object, settings: Settings) -> Iterator[Export]:
    """Read an export once, a line at a time, and check all of it."""
    with open_spool() as spool:
        export = Export(file_name(file), spool, Spooled(spool))
        _read_rows(export, file, settings)
        yield export


def _read_rows(export: Export, file: object, settings: Settings) -> None:
    name, count, last, ended = export.name, -1, 0, False
    for number, line in _lines(file, settings):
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
            elif row.get("type") == form.GLOBAL_POLICY:
                _add_global_policy(export, row)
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


def _lines(file: object, settings: Settings) -> Iterator[tuple[int, str]]:
    # Room for a source's text and metadata with every character escaped.
    longest = 32 * max(settings.max_message_bytes, 1_000_000)
    number, rest = 1, ""
    for text in _decode(file):
        # Not `splitlines`, which also cuts at characters that JSON allows in a string.
        *whole, rest = (rest + text).split("\n")
        yield from enumerate(whole, number)
        number += len(whole)
        if len(rest) > longest:
            with at_line(file_name(file), number):
                raise InvalidInputError(f"It is longer than {longest:,} characters. {_AGAIN}")
    yield number, rest


def _decode(file: object) -> Iterator[str]:
    """Yield the text with line feeds as its line ends. `_parse` finds what is not UTF-8."""
    chunks, head = read_chunks(file), b""
    while len(head) < 3 and (chunk := next(chunks, None)):
        head += chunk
    # PowerShell writes UTF-16 when it redirects.
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        charset = "utf-16"
    elif b"\0" in head[:2]:
        charset = "utf-16-le" if head[0] else "utf-16-be"
    else:
        charset = "utf-8-sig"
    decoder = codecs.getincrementaldecoder(charset)("surrogateescape")
    newlines = io.IncrementalNewlineDecoder(decoder, translate=True)
    try:
        yield from map(newlines.decode, chain([head], chunks))
        yield newlines.decode(b"", final=True)
    except UnicodeDecodeError as error:
        raise InvalidInputError(
            f"{file_name(file)} is damaged UTF-16. Export or copy it again. Nothing was restored."
        ) from error


def _parse(line: str, *, is_first: bool) -> dict[str, Any]:
    try:
        row = from_json(line.encode(), allow_inf_nan=False)
    except UnicodeEncodeError:
        # Guessing another encoding would garble every other line of a damaged file.
        raise InvalidInputError(
            "It is not UTF-8. Unpack the file if it is compressed; else export it again."
        ) from None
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
    elif isinstance(data, Feedback):
        checks.read_text(data.query, "the query", settings, "max_query_bytes")
    elif isinstance(data, Pending) and not 0 <= data.attempts < 2**31:
        raise InvalidInputError(f"attempts is out of range. {_AGAIN}")
    owner = checks.read_owner(row.user_id, row.namespace, settings)
    if owner not in export.sections:
        export.sections[owner] = Section(export.spool)
    rows = export.sections[owner].by_type[kind]
    if isinstance(data, PolicyVersion):
        _check_policy(data, due=len(rows) + 1, is_global=False)
    elif isinstance(data, form.RerankerWeights) and rows:
        raise InvalidInputError(f"The reranker comes twice. {_AGAIN}")
    rows[number] = data


def _add_global_policy(export: Export, given: dict[str, Any]) -> None:
    try:
        version = form.GlobalPolicyRow.model_validate(given).data
    except ValidationError as error:
        raise InvalidInputError(f"{explain(error)}. {_AGAIN} {_UPGRADE}") from None
    _check_fields(version, given["data"])
    _check_policy(version, due=len(export.global_policy) + 1, is_global=True)
    export.global_policy.append(version)


def _check_policy(version: PolicyVersion, *, due: int, is_global: bool) -> None:
    if version.version != due:
        raise InvalidInputError(
            f"The policy has version {version.version} where {due} is due. {_AGAIN}"
        )
    policy = read_policy(version.values or {})
    try:
        known_fields(version.values or {}), known_fields(version.overrides)
    except (AttributeError, KeyError, TypeError, ValueError):
        raise InvalidInputError(f"The policy's rules cannot be read. {_AGAIN}") from None
    if is_global and not all(rule.is_anonymous for rule in policy.rules):
        raise InvalidInputError(f"The global policy must hold no words. {_AGAIN}")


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
    if stocked.id in export.items:
        raise InvalidInputError(f"The item {stocked.id!r} comes twice. {_AGAIN}")
    export.items[stocked.id] = stocked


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
