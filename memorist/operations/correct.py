"""Replacing a note's text with the caller's own."""

from functools import partial
from itertools import count
from typing import cast

from memorist.domain import checks
from memorist.domain.arrays import Vectors
from memorist.domain.checks import Owner
from memorist.domain.errors import InvalidInputError, NotFoundError
from memorist.domain.inputs.messages import read_facts
from memorist.domain.notes import Note, NoteRecord, Provenance, Relation
from memorist.domain.sources import Source, app_metadata
from memorist.domain.times import NEVER, read_optional_time
from memorist.operations import read
from memorist.retrieval.index import source_passages
from memorist.services import Services
from memorist.stores.indexes.passages import Passage
from memorist.stores.ledger.ledger import Ledger
from memorist.writes.notes.corrections import make_correction
from memorist.writes.notes.draft import DraftView, commit_draft, open_draft
from memorist.writes.notes.queue import queue_linking
from memorist.writes.notes.supersede import outdate_topics
from memorist.writes.sources.commit import clean

_LATEST = NEVER - 1


def correct(
    services: Services,
    owner: Owner,
    note_id: object,
    text: object,
    *,
    at: object = None,
    timezone: object = None,
) -> Note:
    """Store `text` as a source, and as the note's next version, which is returned.

    A merged note's id stands for the note that took it in. A superseded note stays so.
    """
    given_id = checks.read_id(note_id, "note_id", services.settings)
    source = _read_correction(services, text, at, timezone)
    while True:
        with open_draft(services, owner) as draft_view:
            before = _current(draft_view, given_id)
            id = before.note.id
            source.id = _unused_id(draft_view, owner, id)
            cited = draft_view.view.ledger.sources(before.note.source_ids).values()
            source.metadata = app_metadata(cited) | source.metadata
            # An end that only the extractor set may be what was wrong.
            ends = [one.expires_at for one in cited if one.expires_at]
            source.expires_at = min(ends, default=None) if before.note.expires_at else None
            record = make_correction(id, before, source, owner, services.languages)
            if before.note.corrected and record.note.text == before.note.text:
                break
            if id in draft_view.view.successors(_LATEST):
                record.note.stated_at = before.note.stated_at
            draft_view.write(record)
            outdate_topics(draft_view, before.note, record)
            _unlink(draft_view, record.note)
        passages = source_passages(source, services.languages)
        also = partial(_store, services, id, source, passages, services.passage_vectors(passages))
        if commit_draft(services, owner, draft_view.draft, also) is not None:
            break
    with services.store.read(owner) as view:
        return view.notes([read.resolve(view, id, _LATEST)], _LATEST)[0]


def _read_correction(services: Services, text: object, at: object, timezone: object) -> Source:
    settings, zone = services.settings, services.zone(timezone)
    words = checks.read_text(text, "text", settings, "max_message_bytes")
    if not words.strip():
        raise InvalidInputError("text is empty. Give the right text, or forget the note.")
    incoming = read_facts(words, read_optional_time(at, zone, "at"), zone, settings)
    kept, _ = clean(incoming, services)
    if not kept or not kept[0].source.content.strip():
        raise InvalidInputError(
            "redact dropped the correction, so the note is unchanged. Word it differently, or "
            "forget the note."
        )
    return kept[0].source


def _current(draft_view: DraftView, note_id: str) -> NoteRecord:
    if note_id in draft_view.view.cache.source_unit:
        raise NotFoundError(
            f"{note_id!r} is a source, and only notes are corrected. To edit a message, remember "
            "it again under the same id."
        )
    return draft_view.view.records([read.resolve(draft_view.view, note_id, _LATEST)])[0]


def _unused_id(draft_view: DraftView, owner: Owner, note_id: str) -> str:
    ids = ("src_" + checks.digest(owner, note_id, number, size=8) for number in count())
    return next(id for id in ids if id not in draft_view.view.cache.source_unit)


def _unlink(draft_view: DraftView, note: Note) -> None:
    """Remove the note's links, less supersessions, since their reasons speak of the old text."""
    for edge in draft_view.edges(note.id):
        if edge.relation != "supersedes":
            fields = {"reason": "a note was corrected", "effective_at": note.effective_at}
            relation = cast(Relation, edge.relation)
            draft_view.link(
                edge.from_id, edge.to_id, relation, Provenance(), removed=True, **fields
            )


def _store(
    services: Services,
    note_id: str,
    source: Source,
    passages: list[Passage],
    vectors: Vectors,
    ledger: Ledger,
) -> None:
    ledger.add_sources([source])
    ledger.add_passages(passages, vectors)
    queue_linking(ledger, [note_id], services)
