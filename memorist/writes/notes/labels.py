"""Giving notes the app's categories and profile values, and finding those that lack them."""

from collections.abc import Iterable, Mapping
from typing import Any

from memorist.domain.checks import Owner
from memorist.domain.notes import LABELLED_KINDS, FieldValue, NoteRecord
from memorist.domain.times import now
from memorist.services import Services
from memorist.stores.ledger import work
from memorist.stores.ledger.notes import unlabelled_ids
from memorist.writes.notes.draft import DraftView, text_trail


def find_unlabelled(draft_view: DraftView, stored: Iterable[str], basis: str) -> list[NoteRecord]:
    """Return the drafted notes, and those of `stored`, that are still to be labelled, oldest first.

    A note whose work has failed in this draft is left for the next attempt.
    """
    draft = draft_view.draft
    ids = [record.note.id for record in draft.notes]
    ids += [change.before.id for change in draft.compared if change.before]
    ids += filter(draft_view.has, stored)
    records = {record.note.id: record for record in map(draft_view.record, ids)}
    failed = {entry.id for entry in draft.receipt.pending}
    found = (
        record
        for id, record in records.items()
        if record.labelled != basis
        and record.note.kind in LABELLED_KINDS
        and id not in failed
        and not record.note.dropped
    )
    return sorted(found, key=lambda record: record.note.effective_at)


def apply_labels(
    draft_view: DraftView,
    labels: Mapping[str, tuple[str | None, list[FieldValue]]],
    basis: str,
    author: Mapping[str, Any],
) -> None:
    """Draft each note's category and values, in its uncommitted version if they fit there."""
    shown, drafted = list(map(draft_view.record, labels)), draft_view.draft.notes
    latest = max(record.note.effective_at for record in shown)
    for record in shown:
        category, values = labels[record.note.id]
        seen = text_trail(other for other in shown if other is not record)
        if record.note.effective_at == latest and any(one is record for one in drafted):
            record.note.category, record.note.values = category, values
            record.trail += seen
        else:
            fields = {"category": category, "values": values, **author}
            record = record.revised("labelled", latest, now(), seen, **fields)
            draft_view.write(record)
        record.labelled = basis


def queue_labelling(services: Services, owner: Owner) -> None:
    """Queue the notes that were written before the present categories or schema were set."""
    if not services.labels_notes:
        return
    basis = services.settings.labels_hash
    with services.store.rows(owner) as ledger:
        if not unlabelled_ids(ledger, basis):
            return
    with services.store.write(owner, create=False) as ledger:
        ids = unlabelled_ids(ledger, basis)
        # Linking ends with labelling, so work that will be done anyway stays as it is.
        items = work.pending(ledger, ids)
        busy = {item.id for item in items if item.state == "parked" or services.can_do(item)}
        work.enqueue(ledger, (id for id in ids if id not in busy), "label", "queued")
