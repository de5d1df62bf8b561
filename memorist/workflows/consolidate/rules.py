"""Consolidation's decisions: which notes say the same, how far one fades, what renews it."""

from datetime import datetime, timedelta

from memorist.domain.notes import Note
from memorist.guards.differences import bare_wording

DECAY_STEP, DECAY_PERIOD, LEAST_IMPORTANCE = 0.05, timedelta(days=30), 0.15


def merge_key(note: Note) -> tuple[str, str | None, str]:
    """Only notes with one key may merge. Whether other words mean the same is a model's to say."""
    return note.kind, note.period, bare_wording(note.text)


def subjects_agree(first: Note, second: Note) -> bool:
    """Whether they have the same subject, or one has none."""
    return len({bare_wording(note.subject) for note in (first, second) if note.subject}) <= 1


def faded(note: Note, last_faded: datetime | None, at: datetime) -> float:
    """Its importance after the idle periods that no earlier run has counted."""
    counted = max(0, (last_faded - note.stated_at) // DECAY_PERIOD) if last_faded else 0
    steps = max(0, (at - note.stated_at) // DECAY_PERIOD - counted)
    if not steps or note.importance <= LEAST_IMPORTANCE:
        return note.importance
    return round(max(LEAST_IMPORTANCE, note.importance - steps * DECAY_STEP), 4)
