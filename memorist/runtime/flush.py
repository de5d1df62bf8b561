"""`flush`: every user's pending work, now, with one user's fault kept from the others."""

from collections.abc import Iterator
from contextlib import contextmanager

from memorist.domain.checks import Owner
from memorist.domain.results import Pending, Receipt, ReceiptEntry
from memorist.runtime.background import Background
from memorist.runtime.pending import doable_stages
from memorist.services import Services
from memorist.stores.ledger import overview, work
from memorist.workflows.common.builder import Graph
from memorist.workflows.remember.run import DistillationResult, distil, finish_receipt, reason_for
from memorist.writes.embedding import embed_waiting
from memorist.writes.notes.labels import queue_labelling

# One outage may be one user's request timing out; this many in a row is the model.
_OUTAGES_TO_GIVE_UP = 3


def flush(services: Services, graph: Graph, background: Background, *, parked: bool) -> Receipt:
    """Distil every user's pending work, fill the index, and scrub forgotten bytes."""
    store, outages = services.store, 0
    receipts: list[Receipt] = []
    try:
        for owner in _owners_with_work(services, background):
            outcome = DistillationResult()
            with _reporting("embedder", receipts):
                embed_waiting(services, owner)
            with _reporting("ledger", receipts):
                queue_labelling(services, owner)
                items = _pending(services, owner)
                if outages >= _OUTAGES_TO_GIVE_UP:
                    outcome.receipt.pending = [
                        ReceiptEntry(id=item.id, reason="the model is down")
                        for item in filter(services.can_do, items)
                    ]
                elif items or background.working_for == owner:
                    with background.leave_to_caller(owner), store.user_lock(owner):
                        outcome = _distil_all(services, graph, owner, parked)
                        background.learn(outcome)
                    if outcome.model_is_down or outcome.receipt.usage.calls:
                        outages = outages + 1 if outcome.model_is_down else 0
                receipts.append(outcome.receipt)
                if items:
                    receipts.append(_parked(_pending(services, owner), outcome.receipt))
        for owner in store.take_owners_to_index():
            with _reporting("index", receipts):
                store.fill_index(owner)
    finally:
        store.scrub()
    return sum_receipts([*receipts, Receipt(failed=background.take_faults())])


def _owners_with_work(services: Services, background: Background) -> list[Owner]:
    # Read first: the thread may commit its last window between the two.
    busy = [owner] if (owner := background.working_for) else []
    basis = services.settings.labels_hash if services.labels_notes else None
    with services.store.database.read() as connection:
        return sorted({*busy, *overview.with_work(connection, doable_stages(services), basis)})


@contextmanager
def _reporting(part: str, receipts: list[Receipt]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        receipts.append(Receipt(failed=[ReceiptEntry(id=part, reason=reason_for(error))]))


def sum_receipts(receipts: list[Receipt]) -> Receipt:
    """Add up receipts, without copying the entries once for each user."""
    whole = Receipt()
    for receipt in receipts:
        whole.extend(receipt)
    return whole


def _distil_all(services: Services, graph: Graph, owner: Owner, parked: bool) -> DistillationResult:
    items = [
        item
        for item in _pending(services, owner)
        if services.can_do(item.model_copy(update={"state": "queued"}) if parked else item)
    ]
    if not items:
        return DistillationResult()
    if revived := [item.id for item in items if item.state == "parked"]:
        with services.store.write(owner, create=False) as ledger:
            work.unpark(ledger, revived)
    ids = [item.id for item in items]
    outcome = distil(graph, owner, ids)
    outcome.receipt = finish_receipt(services, owner, ids, outcome)
    return outcome


def _parked(items: list[Pending], reported: Receipt) -> Receipt:
    known = {entry.id for entry in reported.failed}
    entries = [
        ReceiptEntry(
            id=item.id,
            reason=f"Parked after {item.attempts} attempts; flush(parked=True) tries it again. "
            f"{item.reason}",
        )
        for item in items
        if item.state == "parked" and item.id not in known
    ]
    return Receipt(failed=entries, pending=entries)


def _pending(services: Services, owner: Owner) -> list[Pending]:
    with services.store.rows(owner) as ledger:
        return work.pending(ledger)
