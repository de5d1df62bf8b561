"""Folding one note into another, as a new version that keeps the sources of both."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, TypeVar, get_args

from memorist.domain.notes import Note, NoteRecord, ProfileMark, Provenance
from memorist.domain.times import now
from memorist.writes.notes.draft import DraftView

T = TypeVar("T")

_MOST_SITUATIONS = 6
REINFORCEMENT_STEP, MOST_REINFORCEMENT = 0.05, 0.3


def absorb(
    draft_view: DraftView,
    home: NoteRecord,
    other: NoteRecord,
    text: str,
    shown: Provenance,
    at: datetime,
    author: Mapping[str, Any],
) -> None:
    """Draft a version of `home` that takes in `other`, unless it already holds it all."""
    old, new = home.note, other.note
    said_anew = not set(new.source_ids) <= set(old.source_ids)
    if not said_anew and text == old.text and set(other.wordings) <= set(home.wordings):
        return
    version = old.version
    if new.effective_at < draft_view.known_since(old.id):
        # It arrived late: reads between the two times see it in its own words.
        version += 1
        early = new.model_copy(update={"id": old.id, "version": version, "change": "said earlier"})
        trail = other.trail + shown
        draft_view.write(
            other.model_copy(update={"note": early, "trail": trail, "text_version": version})
        )
    boost = REINFORCEMENT_STEP if said_anew else 0.0
    revised = home.revised(
        "repeated" if text == old.text else "merged",
        at,
        now(),
        other.trail + shown,
        version=version + 1,
        text=text,
        reinforcement=round(min(MOST_REINFORCEMENT, old.reinforcement + boost), 4),
        **_combine_fields(old, new),
        **author,
    )
    revised.uses = [used for used in _union(home.uses, other.uses) if used[0] != old.id]
    revised.wordings = _union(home.wordings, other.wordings)
    draft_view.write(revised)


def _combine_fields(old: Note, new: Note) -> dict[str, Any]:
    dated = new if new.period and not old.period else old
    quotes = {(quote.source_id, quote.text): quote for quote in (*old.quotes, *new.quotes)}
    lasts = not (old.expires_at and new.expires_at)
    return {
        "source_ids": _union(old.source_ids, new.source_ids),
        "quotes": list(quotes.values()),
        "keywords": _union(old.keywords, new.keywords),
        "entities": _union(old.entities, new.entities),
        "tags": _union(old.tags, new.tags),
        "situations": _union(old.situations, new.situations)[:_MOST_SITUATIONS],
        "profile": min(old.profile, new.profile, key=[*get_args(ProfileMark), None].index),
        "subject": old.subject or new.subject,
        "attribute": old.attribute or new.attribute,
        "category": old.category or new.category,
        "importance": max(old.importance, new.importance),
        "at": dated.at,
        "expires_at": None if lasts else max(new, old, key=lambda n: n.stated_at).expires_at,
        "period": dated.period,
        "stated_at": max(old.stated_at, new.stated_at),
    }


def _union(first: Iterable[T], second: Iterable[T]) -> list[T]:
    return list(dict.fromkeys([*first, *second]))
