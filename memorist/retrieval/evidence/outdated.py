"""What exactly is out of date in a superseded hit, and what holds in its place."""

from collections.abc import Sequence

from pydantic import BaseModel

from memorist.domain.notes import Note
from memorist.domain.results import Hit
from memorist.retrieval.filters import SearchScope
from memorist.retrieval.hits import note_hit, source_hit
from memorist.retrieval.superseded import Succession
from memorist.stores.indexes.search_cache import NONE
from memorist.stores.view import View
from memorist.text.terms import terms

# With more content words than this beyond an outdated note's, a text says something else too.
_SPARE_WORDS = 1


class Change(BaseModel):
    old: str
    """The hit's own passage if that says nothing else; otherwise the replaced note's text."""
    current: Hit | None
    """None if the filters bar it."""


class Mark(BaseModel):
    changes: list[Change]
    whole: bool
    """Nothing else in the hit is worth keeping."""
    standing: list[Hit] = []
    """The current facts that rest on it."""


Marks = dict[str, Mark]


def marks_of(
    view: View, reach: SearchScope, hits: Sequence[Hit], languages: Sequence[str]
) -> Marks:
    """A mark for each hit that is superseded, in whole or in part, by its id."""
    succession, marks = Succession.of(reach), {}

    for hit in hits:
        unit = view.cache.unit_at(hit.id, reach.filters.as_of) if view.cache.disputed else None
        if unit is None:
            continue
        if not (pairs := [pair for pair in succession.replaced.get(unit, ()) if pair[0] != NONE]):
            continue
        olds = [record.note for record in view.records(old for old, _ in pairs)]
        others = [note for note in succession.notes_citing(unit) if note not in succession.replaced]
        standing = [r.note for r in view.records(others) if r.note.kind == "fact"]
        standing = [note for note in standing if note.id not in {old.id for old in olds}]
        changes = [
            Change(
                old=_outdated_part(hit, old, standing, languages),
                current=_shown(view, reach, new),
            )
            for old, (_, new) in zip(olds, pairs, strict=True)
        ]
        said = " ".join(old.text for old in olds)
        whole = not standing and len(words_beyond(hit.text, said, languages)) <= _SPARE_WORDS
        allowed = {view.cache.ids[note] for note in others if reach.eligible[note]}
        kept = [note_hit(note) for note in standing if note.id in allowed]
        marks[hit.id] = Mark(changes=changes, whole=whole, standing=kept)
    return marks


def words_beyond(text: str, other: str, languages: Sequence[str]) -> list[str]:
    """The content words of `text` that `other` lacks."""
    known = set(terms(other, languages))
    return [word for word in terms(text, languages) if word not in known]


def _shown(view: View, reach: SearchScope, note: int) -> Hit | None:
    """The note, or its latest source if `kinds` wants no notes."""
    if note == NONE or not reach.passing[note]:
        return None
    if reach.eligible[note]:
        return note_hit(view.records([note])[0].note)
    ids = [view.cache.ids[source] for source in reach.cited(note) if reach.eligible[source]]
    sources = view.ledger.sources(ids).values()
    return source_hit(max(sources, key=lambda source: source.time)) if ids else None


def _outdated_part(hit: Hit, old: Note, standing: Sequence[Note], languages: Sequence[str]) -> str:
    in_use = {quote.text for note in standing for quote in note.quotes}
    quotes = [quote.text for quote in old.quotes if quote.source_id == hit.id]
    if len(quotes) != 1 or quotes[0] in in_use or quotes[0] not in hit.text:
        return old.text
    says_more = len(words_beyond(quotes[0], old.text, languages)) > _SPARE_WORDS
    return old.text if says_more else quotes[0]
