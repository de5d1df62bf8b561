"""Keeping the values of one attribute in a chain, ordered by when each was stated."""

from collections.abc import Sequence
from datetime import datetime

from memorist.domain.notes import Note, NoteRecord, Trail
from memorist.domain.results import Entry
from memorist.guards.differences import may_replace, same_slot
from memorist.stores.indexes.link_graph import chain_of
from memorist.writes.notes.draft import Desk, text_trail


def successor(desk: Desk, note_id: str) -> NoteRecord | None:
    edges = [edge for edge in desk.edges(note_id, "supersedes") if edge.to_id == note_id]
    return min((desk.record(edge.from_id) for edge in edges), key=_stated, default=None)


def predecessor(desk: Desk, note_id: str) -> NoteRecord | None:
    edges = [edge for edge in desk.edges(note_id, "supersedes") if edge.from_id == note_id]
    return max((desk.record(edge.to_id) for edge in edges), key=_stated, default=None)


def lineage(desk: Desk, note_id: str) -> set[str]:
    return chain_of(note_id, desk.edges)


def may_supersede(new: Note, old: Note, judged: tuple[str, str], languages: Sequence[str]) -> bool:
    """Only a fact or taste of the same subject and attribute, by its labels or `judged` ones."""
    if not {new.kind, old.kind} <= {"fact", "taste"}:
        return False
    if not may_replace(new.text, old.text, languages):
        return False
    labelled = ((new.subject, new.attribute), (old.subject, old.attribute))
    return same_slot(*labelled, languages) or same_slot(
        _slot(judged[0]), _slot(judged[1]), languages
    )


def supersede(desk: Desk, new: NoteRecord, other: NoteRecord, shown: Trail) -> None:
    """Put `new` into `other`'s chain. Of two stated at one time, the later arrival wins."""
    if new.note.id in lineage(desk, other.note.id):
        return
    before, after = _place(desk, new, other)
    if before and _yields(before.note, new.note):
        replace(desk, before, new, shown)
        if after:
            # From when `new` held, `after` no longer follows `before` directly.
            since = max(desk.known_since(record.note.id) for record in (new, after))
            trail = shown + text_trail([new])
            fields = {"reason": "a value came between them", "effective_at": since}
            desk.link(after.note.id, before.note.id, "supersedes", trail, removed=True, **fields)
    if after and _yields(new.note, after.note):
        replace(desk, new, after, shown)


def replace(desk: Desk, old: NoteRecord, new: NoteRecord, shown: Trail) -> None:
    attribute = new.note.attribute or old.note.attribute
    desk.link(
        new.note.id,
        old.note.id,
        "supersedes",
        shown + text_trail([old, new]),
        reason=f"a later value of {attribute or 'the same attribute'}",
        effective_at=max(
            new.note.stated_at, desk.known_since(new.note.id), desk.known_since(old.note.id)
        ),
    )
    entry = Entry(id=old.note.id, reason=f"superseded by {new.note.id}")
    desk.draft.receipt.superseded.append(entry)


def _yields(old: Note, new: Note) -> bool:
    """What the user has said is not outdated by a guess from what they did."""
    return not old.corrected and (old.kind, new.kind) != ("fact", "taste")


def _place(
    desk: Desk, new: NoteRecord, other: NoteRecord
) -> tuple[NoteRecord | None, NoteRecord | None]:
    """The notes of the chain that were stated just before and just after `new`."""
    if _stated(other) <= _stated(new):
        while (later := successor(desk, other.note.id)) and _stated(later) <= _stated(new):
            other = later
        return other, later
    while (earlier := predecessor(desk, other.note.id)) and _stated(earlier) > _stated(new):
        other = earlier
    return earlier, other


def _stated(record: NoteRecord) -> datetime:
    return record.note.stated_at


def _slot(about: str) -> tuple[str, str]:
    subject, _, attribute = about.replace("：", ":").partition(":")
    return subject.strip(), attribute.strip()
