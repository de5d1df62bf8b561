"""Choosing the notes that the linker sees, and carrying out what it says of them."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import chain, count, zip_longest
from typing import Any, NamedTuple

import numpy as np

from memorist.agents.linker import LINKS_FOR_A_NOTE, Connections
from memorist.agents.metadata import differing_keys
from memorist.agents.verifier import Doubt
from memorist.domain.arrays import Vectors
from memorist.domain.notes import NoteRecord
from memorist.domain.results import ReceiptEntry
from memorist.domain.times import NEVER
from memorist.guards.differences import is_small_edit, label_fault
from memorist.retrieval.index import slot_facet
from memorist.writes.notes.draft import DraftView, text_trail
from memorist.writes.notes.novelty import NEIGHBOURS, Near, nearest_notes, note_keys
from memorist.writes.notes.supersede import (
    apply_replacement,
    may_supersede,
    replacement_doubt,
    successor,
)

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
        changed = [r for r in related if is_small_edit(note.text, r.note.text)]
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


class Proposed(NamedTuple):
    """A replacement that the linker named. With a `doubt`, it needs the verifier's word."""

    new: NoteRecord
    old: NoteRecord
    text: str
    doubt: Doubt | None


def proposed_replacements(
    draft_view: DraftView, reply: Connections, shown: Sequence[NoteRecord]
) -> list[Proposed]:
    """Read the linker's replacements, with facts before the summaries that repeat them."""
    found, metadata = [], draft_view.metadata(shown) if reply.replacements else []
    for named in reply.replacements:
        differs = differing_keys(metadata[named.new - 1], metadata[named.other - 1])
        if differs and not named.despite_metadata:
            continue
        new, old = shown[named.new - 1], shown[named.other - 1]
        # Of two facts from one window, the one with the higher number was said later.
        if named.other > named.new and _drafted(draft_view, old) and old.note.kind != "topic":
            new, old = old, new
        if may_supersede(new.note, old.note):
            about, text = (named.new_about, named.other_about), " ".join(named.text.split())
            found.append(
                Proposed(new, old, text, replacement_doubt(new.note, old.note, about, text))
            )
    return sorted(found, key=lambda one: one.new.note.kind == "topic")


def apply_connections(
    draft_view: DraftView,
    reply: Connections,
    shown: Sequence[NoteRecord],
    author: Mapping[str, Any],
    cleared: Collection[int],
) -> None:
    """Draft the linker's links and replacements. `cleared` counts among the doubtful ones."""
    trail, skipped = text_trail(shown), draft_view.draft.receipt.skipped
    doubts = count()
    for new, old, text, doubt in proposed_replacements(draft_view, reply, shown):
        if doubt and next(doubts) not in cleared:
            reason = f"not replaced by {new.note.id}: the verifier did not confirm it"
            skipped.append(ReceiptEntry(id=old.note.id, reason=reason))
        elif not _is_replaced_by_a_sibling(draft_view, old, new):
            latest = draft_view.record(new.note.id)
            apply_replacement(draft_view, latest, old, text, shown, trail, author)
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
        reason = link_reason(link.reason, link.relation, [new, other])
        draft_view.link(new.note.id, other.note.id, link.relation, trail, reason=reason, **stamp)


def link_reason(given: str, relation: str, ends: Sequence[NoteRecord]) -> str:
    """Return the model's reason, or the relation's name if it adds what neither note says."""
    reason, texts = " ".join(given.split()), [record.note.text for record in ends]
    sound = reason and len(reason) <= _LONGEST_REASON and not label_fault(reason, texts)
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


def _is_replaced_by_a_sibling(draft_view: DraftView, old: NoteRecord, new: NoteRecord) -> bool:
    """Two notes from one window, as "left Acme" and "joined Beta", must not join one chain.

    If one of them does replace the other, the linker names that pair too.
    """
    later = successor(draft_view, old.note.id)
    first = draft_view.draft.notes
    windows = {r.note.id: set(r.trail.sources) for r in reversed(first) if r.note.version == 1}
    return later is not None and not windows.get(later.note.id, set()).isdisjoint(
        new.note.source_ids
    )
