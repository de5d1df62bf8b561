"""Choosing the notes that the evolver may revise, and writing its revisions as new versions."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

from memorist.agents.evolver import (
    MOST_KEYWORDS,
    MOST_TAGS,
    Cluster,
    Described,
    Joined,
    NoteRevision,
    Revisions,
)
from memorist.domain.arrays import Vectors
from memorist.domain.notes import Note, NoteRecord, Provenance, Relation
from memorist.domain.results import ReceiptEntry
from memorist.domain.times import from_micros, now
from memorist.guards.differences import label_fault
from memorist.stores.indexes.link_graph import SUPERSEDES, Edge
from memorist.writes.notes.draft import DraftView
from memorist.writes.notes.link import link_reason
from memorist.writes.notes.supersede import successor

_CLOSE = 0.7
_MOST_OLD = 8
_LONGEST_CONTEXT, _LONGEST_LABEL = 300, 60


def choose_cluster(
    draft_view: DraftView, shown: Sequence[NoteRecord], new_count: int, vectors: Vectors
) -> list[NoteRecord]:
    """Choose the older notes that a new one was linked to or is close to, and those new ones."""
    cosines = vectors[new_count:] @ vectors[:new_count].T
    current = [successor(draft_view, record.note.id) is None for record in shown]
    touched: dict[int, list[int]] = {}
    for old in range(new_count, len(shown)):
        linked = {edge.other(shown[old].note.id) for edge in draft_view.edges(shown[old].note.id)}
        causes = [
            new
            for new in range(new_count)
            if current[new]
            and (shown[new].note.id in linked or cosines[old - new_count, new] > _CLOSE)
        ]
        if causes and current[old] and len(touched) < _MOST_OLD:
            touched[old] = causes
    rows = [*touched, *sorted({new for causes in touched.values() for new in causes})]
    return [shown[row] for row in rows]


def links_among(draft_view: DraftView, cluster: Sequence[NoteRecord]) -> list[Edge]:
    """Return the links within a cluster, less supersessions, which the evolver may not change."""
    ids = [record.note.id for record in cluster]
    return [
        edge
        for id in ids
        for edge in draft_view.edges(id)
        if edge.from_id == id and edge.to_id in ids and edge.relation != SUPERSEDES
    ]


def cluster_task(draft_view: DraftView, cluster: Sequence[NoteRecord]) -> Cluster:
    numbers = {record.note.id: number for number, record in enumerate(cluster, 1)}
    return Cluster(
        notes=[_described(record.note) for record in cluster],
        links=[
            Joined(first=numbers[edge.from_id], second=numbers[edge.to_id], relation=edge.relation)
            for edge in links_among(draft_view, cluster)
        ],
    )


def apply_revisions(
    draft_view: DraftView,
    reply: Revisions,
    cluster: Sequence[NoteRecord],
    author: Mapping[str, Any],
) -> None:
    """Draft the evolver's changes to labels and links, as far as they pass the guards."""
    edges = links_among(draft_view, cluster)
    trail = Provenance(notes=[(record.note.id, record.note.version) for record in cluster])
    at = max(
        [record.note.effective_at for record in cluster]
        + [from_micros(edge.effective_at) for edge in edges]
    )
    for revision in {revision.note: revision for revision in reply.notes}.values():
        record = cluster[revision.note - 1]
        texts = [record.note.text, *(str(_described(other.note).model_dump()) for other in cluster)]
        fields, faults = _sound_fields(revision, texts)
        changed = {name: v for name, v in fields.items() if v != getattr(record.note, name)}
        if faults:
            reason = f"part of a revision was refused: {faults[0]}"
            draft_view.draft.receipt.skipped.append(ReceiptEntry(id=record.note.id, reason=reason))
        if changed and not record.note.corrected:
            draft_view.write(record.revised("evolved", at, now(), trail, **changed, **author))
    for change in {change.link: change for change in reply.links}.values():
        edge = edges[change.link - 1]
        if change.relation == edge.relation:
            continue
        ends = [draft_view.record(edge.from_id), draft_view.record(edge.to_id)]
        reason = link_reason(change.reason, change.relation, ends)
        stamp = {"reason": reason, "effective_at": at, **author}
        was = cast(Relation, edge.relation)
        draft_view.link(edge.from_id, edge.to_id, was, trail, removed=True, **stamp)
        if change.relation != "none":
            draft_view.link(edge.from_id, edge.to_id, change.relation, trail, **stamp)


def _sound_fields(revision: NoteRevision, texts: Sequence[str]) -> tuple[dict[str, Any], list[str]]:
    """The fields that pass the guards, and why other values did not. Empty means unchanged."""
    faults = []

    def sound(values: Sequence[str], longest: int) -> list[str]:
        kept = []
        for value in dict.fromkeys(filter(None, (" ".join(v.split()) for v in values))):
            fault = "it is too long" if len(value) > longest else label_fault(value, texts)
            if fault:
                faults.append(fault)
            else:
                kept.append(value)
        return kept

    fields = {
        "context": "".join(sound([revision.context], _LONGEST_CONTEXT)),
        "keywords": sound(revision.keywords, _LONGEST_LABEL)[:MOST_KEYWORDS],
        "tags": sound(revision.tags, _LONGEST_LABEL)[:MOST_TAGS],
    }
    return {name: value for name, value in fields.items() if value}, faults


def _described(note: Note) -> Described:
    labels = note.model_dump(include={"context", "keywords", "tags"})
    return Described.of(note).model_copy(update=labels)
