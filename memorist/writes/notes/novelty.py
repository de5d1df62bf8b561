"""Passing a window's candidates through the novelty gate, against stored notes and each other."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel

from memorist.agents.metadata import differing_keys
from memorist.domain.arrays import Ints, Vectors
from memorist.domain.notes import NoteRecord
from memorist.domain.times import NEVER
from memorist.guards.differences import same_words
from memorist.services import Services
from memorist.stores.view import View
from memorist.writes.notes.draft import DraftView
from memorist.writes.notes.novelty_score import (
    Action,
    Decision,
    Neighbour,
    Spread,
    decide,
    decide_as_published,
)
from memorist.writes.notes.supersede import successor

# Summaries of one subject share little wording, so the router is asked about looser pairs.
_SAME_TOPIC = 0.65
NEIGHBOURS = 20
# Enough notes to estimate the length of their mean, so that a write need not read them all.
_SPREAD_SAMPLE = 256


class Near(NamedTuple):
    record: NoteRecord
    vector: Vectors


class Step(BaseModel):
    """What is to happen to one candidate; `other` is a stored note or an earlier candidate."""

    candidate: NoteRecord
    action: Action
    other: NoteRecord | None = None
    novelty: float
    metadata: tuple[dict[str, Any], dict[str, Any]] | None = None
    """That of `other` and of the candidate, if they differ."""


def gate_candidates(
    draft_view: DraftView, candidates: Sequence[NoteRecord], vectors: Vectors, services: Services
) -> list[Step]:
    """Decide for each candidate whether to add it, count it as a repeat, or ask the router."""
    # An item's note is known by its id, however much it reads like another's.
    items = [record for record in candidates if record.note.kind == "item"]
    steps = [Step(candidate=record, action="add", novelty=1) for record in items]
    for kind in ("fact", "topic", "taste"):
        rows = [row for row, record in enumerate(candidates) if record.note.kind == kind]
        if rows:
            fresh = [Near(candidates[row], vectors[row]) for row in rows]
            steps += _gate_kind(draft_view, fresh, note_keys(draft_view.view, kind), services)
    return steps


def _gate_kind(
    draft_view: DraftView, fresh: list[Near], keys: Ints, services: Services
) -> list[Step]:
    published = services.settings.gate == "published"
    vectors = np.array([near.vector for near in fresh])
    spread = spread_of(draft_view.view, keys, list(vectors))
    stored = (
        [notes_at(draft_view.view, keys)] * len(fresh)
        if published
        else nearest_notes(draft_view.view, vectors, keys)
    )
    steps: list[Step] = []
    kept: list[Near] = []
    records = {near.record.note.id: near.record for nears in (fresh, *stored) for near in nears}
    metadata = dict(zip(records, draft_view.metadata(list(records.values())), strict=True))
    for candidate, nearby in zip(fresh, stored, strict=True):
        own = metadata[candidate.record.note.id]
        if published:
            pool = nearby + kept
            decision = decide_as_published(candidate.vector, np.array([n.vector for n in pool]))
        else:
            siblings = [near for near in kept if not _told_apart(near.record, candidate.record)]
            pool = _comparable(draft_view, candidate, nearby + siblings)
            count = len(keys) + len(kept)
            alike = [n for n in pool if not differing_keys(metadata[n.record.note.id], own)]
            # A note with the same metadata comes before a nearer one without.
            decision = _decide(candidate, alike, Spread(count, spread.mean_length))
            if decision.action == "add" and len(alike) < len(pool):
                decision = _decide(candidate, pool, Spread(count, spread.mean_length))
            else:
                pool = alike
        other = None if decision.neighbour is None else pool[decision.neighbour].record
        theirs = metadata[other.note.id] if other else own
        differs = bool(differing_keys(theirs, own))
        action: Action = "ask" if differs and decision.action == "repeat" else decision.action
        steps.append(
            Step(
                candidate=candidate.record,
                action=action,
                other=other,
                novelty=round(decision.novelty, 4),
                metadata=(theirs, own) if differs else None,
            )
        )
        if action != "repeat":
            kept.append(candidate)
    return steps


def _told_apart(first: NoteRecord, second: NoteRecord) -> bool:
    """Whether the extractor drew both from one message or one list, about different things."""
    ours, theirs = first.note, second.note
    together = ours.kind == "taste" or set(ours.source_ids) & set(theirs.source_ids)
    return (
        bool(ours.attribute and theirs.attribute and together)
        and ours.attribute != theirs.attribute
        and not same_words(ours.text, theirs.text)
    )


def _comparable(draft_view: DraftView, candidate: Near, pool: list[Near]) -> list[Near]:
    """Choose the notes to compare a candidate with.

    Those that held when it was said come nearest first; then any outdated note that it says again.
    """
    said_at, wording = candidate.record.note.stated_at, candidate.record.wordings[0]
    current, outdated = [], []
    for near in sorted(pool, key=lambda near: -near.vector @ candidate.vector)[:NEIGHBOURS]:
        later = successor(draft_view, near.record.note.id)
        if later is None or later.note.stated_at > said_at:
            current.append(near)
        elif wording in near.record.wordings:
            outdated.append(near)
    return current + outdated


def _decide(candidate: Near, pool: list[Near], spread: Spread) -> Decision:
    note = candidate.record.note
    neighbours = [Neighbour(n.record.note.text, n.vector, n.record.wordings) for n in pool]
    decision = decide(note.text, candidate.vector, neighbours, spread)
    is_new_topic = note.kind == "topic" and decision.action != "repeat"
    if is_new_topic and pool and pool[0].vector @ candidate.vector >= _SAME_TOPIC:
        return Decision("ask", 0, decision.novelty)
    return decision


def note_keys(view: View, kind: str | None = None) -> Ints:
    """The passage that stands for the newest version of each note."""
    units = view.cache.units
    newest = units["is_note"] & (units["valid_until"] == NEVER)
    if kind is not None:
        newest &= units["kind"] == view.cache.kinds.get(kind, -1)
    keys: Ints = units["first_passage"][newest]
    return keys


def nearest_notes(view: View, vectors: Vectors, keys: Ints) -> list[list[Near]]:
    """For each vector, the nearest of the notes that `keys` stand for, nearest first."""
    allowed = np.zeros(view.cache.passages.size, bool)
    allowed[keys] = True
    found = view.nearest(vectors, allowed, NEIGHBOURS)
    distinct = np.unique(np.concatenate(found))
    near = dict(zip(distinct.tolist(), notes_at(view, distinct), strict=True))
    return [[near[key] for key in nearest.tolist()] for nearest in found]


def notes_at(view: View, keys: Ints) -> list[Near]:
    records = view.records(view.cache.passages["unit"][keys].tolist())
    return list(map(Near, records, view.vectors(keys)))


def spread_of(view: View, keys: Ints, fresh: Sequence[Vectors]) -> Spread:
    sample = [*view.vectors(keys[-_SPREAD_SAMPLE:]), *fresh]
    length = float(np.linalg.norm(np.mean(sample, axis=0))) if sample else 0.0
    return Spread(len(keys) + len(fresh), length)
