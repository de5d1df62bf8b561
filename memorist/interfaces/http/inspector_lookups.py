"""What the inspector asks about particular things: ids, one source, and a query's words."""

import re
from collections.abc import Sequence
from itertools import islice
from typing import Literal

import numpy as np
from pydantic import AwareDatetime, BaseModel, Field

from memorist.domain.notes import Note
from memorist.interfaces.http.inspector_reads import (
    Session,
    describe_session,
    is_undated,
    sources_newest_first,
)
from memorist.retrieval.query.cues import read_kinds
from memorist.stores.view import View
from memorist.text.terms import terms

_SHOWN_CHARS = 1_000
_MOST_WORDS = 100
# What stands between spaces, less the punctuation round it.
_WORD = re.compile(r"\w(?:\S*[^\s.,;:!?\"'“”‘’()。，？！])?")


class Summary(BaseModel):
    """Enough of a source or note to recognise it by."""

    id: str
    layer: Literal["source", "note"]
    text: str = Field(description="Its opening.")
    author: str | None = None
    at: AwareDatetime | None = Field(description="Null if it is undated.")


class SourceContext(BaseModel):
    notes: list[Note] = Field(description="Those that cite it, superseded ones too.")
    session: Session | None
    newer: int = Field(description="How many of its session's sources come after it.")


class WordMatches(BaseModel):
    absent: list[tuple[int, int]] = Field(
        description="Where the query has a word that no source or note has."
    )
    any_found: bool = Field(description="Whether anything has any part of any of its words.")


def summaries(view: View, as_of: int, ids: Sequence[str]) -> list[Summary]:
    """Summarise those of the ids that exist at that time. A merged note stands for itself."""
    cache, sources, found = view.cache, view.ledger.sources(ids), []
    undated = is_undated(view)
    for id in ids:
        if (source := sources.get(id)) and cache.units["time"][cache.source_unit[id]] <= as_of:
            text, author = source.content[:_SHOWN_CHARS], source.speaker or source.role
            found.append(Summary(id=id, layer="source", text=text, author=author, at=source.at))
        elif (unit := cache.version_at(id, as_of)) is not None:
            note = view.records([unit])[0].note
            at = None if undated[unit] else note.stated_at
            found.append(Summary(id=id, layer="note", text=note.text[:_SHOWN_CHARS], at=at))
    return found


def source_context(view: View, as_of: int, id: str) -> SourceContext:
    """Find a source's notes, and its place in its session. An unknown id has neither."""
    cache, source = view.cache, view.ledger.sources([id]).get(id)
    if source is None or cache.units["time"][unit := cache.source_unit[id]] > as_of:
        return SourceContext(notes=[], session=None, newer=0)
    starts, ends = cache.units["valid_from"], cache.units["valid_until"]
    citing = [note for note in cache.citing.get(unit, ()) if starts[note] <= as_of < ends[note]]
    notes = view.notes(citing, as_of)
    if source.session_id is None:
        return SourceContext(notes=notes, session=None, newer=0)
    newer = sources_newest_first(view, as_of, source.session_id).tolist().index(unit)
    session = describe_session(view, as_of, source.session_id)
    return SourceContext(notes=notes, session=session, newer=newer)


def word_matches(view: View, as_of: int, query: str, languages: Sequence[str]) -> WordMatches:
    """Look for each word in every source and note version, which no ranking can promise."""
    cache = view.cache
    begun = cache.units["valid_from"] <= as_of
    spoken = set(np.unique(cache.units["speaker"][begun]).tolist())
    speakers = (name for name, code in cache.speakers.items() if code in spoken)
    names = {term for name in speakers for term in terms(name, languages)}

    def is_found(term: str) -> bool:
        holders = cache.passages["unit"][cache.keywords.occurrences(term)]
        return term in names or bool(begun[holders].any())

    absent, found, has_words = [], False, False
    for match in islice(_WORD.finditer(query), _MOST_WORDS):
        word = match[0]
        if not (present := list(map(is_found, terms(word, languages)))):
            continue
        found, has_words = found or any(present), True
        # "emails" asks for a kind of record, and need not stand in any.
        if not all(present) and not read_kinds(word, cache.kinds):
            absent.append(match.span())
    return WordMatches(absent=absent, any_found=found or not has_words)
