"""Choosing the notes that the linker sees, and carrying out what it says of them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain, zip_longest
from typing import Any

import numpy as np

from memorist.agents.linker import LINKS_FOR_A_NOTE, Connections
from memorist.domain.arrays import Vectors
from memorist.domain.notes import NoteRecord
from memorist.domain.results import ReceiptEntry
from memorist.domain.times import NEVER
from memorist.guards.differences import likely_replaces
from memorist.guards.labels import label_fault
from memorist.retrieval.index import slot_facet
from memorist.writes.notes.draft import DraftView, text_trail
from memorist.writes.notes.novelty import NEIGHBOURS, Near, nearest_notes, note_keys
from memorist.writes.notes.supersede import may_supersede, successor, supersede

# Below this cosine, a neighbour is only the nearest of unrelated notes.
_RELATED = 0.15
_RIVALS = 3
_LONGEST_REASON = 200


def choose_others(
    draft_view: DraftView, new: Sequence[Near], earlier: Sequence[Near], languages: Sequence[str]
) -> list[NoteRecord]:
    """One list for all the new notes: what each might replace, then their neighbours in turn.

    `earlier` are the draft's own notes, which the store cannot find yet.
    """
    own = {near.record.note.id for near in new}
    vectors: Vectors = np.array([near.vector for near in new])
    rivals, rankings = [], []
    for fresh, stored in zip(
        new, nearest_notes(draft_view.view, vectors, note_keys(draft_view.view)), strict=True
    ):
        note = fresh.record.note
        ranked = sorted([*stored, *earlier], key=lambda near: -near.vector @ fresh.vector)
        related = [n.record for n in ranked[:NEIGHBOURS] if n.vector @ fresh.vector >= _RELATED]
        changed = [r for r in related if likely_replaces(note.text, r.note.text, languages)]
        held = [
            [
                r.note.id
                for r in found
                if r.note.id not in own and _held(draft_view, r, fresh.record)
            ]
            for found in (_same_slot(draft_view, fresh.record, languages), changed, related)
        ]
        rivals += held[0][:_RIVALS] + held[1][:_RIVALS] + held[2][:1]
        rankings.append(held[2])
    in_turn = filter(None, chain.from_iterable(zip_longest(*rankings)))
    ids = list(dict.fromkeys([*rivals, *in_turn]))
    return [draft_view.record(id) for id in ids[: max(NEIGHBOURS, len(set(rivals)))]]


def apply_connections(
    draft_view: DraftView,
    reply: Connections,
    shown: Sequence[NoteRecord],
    author: Mapping[str, Any],
    languages: Sequence[str],
) -> None:
    """Draft the linker's supersessions and links, as far as they pass the guards."""
    trail, skipped = text_trail(shown), draft_view.draft.receipt.skipped
    for replacement in reply.replacements:
        new, other = shown[replacement.new - 1], shown[replacement.other - 1]
        if replacement.other > replacement.new and _drafted(draft_view, other):
            # Of two notes from one window, the one with the higher number was said later.
            new, other = other, new
        judged = (replacement.new_about, replacement.other_about)
        if new is not other and may_supersede(new.note, other.note, judged, languages):
            supersede(draft_view, new, other, trail)
        else:
            reason = f"not replaced by {new.note.id}: they are about different things"
            skipped.append(ReceiptEntry(id=other.note.id, reason=reason))
    stamp = {"effective_at": max(draft_view.text_since(record) for record in shown), **author}
    made: Counter[int] = Counter()
    for link in reply.links:
        new, other = shown[link.new - 1], shown[link.other - 1]
        joined = any(
            edge.other(new.note.id) == other.note.id for edge in draft_view.edges(new.note.id)
        )
        if new is other or joined or made[link.new] >= LINKS_FOR_A_NOTE:
            continue
        made[link.new] += 1
        reason = link_reason(link.reason, link.relation, [new, other], languages)
        draft_view.link(new.note.id, other.note.id, link.relation, trail, reason=reason, **stamp)


def link_reason(
    given: str, relation: str, ends: Sequence[NoteRecord], languages: Sequence[str]
) -> str:
    """Return the model's reason, or the relation's name if it adds what neither note says."""
    reason, texts = " ".join(given.split()), [record.note.text for record in ends]
    sound = reason and len(reason) <= _LONGEST_REASON and not label_fault(reason, texts, languages)
    return reason if sound else relation.replace("_", " ")


def _same_slot(
    draft_view: DraftView, record: NoteRecord, languages: Sequence[str]
) -> list[NoteRecord]:
    """The latest notes on its subject and attribute, however they are worded."""
    note, cache = record.note, draft_view.view.cache
    if not note.subject or not note.attribute:
        return []
    units = cache.facets.rows_with(slot_facet(note.subject, note.attribute, languages))
    newest = units[cache.units["valid_until"][units] == NEVER]
    return draft_view.view.records(newest[::-1][:NEIGHBOURS].tolist())


def _held(draft_view: DraftView, record: NoteRecord, new: NoteRecord) -> bool:
    later = successor(draft_view, record.note.id)
    return later is None or later.note.stated_at > new.note.stated_at


def _drafted(draft_view: DraftView, record: NoteRecord) -> bool:
    return record.note.id not in draft_view.view.cache.note_units
