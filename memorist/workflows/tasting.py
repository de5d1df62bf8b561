"""Which interactions are distilled, and when: a user's latest, once someone asks for them."""

from collections.abc import Collection, Sequence
from typing import Any

import sqlalchemy as sa

from memorist.domain.checks import Owner, digest
from memorist.domain.notes import NOTE_PREFIX, NoteRecord
from memorist.domain.results import Receipt
from memorist.domain.sources import INTERACTION, Source
from memorist.domain.times import micros, now
from memorist.stores import tables, work
from memorist.stores.ledger import Ledger
from memorist.workflows.distilling import distil, settled
from memorist.workflows.services import Services
from memorist.workflows.wiring import Graph

_LAZY = "distilled by the next recommend() or flush() that has a model"


def item_note_id(source: Source) -> str:
    """A user has one note for each item, and it cites every distilled interaction with it."""
    return NOTE_PREFIX + digest("item", source.metadata.get("item_id", source.title), size=8)


def queue_latest(ledger: Ledger, services: Services, again: Collection[str] = ()) -> list[str]:
    """Keep work for the latest interactions that have no notes yet, or are to be done `again`.

    The work only waits, so the background thread leaves it alone. Returns the ids that it added.
    """
    latest = _latest(ledger, services)
    waiting = {row.id for row in _work_on_interactions(ledger)}
    work.finish(ledger, waiting - {source.id for source in latest})
    undone = set(_never_distilled(ledger, latest)) - waiting
    ids = [source.id for source in latest if source.id in undone or source.id in again]
    work.enqueue(ledger, ids, "extract", "waiting")
    ledger.update(tables.work, ids, reason=_LAZY)
    return ids


def distil_latest(services: Services, graph: Graph, owner: Owner, as_of: int) -> Receipt:
    """Run the remember graph on them, unless that could show a model something after `as_of`."""
    if "extractor" not in services.chats or not _is_due(services, owner, as_of):
        return Receipt()
    with services.store.turn(owner):
        with services.store.write(owner, create=False) as ledger:
            queue_latest(ledger, services)
            ids = [row.id for row in _work_on_interactions(ledger) if _is_ready(row)]
        return settled(services, owner, ids, distil(graph, owner, ids)) if ids else Receipt()


def _is_due(services: Services, owner: Owner, as_of: int) -> bool:
    with services.store.read(owner) as view:
        if (view.catalog.units["valid_from"] > as_of).any():
            return False
        rows = _work_on_interactions(view.ledger)
        undone = _never_distilled(view.ledger, _latest(view.ledger, services))
    return any(map(_is_ready, rows)) or not set(undone) <= {row.id for row in rows}


def _is_ready(row: sa.Row[Any]) -> bool:
    """What has failed waits out its pause, so that a bad model does not slow every call."""
    return row.state != "parked" and (not row.attempts or row.due_at <= micros(now()))


def _latest(ledger: Ledger, services: Services) -> list[Source]:
    """Oldest first."""
    column = tables.sources.c
    query = ledger.select(tables.sources, "body", column.kind == INTERACTION).order_by(None)
    query = query.order_by(column.time.desc(), column.key.desc())
    bodies = ledger.connection.scalars(query.limit(services.settings.distilled_interactions))
    return [Source.model_validate_json(body) for body in bodies][::-1]


def _work_on_interactions(ledger: Ledger) -> Sequence[sa.Row[Any]]:
    row, source = tables.work.c, tables.sources.c
    query = ledger.select(tables.work, "id state attempts due_at", source.kind == INTERACTION)
    same = (source.scope == row.scope) & (source.id == row.id)
    return ledger.connection.execute(query.join(tables.sources, same)).all()


def _never_distilled(ledger: Ledger, sources: Sequence[Source]) -> list[str]:
    rows = ledger.rows_in(tables.notes, "body", "id", set(map(item_note_id, sources)))
    cited = {id for row in rows for id in NoteRecord.model_validate_json(row.body).note.source_ids}
    # One whose title was cut out with a forgotten note gets no note on its item again.
    return [source.id for source in sources if source.title and source.id not in cited]
