"""Committing sources: redact, skip what is known, embed, then write all or nothing."""

from collections.abc import Iterable, Sequence

import numpy as np

from memorist.domain.checks import Owner, encodable
from memorist.domain.errors import InvalidInputError, StoreError
from memorist.domain.messages import Incoming
from memorist.domain.results import Entry, Receipt, WorkState
from memorist.domain.sources import MESSAGE, STATED_FACT, Source
from memorist.retrieval.indexing import source_passages
from memorist.stores import tables, work
from memorist.stores.ledger import Ledger, source_row
from memorist.stores.passages import Passage, Vectors
from memorist.stores.store import mark_rewritten
from memorist.workflows.admission import Admission, admit
from memorist.workflows.retraction import retract
from memorist.workflows.services import Redact, Services


def redacted(incoming: Sequence[Incoming], redact: Redact | None) -> tuple[list[Incoming], Receipt]:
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
            receipt.skipped.append(Entry(id=name, reason="dropped by redact"))
        else:
            kept.append(Incoming(result, item.timed))
    return kept, receipt


def accept(services: Services, owner: Owner, incoming: Sequence[Incoming]) -> Receipt:
    """When this returns, the sources are on disk and searchable. `pending` is theirs to distil."""
    store = services.store
    vectors: dict[str, Vectors] = {}
    while True:
        with store.rows(owner) as ledger:
            admission, planned_at = admit(ledger, owner, store.secret, incoming), ledger.scope
            unfinished = _unfinished(ledger, [entry.id for entry in admission.skipped], services)
        passages = _passages(admission, services)
        if not passages:
            return Receipt(skipped=admission.skipped, pending=unfinished)
        missing = list({passage.text: None for passage in passages if passage.text not in vectors})
        vectors.update(zip(missing, services.vectors(missing), strict=True))
        with store.write(owner) as ledger:
            if ledger.scope.revision != planned_at.revision + 1:
                admission = admit(ledger, owner, store.secret, incoming)
                passages = _passages(admission, services)
            # Embedding must not hold up other writers, so a changed plan goes round again.
            if all(passage.text in vectors for passage in passages):
                fresh = [*_write(ledger, admission), *admission.new]
                ledger.add_passages(passages, np.array([vectors[p.text] for p in passages]))
                queue_distillation(ledger, fresh, services)
                sent = [entry.id for entry in admission.skipped] + [source.id for source in fresh]
                unfinished = _unfinished(ledger, sent, services)
                break
    stored = [Entry(id=source.id, reason="new") for source in admission.new]
    stored += [Entry(id=source.id, reason="edited") for source in admission.edited]
    receipt = Receipt(stored=stored, skipped=admission.skipped, pending=unfinished)
    return receipt + fill_index(services, owner, len(passages))


def queue_distillation(ledger: Ledger, sources: Iterable[Source], services: Services) -> None:
    sources = list(sources)
    state: WorkState = "queued" if "extractor" in services.chats else "waiting"
    work.enqueue(ledger, (s.id for s in sources if s.kind == MESSAGE), "extract", state)
    work.enqueue(ledger, (s.id for s in sources if s.kind == STATED_FACT), "route", "queued")


def fill_index(services: Services, owner: Owner, added: int) -> Receipt:
    """The write stands if this fails: Chroma catches up on a later call."""
    try:
        services.store.index_after_write(owner, added)
    except StoreError as error:
        return Receipt(failed=[Entry(id="index", reason=str(error))])
    return Receipt()


def _unfinished(ledger: Ledger, ids: Sequence[str], services: Services) -> list[Entry]:
    items = work.pending(ledger, set(ids))
    return [Entry(id=item.id, reason=item.reason) for item in items if services.can_do(item)]


def _passages(admission: Admission, services: Services) -> list[Passage]:
    sources = admission.new + admission.edited
    return [p for source in sources for p in source_passages(source, services.languages)]


def _write(ledger: Ledger, admission: Admission) -> list[Source]:
    """Returns the stored sources that must be distilled again."""
    ledger.add_sources(admission.new)
    if not admission.edited:
        return []
    before = ledger.sources(source.id for source in admission.edited)
    for source in admission.edited:
        ledger.update(tables.sources, [source.id], **source_row(source))
    ledger.delete(tables.passages, "id", before)
    reworded = {
        source.id
        for source in admission.edited
        if source.model_copy(update={"metadata": before[source.id].metadata}) != before[source.id]
    }
    rebuild = retract(ledger, reworded).rebuild | reworded
    mark_rewritten(ledger)
    return sorted(ledger.sources(rebuild).values(), key=lambda s: (s.time, s.position or 0))
