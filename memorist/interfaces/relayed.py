"""Storing what a model passes to a tool.

The model may have read those words in a mail or a web page, and the tool cannot tell. So they are
marked as relayed, and the profile takes no instruction from them.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from memorist.domain.errors import InvalidInputError
from memorist.domain.notes import Note
from memorist.domain.results import Receipt
from memorist.domain.sources import RELAYED, STATED_FACT, Source
from memorist.domain.times import now

if TYPE_CHECKING:
    from memorist.memory import Memory

_MARK = {"metadata": {RELAYED: True}}


def remember(memory: "Memory", messages: Sequence[dict[str, Any]], **options: Any) -> Receipt:
    """Store messages, as `Memory.remember` does."""
    return memory.remember([message | _MARK for message in messages], **options)


def add_facts(
    memory: "Memory", texts: Sequence[str], *, at: str | None = None, **options: Any
) -> Receipt:
    """Store statements as notes, as `Memory.add_facts` does."""
    if not all(map(str.strip, texts)):
        raise InvalidInputError("A fact is empty. Give a sentence, or leave it out.")
    fields = {"kind": STATED_FACT, "at": at or now(), **_MARK}
    return memory.add_records([{"text": text, **fields} for text in texts], **options)


def correct(memory: "Memory", note_id: str, text: str, **whose: Any) -> Note:
    """Replace a note's text, as `Memory.correct` does, and mark the source that this stores."""
    before = memory.get(note_id, **whose)
    note = memory.correct(note_id, text, **whose)
    known = before.source_ids if isinstance(before, Note) else []
    sources = [memory.get(id, **whose) for id in note.source_ids if id not in known]
    if marked := [dict(each) | _MARK for each in sources if isinstance(each, Source)]:
        memory.add_records(marked, wait=False, **whose)
    return note
