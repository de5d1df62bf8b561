"""Keeping the values of one attribute in a chain, ordered by when each was stated."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from memorist.agents.agent import Dated
from memorist.agents.verifier import Doubt
from memorist.domain.notes import Note, NoteRecord, Provenance
from memorist.domain.results import ReceiptEntry
from memorist.domain.times import now
from memorist.guards.differences import names, new_details, same_slot, same_words, wording
from memorist.stores.indexes.link_graph import chain_of
from memorist.text.split import is_wide
from memorist.text.terms import tokens
from memorist.writes.notes.draft import DraftView, text_trail


def successor(draft_view: DraftView, note_id: str) -> NoteRecord | None:
    """Return the first note that replaced this one, if any did."""
    edges = [edge for edge in draft_view.edges(note_id, "supersedes") if edge.to_id == note_id]
    return min((draft_view.record(edge.from_id) for edge in edges), key=_stated, default=None)


def predecessor(draft_view: DraftView, note_id: str) -> NoteRecord | None:
    """Return the latest note that this one replaced, if any."""
    edges = [edge for edge in draft_view.edges(note_id, "supersedes") if edge.from_id == note_id]
    older = (draft_view.record(edge.to_id) for edge in edges)
    return max((old for old in older if old.note.kind != "topic"), key=_stated, default=None)


def lineage(draft_view: DraftView, note_id: str) -> set[str]:
    return chain_of(note_id, draft_view.edges)


def may_supersede(new: Note, old: Note) -> bool:
    """Whether their kinds allow it. A note on an item says nothing of the user."""
    return new.id != old.id and "item" not in (new.kind, old.kind)


def replacement_doubt(new: Note, old: Note, about: tuple[str, str], text: str) -> Doubt | None:
    """The verifier's question about a replacement, or None if it stands as it is.

    It stands if a model named the same subject and attribute for both notes, now (`about`) or when
    it wrote them, and the resulting `text` neither invents a name or figure nor drops one of `new`.
    """
    labels = [f"{n.subject} {n.attribute}" if n.subject and n.attribute else "" for n in (new, old)]
    shown = [str(Dated.of(note)) for note in (old, new)]
    text = _resulting_text(text, new, old)
    is_changed = text and (
        new_details(text, shown, skip=2) or new_details(new.text, [text], skip=2)
    )
    if (same_slot(*about) or same_slot(*labels)) and not is_changed:
        return None
    return Doubt(kind="replace", stored=shown[0], new=shown[1], text=text)


def _resulting_text(given: str, new: Note, old: Note) -> str:
    """The model's text for `new`, or "" if `new` keeps its own. The old value is no result."""
    is_fixed = new.corrected or old.kind == "topic" or old.stated_at > new.stated_at
    is_an_echo = same_words(given, new.text) or same_words(given, old.text)
    return "" if is_fixed or is_an_echo or not _yields(old, new) else given


def apply_replacement(
    draft_view: DraftView,
    new: NoteRecord,
    old: NoteRecord,
    text: str,
    shown: Sequence[NoteRecord],
    trail: Provenance,
    author: Mapping[str, Any],
) -> None:
    """Supersede `old`. With `text`, such as a new total, `new` says that and rests on both."""
    text = _resulting_text(text, new.note, old.note)
    # A change that the router has counted must not be counted again by the linker.
    if text and new.note.id not in lineage(draft_view, old.note.id):
        at = max(record.note.effective_at for record in (old, *shown))
        fields = {"text": text, "entities": names(text), **author}
        new = new.revised("combined", at, now(), trail, **fields)
        new.uses = [*new.uses, (old.note.id, old.text_version)]
        # "Hired two more", said again, is a further change and no repeat of the total.
        new.wordings = [wording(text)]
        draft_view.write(new)
    supersede(draft_view, new, old, trail)


def supersede(draft_view: DraftView, new: NoteRecord, other: NoteRecord, shown: Provenance) -> None:
    """Put `new` into `other`'s chain. Of two stated at one time, the later arrival wins."""
    if new.note.id in lineage(draft_view, other.note.id):
        return
    if other.note.kind == "topic":
        # A summary is no value in a chain: it is only marked as out of date.
        is_older = _stated(other) <= _stated(new) and not successor(draft_view, other.note.id)
        if is_older and _yields(other.note, new.note):
            replace(draft_view, other, new, shown)
        return
    before, after = _place(draft_view, new, other)
    if before and _yields(before.note, new.note):
        replace(draft_view, before, new, shown)
        outdate_topics(draft_view, before.note, new)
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
        outdate_topics(draft_view, new.note, after)


def outdate_topics(draft_view: DraftView, old: Note, new: NoteRecord) -> None:
    """Mark the summaries of `old`'s messages that repeat what it said and `new` does not."""
    cache, quoted = draft_view.view.cache, tokens(" ".join(quote.text for quote in old.quotes))
    value = set(tokens(old.text)).intersection(quoted) - set(tokens(new.note.text))
    # Short words are mostly grammar, in any language that has spaces.
    value = {word for word in value if len(word) > 3 or word.isdigit() or is_wide(word)}
    units = (cache.source_unit.get(id, -1) for id in old.source_ids)
    stored = (cache.ids[note] for unit in units for note in cache.citing.get(unit, ()))
    for id in dict.fromkeys([*stored, *(record.note.id for record in draft_view.draft.notes)]):
        topic = draft_view.record(id)
        cited = set(topic.note.source_ids)
        is_theirs = not cited.isdisjoint(old.source_ids) and cited.isdisjoint(new.note.source_ids)
        if topic.note.kind == "topic" and is_theirs and value & set(tokens(topic.note.text)):
            supersede(draft_view, new, topic, Provenance())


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
    """A correction yields only to what is said later, and nothing said yields to a guess.

    What lasts does not yield to what expires, since it holds again afterwards.
    """
    if new.expires_at and not old.expires_at:
        return False
    is_overruled = old.corrected and new.stated_at <= old.stated_at
    return not is_overruled and (new.kind != "taste" or (old.kind == "taste" and not old.corrected))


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
