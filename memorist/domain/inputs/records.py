"""Turning dicts in the source schema into sources."""

from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import datetime, tzinfo
from typing import Any

from pydantic import ValidationError

from memorist.domain import checks
from memorist.domain.errors import InvalidInputError, explain
from memorist.domain.inputs.messages import Incoming, read_source_id, without_thinking
from memorist.domain.settings import Settings
from memorist.domain.sources import Source
from memorist.domain.times import now, read_optional_time

DOCUMENT = "document"
FIELDS = tuple(name for name in Source.model_fields if name != "recorded_at")
_TEXTS = ("title", "text", "ocr", "place", "origin")
_NAMES = ("kind", "role", "speaker", "session_id")
_LISTS = ("people", "entities", "tags")


class RecordIds:
    """Ids from content, so that sending it again stores nothing. Equal records are counted."""

    def __init__(self) -> None:
        self._seen: Counter[str] = Counter()

    def name(self, source: Source) -> str:
        # By the clock's face, so that importing again in the right zone is an edit.
        face = source.at.replace(tzinfo=None) if source.at else None
        content = checks.digest(face, source.model_dump(exclude={"id", "at", "recorded_at"}))
        self._seen[content] += 1
        return "rec_" + checks.digest(content, self._seen[content], size=10)


def read_records(records: object, zone: tzinfo, settings: Settings) -> list[Incoming]:
    single = isinstance(records, Mapping | Source)
    listed = [records] if single else checks.read_batch(records, "records", settings)
    ids, recorded_at, incoming = RecordIds(), now(), []
    for index, record in enumerate(listed):
        source = read_record(record, f"records[{index}]", zone, settings, recorded_at)
        source.id = source.id or ids.name(source)
        if source.role == "assistant":
            # If that leaves nothing, it was never a reply.
            source.text = without_thinking(source.text)
            if not source.content:
                continue
        incoming.append(Incoming(source, timed=True))
    return incoming


def read_record(
    record: object, name: str, zone: tzinfo, settings: Settings, recorded_at: datetime
) -> Source:
    """Its id is empty if none was given."""
    given = dict(record) if isinstance(record, Source) else record
    if not isinstance(given, Mapping):
        raise InvalidInputError(f"{name} must be a dict, not {type(record).__name__}.")
    if unknown := [key for key in given if key not in Source.model_fields]:
        raise InvalidInputError(
            f"{name} has the unknown field {unknown[0]!r}. Put it in 'metadata', or use one of: "
            f"{', '.join(FIELDS)}."
        )
    fields = {key: value for key, value in given.items() if value is not None and value != ""}
    for key in fields.keys() & _TEXTS:
        fields[key] = checks.read_text(fields[key], f"{name}.{key}", settings, "max_message_bytes")
    for key in fields.keys() & _NAMES:
        value = str(fields[key]) if type(fields[key]) is int else fields[key]
        fields[key] = checks.read_id(value, f"{name}.{key}", settings)
    for key in fields.keys() & _LISTS:
        fields[key] = read_labels(fields[key], f"{name}.{key}", settings)
    fields |= {
        "id": read_source_id(fields.get("id"), f"{name}.id", settings),
        "at": read_optional_time(fields.get("at"), zone, f"{name}.at"),
        "expires_at": read_optional_time(
            fields.get("expires_at"), zone, f"{name}.expires_at", end_of_day=True
        ),
        "metadata": checks.read_metadata(fields.get("metadata"), f"{name}.metadata", settings),
        "recorded_at": recorded_at,
    }
    try:
        source = Source(**{"kind": DOCUMENT} | fields)
    except ValidationError as error:
        raise InvalidInputError(f"{name} cannot be read ({explain(error)}). Correct it.") from None
    _refuse_incomplete(source, name)
    return source


def read_labels(value: Any, name: str, settings: Settings) -> list[str]:
    listed: Iterable[Any] = (
        [value] if isinstance(value, str) else checks.read_batch(value, name, settings)
    )
    labels = (
        checks.read_text(each, f"each of {name}", settings, "max_query_bytes") for each in listed
    )
    return list(dict.fromkeys(filter(None, map(str.strip, labels))))


def _refuse_incomplete(source: Source, name: str) -> None:
    if (source.lat is None) != (source.lon is None):
        raise InvalidInputError(f"{name} has only one of lat and lon. Give both, or neither.")
    described = source.place or source.people or source.entities or source.tags
    if not source.content.strip() and not described and source.lat is None:
        raise InvalidInputError(f"{name} holds nothing to search by. Give it a text or a title.")
