"""Committing sources: redact, skip what is known, embed, then write all or nothing."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from memorist.domain.checks import Owner, encodable
from memorist.domain.errors import InvalidInputError, StoreError
from memorist.domain.inputs.messages import Incoming
from memorist.domain.results import Receipt, ReceiptEntry
from memorist.domain.sources import INTERACTION, Source, bare_words
from memorist.retrieval.index import searched_passages, source_passages
from memorist.services import Redact, Services
from memorist.stores.indexes.passages import Passage, count_indexed
from memorist.stores.ledger import tombstones, work
from memorist.stores.ledger.ledger import Ledger
from memorist.text.places import place_name
from memorist.text.secrets import mask_secrets
from memorist.writes.embedding import embed_some_waiting
from memorist.writes.erasure.derived import Target
from memorist.writes.erasure.retract import Retraction, retract
from memorist.writes.notes.queue import queue_distillation
from memorist.writes.sources.duplicates import OFF_RECORD, Admission, admit, is_reworded
from memorist.writes.transaction import purge_caches, write_embedded

_EDITED = "edited"
# A longer source takes several times as long to embed as a whole short turn takes to store.
_LONG_CHARS = 2_000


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
            kept.append(replace(item, source=result))
    return kept, receipt


def clean(incoming: Sequence[Incoming], services: Services) -> tuple[list[Incoming], Receipt]:
    """Pass each source through `redact`, then mask its secrets. Also return what was dropped."""
    kept, dropped = apply_redact(incoming, services.redact)
    return (list(map(_masked, kept)) if services.settings.secrets == "mask" else kept), dropped


def _masked(item: Incoming) -> Incoming:
    kinds: set[str] = set()

    def mask(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: mask(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(mask, value))
        if isinstance(value, str):
            value, found = mask_secrets(value)
            kinds.update(found)
        return value

    fields = {name: mask(getattr(item.source, name)) for name in ("title", "text", "ocr")}
    if item.source.kind != INTERACTION:
        fields["metadata"] = mask(item.source.metadata)
    if not kinds:
        return item
    return replace(item, source=item.source.model_copy(update=fields), masked=frozenset(kinds))


def add_place_names(incoming: Sequence[Incoming]) -> list[Incoming]:
    """Name the place of each source with coordinates. It follows `redact`, which may drop them."""

    def named(source: Source) -> Source:
        if source.place or source.lat is None or source.lon is None:
            return source
        return source.model_copy(update={"place": place_name(source.lat, source.lon)})

    return [replace(item, source=named(item.source)) for item in incoming]


def store_sources(
    services: Services,
    owner: Owner,
    incoming: Sequence[Incoming],
    *,
    attended: bool = False,
    embed_later: Callable[[Owner], None] | None = None,
) -> Receipt:
    """Store new and edited sources, and queue their distillation.

    When this returns they are on disk and searchable, and the receipt's `pending` lists the work.
    If `attended`, background workers leave that work to the caller. With `embed_later`, a call
    that brings a long source stores no vectors, and hands it the owner.
    """
    incoming, withheld = _withhold(services, owner, incoming)
    with services.store.rows(owner) as ledger:
        planned, planned_at = admit(ledger, services, incoming), ledger.scope
        unfinished = _unfinished(ledger, [entry.id for entry in planned.skipped], services)
    expected = _passages(planned, services, owner)
    if not expected:
        return Receipt(skipped=withheld + planned.skipped, pending=unfinished)

    def write(ledger: Ledger) -> tuple[tuple[Receipt, int], list[Passage]]:
        admission, passages = planned, expected
        same_scope = planned_at.key in (0, ledger.scope.key)
        if not same_scope or ledger.scope.revision != planned_at.revision + 1:
            admission = admit(ledger, services, incoming)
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
        masked = [
            ReceiptEntry(id=source.id, reason=f"masked: {', '.join(sorted(kinds))}")
            for source, kinds in admission.masked
        ]
        skipped = withheld + admission.skipped
        receipt = Receipt(stored=stored, skipped=skipped, masked=masked, pending=pending)
        return (receipt, count_indexed(passages)), passages

    is_long = any(len(source.content) > _LONG_CHARS for source in planned.new + planned.edited)
    later = is_long and embed_later is not None
    (receipt, added), outage = write_embedded(
        services, owner, write, expected, create=True, later=later
    )
    if any(entry.reason == _EDITED for entry in receipt.stored):
        purge_caches(services, owner)
    if outage:
        reason = f"Stored, and found by keywords alone until it can be embedded. {outage}"
        return receipt + Receipt(failed=[ReceiptEntry(id="embedder", reason=reason)])
    if later and embed_later:
        embed_later(owner)
        return receipt
    embed_some_waiting(services, owner)
    return receipt + fill_index(services, owner, added)


def _withhold(
    services: Services, owner: Owner, incoming: Sequence[Incoming]
) -> tuple[Sequence[Incoming], list[ReceiptEntry]]:
    """Keep only a keyed hash of what is off the record. Return the rest, and what was skipped."""
    withheld = {n: item.source for n, item in enumerate(incoming) if item.off_record}
    if withheld:
        with services.store.write(owner, create=True) as ledger:
            words = map(bare_words, withheld.values())
            tombstones.add_id_tombstones(ledger, services.store.secret, words, "off record")
    skipped = [
        ReceiptEntry(id=s.id or f"input[{n}]", reason=OFF_RECORD) for n, s in withheld.items()
    ]
    return [item for item in incoming if not item.off_record], skipped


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
    tombstones.add_wordings(ledger, services.store.secret, (before[s.id] for s in reworded))
    target = Target({s.id: before[s.id] for s in reworded}, {s.id: s for s in reworded})
    return retract(ledger, services, owner, target)
