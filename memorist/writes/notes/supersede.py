"""Keeping the values of one attribute in a chain, ordered by when each was stated."""

from collections.abc import Sequence
from datetime import datetime

from memorist.domain.notes import Note, NoteRecord, Provenance
from memorist.domain.results import ReceiptEntry
from memorist.guards.differences import may_replace, same_slot
from memorist.stores.indexes.link_graph import chain_of
from memorist.writes.notes.draft import DraftView, text_trail


def successor(draft_view: DraftView, note_id: str) -> NoteRecord | None:
    """Return the first note that replaced this one, if any did."""
    edges = [edge for edge in draft_view.edges(note_id, "supersedes") if edge.to_id == note_id]
    return min((draft_view.record(edge.from_id) for edge in edges), key=_stated, default=None)


def predecessor(draft_view: DraftView, note_id: str) -> NoteRecord | None:
    """Return the latest note that this one replaced, if any."""
    edges = [edge for edge in draft_view.edges(note_id, "supersedes") if edge.from_id == note_id]
    return max((draft_view.record(edge.to_id) for edge in edges), key=_stated, default=None)


def lineage(draft_view: DraftView, note_id: str) -> set[str]:
    return chain_of(note_id, draft_view.edges)


def may_supersede(new: Note, old: Note, judged: tuple[str, str], languages: Sequence[str]) -> bool:
    """Whether both are facts or tastes on one subject and attribute, and `new` may replace `old`.

    The subject and attribute are their own labels, or the `judged` ones that a model gave.
    """
    if not {new.kind, old.kind} <= {"fact", "taste"}:
        return False
    if not may_replace(new.text, old.text, languages):
        return False
    labelled = ((new.subject, new.attribute), (old.subject, old.attribute))
    return same_slot(*labelled, languages) or same_slot(
        _slot(judged[0]), _slot(judged[1]), languages
    )


def supersede(draft_view: DraftView, new: NoteRecord, other: NoteRecord, shown: Provenance) -> None:
    """Put `new` into `other`'s chain. Of two stated at one time, the later arrival wins."""
    if new.note.id in lineage(draft_view, other.note.id):
        return
    before, after = _place(draft_view, new, other)
    if before and _yields(before.note, new.note):
        replace(draft_view, before, new, shown)
        if after:
            # From when `new` held, `after` no longer follows `before` directly.
            since = max(draft_view.known_since(record.note.id) for record in (new, after))
            trail = shown + text_trail([new])
            fields = {"reason": "a value came between them", "effective_at": since}
            draft_view.link(
                after.note.id, before.note.id, "supersedes", trail, removed=True, **fields
            )
    if after and _yields(new.note, after.note):
        replace(draft_view, new, after, shown)


def replace(draft_view: DraftView, old: NoteRecord, new: NoteRecord, shown: Provenance) -> None:
    """Draft the link that says `new` supersedes `old`."""
    attribute = new.note.attribute or old.note.attribute
    draft_view.link(
        new.note.id,
        old.note.id,
        "supersedes",
        shown + text_trail([old, new]),
        reason=f"a later value of {attribute or 'the same attribute'}",
        effective_at=max(
            new.note.stated_at,
            draft_view.known_since(new.note.id),
            draft_view.known_since(old.note.id),
        ),
    )
    entry = ReceiptEntry(id=old.note.id, reason=f"superseded by {new.note.id}")
    draft_view.draft.receipt.superseded.append(entry)


def _yields(old: Note, new: Note) -> bool:
    """Whether `old` may be outdated: not a correction, nor a stated fact by an inferred taste."""
    return not old.corrected and (old.kind, new.kind) != ("fact", "taste")


def _place(
    draft_view: DraftView, new: NoteRecord, other: NoteRecord
) -> tuple[NoteRecord | None, NoteRecord | None]:
    """The notes of the chain that were stated just before and just after `new`."""
    if _stated(other) <= _stated(new):
        while (later := successor(draft_view, other.note.id)) and _stated(later) <= _stated(new):
            other = later
        return other, later
    while (earlier := predecessor(draft_view, other.note.id)) and _stated(earlier) > _stated(new):
        other = earlier
    return earlier, other


def _stated(record: NoteRecord) -> datetime:
    return record.note.stated_at


def _slot(about: str) -> tuple[str, str]:
    subject, _, attribute = about.replace("：", ":").partition(":")
    return subject.strip(), attribute.strip()
