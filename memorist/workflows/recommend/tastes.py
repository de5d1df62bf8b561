"""Which interactions are distilled, and when: a user's latest, once someone asks for them."""

from memorist.domain.checks import Owner
from memorist.domain.results import Receipt
from memorist.domain.times import micros, now
from memorist.services import Services
from memorist.stores.ledger.work import InteractionWork, work_on_interactions
from memorist.workflows.common.builder import Graph
from memorist.workflows.remember.run import distil, finish_receipt
from memorist.writes.notes.queue import find_undistilled, latest_interactions, queue_latest


def distil_latest(services: Services, graph: Graph, owner: Owner, as_of: int) -> Receipt:
    """Run the remember graph on them, unless that could show a model something after `as_of`."""
    if "extractor" not in services.chats or not _is_due(services, owner, as_of):
        return Receipt()
    with services.store.user_lock(owner):
        with services.store.write(owner, create=False) as ledger:
            queue_latest(ledger, services)
            ids = [row.id for row in work_on_interactions(ledger) if _is_ready(row)]
        return finish_receipt(services, owner, ids, distil(graph, owner, ids)) if ids else Receipt()


def _is_due(services: Services, owner: Owner, as_of: int) -> bool:
    with services.store.read(owner) as view:
        if (view.cache.units["valid_from"] > as_of).any():
            return False
        rows = work_on_interactions(view.ledger)
        latest = latest_interactions(view.ledger, services)
        undone = find_undistilled(view.ledger, latest, services)
    return any(map(_is_ready, rows)) or not set(undone) <= {row.id for row in rows}


def _is_ready(row: InteractionWork) -> bool:
    """What has failed waits out its pause, so that a bad model does not slow every call."""
    return row.state != "parked" and (not row.attempts or row.due_at <= micros(now()))
