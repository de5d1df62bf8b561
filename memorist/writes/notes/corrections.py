"""What a correction makes of a note, and what it keeps from coming back."""

from collections.abc import Sequence

from memorist.domain.checks import Owner
from memorist.domain.notes import NoteRecord, Quote
from memorist.domain.sources import Source
from memorist.guards.differences import is_small_edit, same_slot
from memorist.writes.notes.candidates import make_verbatim_note
from memorist.writes.notes.draft import DraftView

CORRECTED = "corrected"


def make_correction(
    note_id: str,
    before: NoteRecord | None,
    source: Source,
    owner: Owner,
    languages: Sequence[str],
) -> NoteRecord:
    """Make the version after `before` that says what `source` does.

    Old labels may be wrong, and go.
    """
    record = make_verbatim_note(source, owner, languages)
    note = record.note
    note.id, note.change, note.corrected = note_id, CORRECTED, True
    if before:
        old = before.note
        note.version = record.text_version = old.version + 1
        note.kind, note.type, note.importance = old.kind, old.type, old.importance
        note.subject, note.attribute, note.profile = old.subject, old.attribute, old.profile
        note.category = old.category
        note.effective_at = max(note.effective_at, old.effective_at)
        note.stated_at = max(note.stated_at, old.stated_at)
        # A correction that only confirms the text outdates nothing.
        outdated = [] if note.text == old.text else old.source_ids
        record.replaced_sources = list(dict.fromkeys([*before.replaced_sources, *outdated]))
    return record


def find_overruling_note(draft_view: DraftView, candidate: NoteRecord) -> NoteRecord | None:
    """Find the corrected note whose old text the candidate says again, if there is one."""
    cache = draft_view.view.cache
    ids = {cache.ids[unit] for units in cache.overruling.values() for unit in units}
    for id in sorted(ids):
        current = draft_view.record(id)
        if not current.note.corrected or not set(candidate.wordings).isdisjoint(current.wordings):
            continue
        if candidate.note.stated_at > current.note.stated_at:
            # Said after the correction, it is news.
            continue
        for old in draft_view.view.records(cache.note_units[id]):
            if old.note.text != current.note.text and _restates(candidate, old):
                return current
    return None


def _restates(candidate: NoteRecord, old: NoteRecord) -> bool:
    """Whether it has the old version's words, or reads the same thing out of the same passage."""
    if not set(candidate.wordings).isdisjoint(old.wordings):
        return True
    new, was = candidate.note, old.note
    if new.kind != was.kind or not all(overlaps(quote, was.quotes) for quote in new.quotes):
        return False
    if new.attribute and was.attribute:
        return same_slot(*(f"{note.subject or ''} {note.attribute}" for note in (new, was)))
    return is_small_edit(new.text, was.text)


def overlaps(quote: Quote, others: Sequence[Quote]) -> bool:
    """A second extraction may quote a little more or less of a passage than the first."""
    passages = (other.text for other in others if other.source_id == quote.source_id)
    return any(quote.text in passage or passage in quote.text for passage in passages)
