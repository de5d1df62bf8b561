"""A document as records of a useful size, and what becomes of them when the file changes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from memorist.domain.checks import digest
from memorist.domain.inputs.records import DOCUMENT
from memorist.domain.results import ALREADY_STORED
from memorist.importers.base import ImportFile, Item, Options, Record, Skipped
from memorist.text.split import estimate_tokens, passages

SECTION_TOKENS = 800
_EARLIER = "[earlier version] "


class Section(NamedTuple):
    """`heading` says where it lies: "Costs > Hotel", or "page 3"."""

    heading: str
    text: str


class Document(NamedTuple):
    title: str
    sections: list[Section]
    at: datetime | None = None
    people: Sequence[str] = ()
    tags: Sequence[str] = ()


def sized(sections: Sequence[Section]) -> list[Section]:
    """A short document is one section, and a long section is several."""
    whole = "\n\n".join(section.text.strip() for section in sections).strip()
    if estimate_tokens(whole) <= SECTION_TOKENS:
        return [Section("", whole)]
    return [
        Section(heading, piece.strip())
        for heading, text in sections
        for piece in passages(text, SECTION_TOKENS)
        if piece.strip()
    ]


def section_records(document: Document, origin: str) -> list[Record]:
    """Without ids."""
    return [
        {
            "kind": DOCUMENT,
            "title": f"{document.title}: {heading}" if heading else document.title,
            "text": text,
            "at": document.at,
            "people": list(document.people),
            "tags": list(document.tags),
            "origin": origin,
        }
        for heading, text in sized(document.sections)
    ]


def document_items(file: ImportFile, document: Document, options: Options) -> Iterator[Item]:
    """A document's records, under ids made from their content."""
    records, at = section_records(document, file.name), document.at
    seen: Counter[str] = Counter()
    for record in records:
        content = digest(record | {"at": at and at.replace(tzinfo=None)})
        seen[content] += 1
        record["id"] = "doc-" + digest(content, seen[content])
    yield from current_version(file, records, options)


def session_of(file: ImportFile) -> str:
    """Only its place tells a changed file from another of the same name."""
    return "file-" + digest(str(Path(file.label).resolve()))


def current_version(file: ImportFile, records: list[Record], options: Options) -> Iterator[Item]:
    """The file's new records, then those that it no longer holds, marked as superseded."""
    session_id = session_of(file)
    before = {source.id: source for source in options.session(session_id)}
    for record in records:
        stored = before.pop(record["id"], None)
        has_returned = stored is not None and stored.metadata.get("superseded")
        if options.known(record["id"]) and not has_returned:
            yield Skipped(record["id"], ALREADY_STORED)
        else:
            yield record | {"session_id": session_id, "metadata": {"superseded": False}}
    for source in before.values():
        if not source.metadata.get("superseded"):
            yield source.model_dump(exclude={"recorded_at"}) | {
                "title": _EARLIER + (source.title or ""),
                "metadata": source.metadata | {"superseded": True},
            }
