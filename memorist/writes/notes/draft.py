"""Changes to a user's notes that are decided but not yet committed."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Annotated, Any

from pydantic import BaseModel, PlainSerializer, WithJsonSchema

from memorist.domain.checks import Owner
from memorist.domain.notes import Link, LinkRecord, NoteRecord, Provenance, Relation
from memorist.domain.results import NoteChange, Receipt
from memorist.domain.sources import app_metadata
from memorist.domain.times import NEVER, from_micros, micros, now
from memorist.retrieval.index import note_passages
from memorist.services import Services
from memorist.stores.indexes.link_graph import Edge, in_effect
from memorist.stores.ledger.ledger import Ledger, UserRevision
from memorist.stores.view import View


class Draft(BaseModel):
    """New versions of notes and links. It is valid only while the notes are as at `basis`."""

    # By name in graph state, where a tuple would be a bare list of numbers.
    basis: Annotated[
        UserRevision,
        PlainSerializer(lambda basis: basis._asdict()),
        WithJsonSchema({"type": "object"}),
    ]
    notes: list[NoteRecord] = []
    links: list[LinkRecord] = []
    receipt: Receipt = Receipt()
    compared: list[NoteChange] = []
    """When redistilling: the window's stored notes."""
    unmatched: list[str] = []
    """Those of them that no candidate stands for, and that may be dropped."""
    unlabelled: list[str] = []
    """Those of the receipt's pending notes that only the labeller failed on."""

    def holds(self, scope: UserRevision) -> bool:
        return scope._replace(revision=0) == self.basis._replace(revision=0)


class DraftView:
    """The notes and links as they will be once the draft is committed."""

    def __init__(self, view: View, draft: Draft) -> None:
        self.view, self.draft = view, draft
        self._latest = {record.note.id: record for record in draft.notes}

    @property
    def is_stale(self) -> bool:
        return not self.draft.holds(self.view.ledger.scope)

    def has(self, note_id: str) -> bool:
        return note_id in self._latest or note_id in self.view.cache.note_units

    def record(self, note_id: str) -> NoteRecord:
        """Return a note's newest version, or that of the note which it was merged into."""
        if note_id not in self._latest:
            [stored] = self.view.records(self.view.cache.note_units[note_id][-1:])
            self._latest[note_id] = stored
        record = self._latest[note_id]
        return self.record(record.note.merged_into) if record.note.merged_into else record

    def known_since(self, note_id: str) -> datetime:
        cache = self.view.cache
        stored = cache.units["valid_from"][cache.note_units.get(note_id, [])].tolist()
        drafted = [r.note.effective_at for r in self.draft.notes if r.note.id == note_id]
        return min([*map(from_micros, stored), *drafted])

    def text_since(self, record: NoteRecord) -> datetime:
        """When the note got the text that it has."""
        id, version = record.note.id, record.text_version
        stored = self.view.cache.note_units.get(id, [])
        if version <= len(stored):
            return from_micros(int(self.view.cache.units["valid_from"][stored[version - 1]]))
        drafted = (r.note for r in self.draft.notes)
        return next(n.effective_at for n in drafted if (n.id, n.version) == (id, version))

    def metadata(self, records: Sequence[NoteRecord]) -> list[dict[str, Any]]:
        """Return the metadata that each of those notes has from its sources."""
        cited = [record.note.source_ids for record in records]
        sources = self.view.ledger.sources({id for ids in cited for id in ids})
        return [app_metadata(sources[id] for id in ids if id in sources) for ids in cited]

    def write(self, record: NoteRecord) -> None:
        self.draft.notes.append(record)
        self._latest[record.note.id] = record

    def edges(self, note_id: str, relation: Relation | None = None) -> list[Edge]:
        found = in_effect(self._edge_versions(note_id), NEVER)
        return [edge for edge in found if relation in (None, edge.relation)]

    def link(
        self, from_id: str, to_id: str, relation: Relation, trail: Provenance, **fields: Any
    ) -> None:
        """Draft the next version of a link. `fields` has at least `reason` and `effective_at`."""
        same = (from_id, to_id, relation)
        earlier = [
            e for e in self._edge_versions(from_id) if (e.from_id, e.to_id, e.relation) == same
        ]
        link = Link(
            from_id=from_id,
            to_id=to_id,
            relation=relation,
            version=len(earlier) + 1,
            recorded_at=now(),
            **fields,
        )
        self.draft.links.append(LinkRecord(link=link, trail=trail))

    def _edge_versions(self, note_id: str) -> list[Edge]:
        links = (record.link for record in self.draft.links)
        drafted = [
            Edge(
                0, link.from_id, link.to_id, link.relation, link.removed, micros(link.effective_at)
            )
            for link in links
            if note_id in (link.from_id, link.to_id)
        ]
        return [*self.view.cache.links.versions(note_id), *drafted]


@contextmanager
def open_draft(services: Services, owner: Owner, draft: object = None) -> Iterator[DraftView]:
    """View the notes with a draft applied: `draft` from graph state, or else a new one."""
    with services.store.read(owner) as view:
        yield DraftView(view, Draft.model_validate(draft or {"basis": view.ledger.scope}))


def text_trail(records: Iterable[NoteRecord]) -> Provenance:
    """Make the provenance of an author who was shown these notes' text and nothing else of them."""
    return Provenance(notes=sorted({(record.note.id, record.text_version) for record in records}))


def commit_draft(
    services: Services, owner: Owner, draft: Draft, also: Callable[[Ledger], None] | None = None
) -> int | None:
    """Write a draft, and do `also`, in one transaction.

    Returns how many passages it added, or None if the draft was stale and nothing was written.
    """
    passages = [p for record in draft.notes for p in note_passages(record.note, services.languages)]
    vectors = services.passage_vectors(passages)
    with services.store.write(owner, create=False) as ledger:
        if not draft.holds(ledger.scope):
            return None
        if draft.notes or draft.links:
            ledger.add_notes(draft.notes)
            ledger.add_links(draft.links)
            ledger.add_passages(passages, vectors)
        if also:
            also(ledger)
    return len(passages)
