"""Committing sources: redact, skip what is known, embed, then write all or nothing."""

from collections.abc import Sequence

from memorist.domain.checks import Owner, encodable
from memorist.domain.errors import InvalidInputError, StoreError
from memorist.domain.messages import Incoming
from memorist.domain.results import Receipt, ReceiptEntry
from memorist.domain.sources import Source
from memorist.retrieval.index import searched_passages, source_passages
from memorist.services import Redact, Services
from memorist.stores.indexes.passages import Passage, count_indexed
from memorist.stores.ledger import work
from memorist.stores.ledger.ledger import Ledger
from memorist.text.places import place_name
from memorist.writes.erasure.derived import Target
from memorist.writes.erasure.retract import Retraction, retract
from memorist.writes.notes.queue import queue_distillation
from memorist.writes.sources.duplicates import Admission, admit, is_reworded
from memorist.writes.transaction import purge_caches, write_embedded

_EDITED = "edited"


def apply_redact(
    incoming: Sequence[Incoming], redact: Redact | None
) -> tuple[list[Incoming], Receipt]:
    """Pass each source through the hook. Returns those kept, and a receipt of those dropped."""
    if redact is None:
        return list(incoming), Receipt()
    kept, receipt = [], Receipt()
    for index, item in enumerate(incoming):
        try:
            result = redact(item.source.model_copy(deep=True))
            if result is not None:
                fields = dict(result)
                result = Source(**fields | {"text": encodable(fields["text"])})
        except Exception as error:
            raise InvalidInputError(
                f"redact failed with {type(error).__name__}: {error}. Nothing was stored. It must "
                "return a Source or None."
            ) from error
        if result is None:
            name = item.source.id or f"input[{index}]"
            receipt.skipped.append(ReceiptEntry(id=name, reason="dropped by redact"))
        else:
            kept.append(Incoming(result, item.timed))
    return kept, receipt


def add_place_names(incoming: Sequence[Incoming]) -> list[Incoming]:
    """Name the place of each source with coordinates. It follows `redact`, which may drop them."""

    def named(source: Source) -> Source:
        if source.place or source.lat is None or source.lon is None:
            return source
        return source.model_copy(update={"place": place_name(source.lat, source.lon)})

    return [Incoming(named(item.source), item.timed) for item in incoming]


def store_sources(
    services: Services, owner: Owner, incoming: Sequence[Incoming], *, attended: bool = False
) -> Receipt:
    """Store new and edited sources, and queue their distillation.

    When this returns they are on disk and searchable, and the receipt's `pending` lists the work.
    If `attended`, background workers leave that work to the caller.
    """
    secret = services.store.secret
    with services.store.rows(owner) as ledger:
        planned, planned_at = admit(ledger, owner, secret, incoming), ledger.scope
        unfinished = _unfinished(ledger, [entry.id for entry in planned.skipped], services)
    expected = _passages(planned, services, owner)
    if not expected:
        return Receipt(skipped=planned.skipped, pending=unfinished)

    def write(ledger: Ledger) -> tuple[tuple[Receipt, int], list[Passage]]:
        admission, passages = planned, expected
        same_scope = planned_at.key in (0, ledger.scope.key)
        if not same_scope or ledger.scope.revision != planned_at.revision + 1:
            admission = admit(ledger, owner, secret, incoming)
            passages = _passages(admission, services, owner)
        ledger.add_sources(admission.new)
        retraction = _edit(ledger, services, owner, admission.edited)
        sent = [entry.id for entry in admission.skipped] + retraction.erasure.pending
        sent += queue_distillation(ledger, admission.new, services)
        stored = [ReceiptEntry(id=source.id, reason="new") for source in admission.new]
        stored += [ReceiptEntry(id=source.id, reason=_EDITED) for source in admission.edited]
        pending = _unfinished(ledger, sent, services)
        if attended:
            work.reserve(ledger, (entry.id for entry in pending))
        passages = passages + retraction.passages_to_index
        receipt = Receipt(stored=stored, skipped=admission.skipped, pending=pending)
        return (receipt, count_indexed(passages)), passages

    receipt, added = write_embedded(services, owner, write, expected, create=True)
    if any(entry.reason == _EDITED for entry in receipt.stored):
        purge_caches(services, owner)
    return receipt + fill_index(services, owner, added)


def fill_index(services: Services, owner: Owner, added: int) -> Receipt:
    """Send new passages to Chroma. The write stands if this fails: a later call catches up."""
    if not added:
        return Receipt()
    try:
        services.store.index_after_write(owner, added)
    except StoreError as error:
        return Receipt(failed=[ReceiptEntry(id="index", reason=str(error))])
    return Receipt()


def _unfinished(ledger: Ledger, ids: Sequence[str], services: Services) -> list[ReceiptEntry]:
    items = work.pending(ledger, set(ids))
    return [ReceiptEntry(id=item.id, reason=item.reason) for item in items if services.can_do(item)]


def _passages(admission: Admission, services: Services, owner: Owner) -> list[Passage]:
    """Where several people write as "user", the others' sentences need no vectors."""
    sources, passages = admission.new + admission.edited, []
    is_group = len({source.speaker for source in sources if source.role == "user"}) > 1
    for source in sources:
        is_other = (
            is_group and (source.speaker or owner.user_id).casefold() != owner.user_id.casefold()
        )
        passages += (searched_passages if is_other else source_passages)(source, services.languages)
    return passages


def _edit(ledger: Ledger, services: Services, owner: Owner, edited: list[Source]) -> Retraction:
    if not edited:
        return Retraction()
    before = ledger.sources(source.id for source in edited)
    ledger.edit_sources(edited)
    ledger.delete_passages(before)
    reworded = [source for source in edited if is_reworded(before[source.id], source)]
    target = Target({s.id: before[s.id] for s in reworded}, {s.id: s for s in reworded})
    return retract(ledger, services, owner, target)
