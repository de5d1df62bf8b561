"""Queueing sources for distillation, and notes for linking."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import sqlalchemy as sa

from memorist.domain.checks import digest
from memorist.domain.notes import NOTE_PREFIX, NoteRecord
from memorist.domain.results import WorkState
from memorist.domain.sources import INTERACTION, MESSAGE, STATED_FACT, Source
from memorist.services import Services
from memorist.stores.ledger import tables, work
from memorist.stores.ledger.ledger import Ledger

_LAZY = "distilled by the next recommend() or flush() that has a model"


def queue_distillation(ledger: Ledger, sources: Iterable[Source], services: Services) -> list[str]:
    """Returns the ids to do now. Interactions wait until they are asked for."""
    sources = list(sources)
    if interactions := interaction_ids(sources):
        queue_latest(ledger, services, interactions)
    messages = [source.id for source in sources if source.kind == MESSAGE]
    facts = [source.id for source in sources if source.kind == STATED_FACT]
    work.enqueue(ledger, messages, "extract", _state("extractor", services))
    work.enqueue(ledger, facts, "route", "queued")
    return messages + facts


def queue_linking(ledger: Ledger, note_ids: Iterable[str], services: Services) -> list[str]:
    ids = list(dict.fromkeys(note_ids))
    work.enqueue(ledger, ids, "link", _state("linker", services))
    return ids


def item_note_id(source: Source) -> str:
    """A user has one note for each item, and it cites every distilled interaction with it."""
    return NOTE_PREFIX + digest("item", source.metadata.get("item_id", source.title), size=8)


def queue_latest(ledger: Ledger, services: Services, again: Collection[str] = ()) -> list[str]:
    """Keep work for the latest interactions that have no notes yet, or are to be done `again`.

    The work only waits, so the background thread leaves it alone. Returns the ids that it added.
    """
    latest = latest_interactions(ledger, services)
    waiting = {row.id for row in work_on_interactions(ledger)}
    work.finish(ledger, waiting - {source.id for source in latest})
    undone = set(never_distilled(ledger, latest)) - waiting
    ids = [source.id for source in latest if source.id in undone or source.id in again]
    work.enqueue(ledger, ids, "extract", "waiting")
    ledger.update(tables.work, ids, reason=_LAZY)
    return ids


def latest_interactions(ledger: Ledger, services: Services) -> list[Source]:
    """Oldest first."""
    column = tables.sources.c
    query = ledger.select(tables.sources, "body", column.kind == INTERACTION).order_by(None)
    query = query.order_by(column.time.desc(), column.key.desc())
    bodies = ledger.connection.scalars(query.limit(services.settings.distilled_interactions))
    return [Source.model_validate_json(body) for body in bodies][::-1]


def work_on_interactions(ledger: Ledger) -> Sequence[sa.Row[Any]]:
    row, source = tables.work.c, tables.sources.c
    query = ledger.select(tables.work, "id state attempts due_at", source.kind == INTERACTION)
    same = (source.scope == row.scope) & (source.id == row.id)
    return ledger.connection.execute(query.join(tables.sources, same)).all()


def never_distilled(ledger: Ledger, sources: Sequence[Source]) -> list[str]:
    rows = ledger.rows_in(tables.notes, "body", "id", set(map(item_note_id, sources)))
    cited = {id for row in rows for id in NoteRecord.model_validate_json(row.body).note.source_ids}
    # One whose title was cut out with a forgotten note gets no note on its item again.
    return [source.id for source in sources if source.title and source.id not in cited]


def interaction_ids(sources: Iterable[Source]) -> set[str]:
    return {source.id for source in sources if source.kind == INTERACTION}


def _state(agent: str, services: Services) -> WorkState:
    return "queued" if agent in services.chats else "waiting"
