"""`flush`: every user's pending work, now, with one user's fault kept from the others."""

from memorist.domain.checks import Owner
from memorist.domain.errors import StoreError
from memorist.domain.results import Entry, Pending, Receipt
from memorist.stores import work
from memorist.workflows.background import Background
from memorist.workflows.distilling import Outcome, distil, settled
from memorist.workflows.services import Services
from memorist.workflows.wiring import Graph

# One outage may be one user's request timing out; this many in a row is the model.
_OUTAGES_TO_GIVE_UP = 3


def flush(services: Services, graph: Graph, background: Background, *, parked: bool) -> Receipt:
    store, receipts, outages = services.store, [], 0
    for owner in store.owners():
        try:
            items = _pending(services, owner)
            if outages >= _OUTAGES_TO_GIVE_UP:
                left = [
                    Entry(id=i.id, reason="the model is down") for i in items if services.can_do(i)
                ]
                receipts.append(Receipt(pending=left))
            elif items or background.working_for == owner:
                with background.leaving(owner), store.turn(owner):
                    outcome = _distil_all(services, graph, owner, parked)
                    receipts.append(outcome.receipt)
                background.learn(outcome)
                outages = outages + 1 if outcome.model_is_down else 0
            if items:
                receipts.append(_parked(_pending(services, owner), receipts[-1]))
        except StoreError as error:
            receipts.append(Receipt(failed=[Entry(id="ledger", reason=str(error))]))
        try:
            store.fill_index(owner)
        except StoreError as error:
            receipts.append(Receipt(failed=[Entry(id="index", reason=str(error))]))
    store.scrub()
    return total([*receipts, Receipt(failed=background.take_faults())])


def total(receipts: list[Receipt]) -> Receipt:
    """Their sum, without copying the entries once for each user."""
    whole = Receipt()
    for receipt in receipts:
        for name, value in receipt:
            if name == "usage":
                whole.usage += value
            else:
                getattr(whole, name).extend(value)
    return whole


def _distil_all(services: Services, graph: Graph, owner: Owner, parked: bool) -> Outcome:
    items = [
        item
        for item in _pending(services, owner)
        if services.can_do(item.model_copy(update={"state": "queued"}) if parked else item)
    ]
    if not items:
        return Outcome()
    if revived := [item.id for item in items if item.state == "parked"]:
        with services.store.write(owner, create=False) as ledger:
            work.unpark(ledger, revived)
    ids = [item.id for item in items]
    outcome = distil(graph, owner, ids)
    outcome.receipt = settled(services, owner, ids, outcome)
    return outcome


def _parked(items: list[Pending], reported: Receipt) -> Receipt:
    known = {entry.id for entry in reported.failed}
    entries = [
        Entry(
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
