"""Storing what a model passes to a tool.

The model may have read those words in a mail or a web page, and the tool cannot tell. So they are
marked as relayed, and the profile takes no instruction from them.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from memorist.domain.errors import InvalidInputError
from memorist.domain.notes import Note
from memorist.domain.results import Receipt
from memorist.domain.sources import RELAYED, Source

if TYPE_CHECKING:
    from memorist.memory import Memory

Metadata = Mapping[str, Any] | None


def remember(
    memory: "Memory",
    messages: Sequence[dict[str, Any]],
    *,
    metadata: Metadata = None,
    **options: Any,
) -> Receipt:
    """Store messages, as `Memory.remember` does."""
    return memory.remember(messages, metadata=_with_mark(metadata), **options)


def add_facts(
    memory: "Memory", texts: Sequence[str], *, metadata: Metadata = None, **options: Any
) -> Receipt:
    """Store statements as notes, as `Memory.add_facts` does."""
    if not all(map(str.strip, texts)):
        raise InvalidInputError("A fact is empty. Give a sentence, or leave it out.")
    return memory.add_facts(texts, metadata=_with_mark(metadata), **options)


def correct(memory: "Memory", note_id: str, text: str, **whose: Any) -> Note:
    """Replace a note's text, as `Memory.correct` does, and mark the source that this stores."""
    before = memory.get(note_id, **whose)
    note = memory.correct(note_id, text, **whose)
    known = before.source_ids if isinstance(before, Note) else []
    sources = [memory.get(id, **whose) for id in note.source_ids if id not in known]
    if marked := [_marked(each) for each in sources if isinstance(each, Source)]:
        memory.add_records(marked, wait=False, **whose)
    return note


def _marked(source: Source) -> dict[str, Any]:
    return dict(source) | {"metadata": _with_mark(source.metadata)}


def _with_mark(metadata: Metadata) -> dict[str, Any]:
    return {**(metadata or {}), RELAYED: True}
