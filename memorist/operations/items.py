"""Adding items to the shared catalogue, and removing them. It calls no model."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from memorist.domain.arrays import Vectors
from memorist.domain.checks import Owner
from memorist.domain.errors import InvalidInputError
from memorist.domain.inputs.item_input import (
    MADE_PREFIX,
    Observed,
    read_interactions,
    read_item_ids,
    read_items,
)
from memorist.domain.inputs.messages import Incoming
from memorist.domain.items import Item
from memorist.domain.results import ALREADY_STORED, Receipt, ReceiptEntry
from memorist.operations.export.format import Stocked
from memorist.retrieval.index import item_text
from memorist.services import Services
from memorist.stores.ledger.database import batched
from memorist.stores.ledger.items import lock_catalogue, put_items, set_removed, stored_items
from memorist.writes.sources.commit import clean, store_sources
from memorist.writes.sources.duplicates import admit

_KEPT = "the catalogue has another version of this item, which stands"


def add_items(services: Services, items: object) -> Receipt:
    """Add items, all or nothing. A known id with other content replaces the item."""
    latest: dict[str, Item] = {}
    repeats = []
    for item in read_items(items, services.settings):
        if item.id in latest:
            same = latest[item.id] == item
            reason = "given twice" if same else "its id comes again later, with other content"
            repeats.append(ReceiptEntry(id=item.id, reason=reason))
        latest[item.id] = item
    database = services.store.database
    with database.read() as connection:
        known = stored_items(connection, latest)
    reasons = {id: _change(item, known.get(id)) for id, item in latest.items()}
    if changed := [item for id, item in latest.items() if reasons[id] != ALREADY_STORED]:
        vectors = _vectors(services, changed)
        with database.write() as connection:
            put_items(connection, lock_catalogue(connection), changed, vectors)
    entries = [ReceiptEntry(id=id, reason=reason) for id, reason in reasons.items()]
    return Receipt(
        stored=[entry for entry in entries if entry.reason != ALREADY_STORED],
        skipped=repeats + [entry for entry in entries if entry.reason == ALREADY_STORED],
    )


def remove_items(services: Services, ids: object) -> Receipt:
    """Mark items as removed, so they are no longer recommended. Interactions with them stay."""
    wanted = dict.fromkeys(read_item_ids(ids, "ids", services.settings))
    receipt = Receipt()
    with services.store.database.write() as connection:
        revision, known = lock_catalogue(connection), stored_items(connection, wanted)
        for id in wanted:
            if id not in known:
                receipt.skipped.append(ReceiptEntry(id=id, reason="not in the catalogue"))
            elif known[id][1]:
                receipt.skipped.append(ReceiptEntry(id=id, reason="already removed"))
            else:
                receipt.stored.append(ReceiptEntry(id=id, reason="removed"))
        set_removed(connection, revision, (entry.id for entry in receipt.stored))
    return receipt


def restore_items(services: Services, exported: Sequence[Stocked]) -> Receipt:
    """Add the exported items that the catalogue lacks.

    The catalogue is everyone's, so an old export never changes an item in it.
    """
    database, receipt = services.store.database, Receipt()
    for batch in batched(exported):
        with database.read() as connection:
            known = stored_items(connection, (each.id for each in batch))
        if new := [each for each in batch if each.id not in known]:
            vectors = _vectors(services, new)
            with database.write() as connection:
                revision = lock_catalogue(connection)
                put_items(connection, revision, [each.item for each in new], vectors)
                set_removed(connection, revision, (each.id for each in new if each.removed))
        for each in batch:
            if each.id not in known:
                receipt.stored.append(ReceiptEntry(id=each.id, reason="restored item"))
            else:
                same = known[each.id] == (each.item, each.removed)
                receipt.skipped.append(
                    ReceiptEntry(id=each.id, reason=ALREADY_STORED if same else _KEPT)
                )
    return receipt


def _vectors(services: Services, items: Iterable[Item]) -> Vectors:
    return services.vectors(list(map(item_text, items)))


def _change(item: Item, known: tuple[Item, bool] | None) -> str:
    if known is None:
        return "new"
    stored, removed = known
    if removed:
        return "back in the catalogue"
    return ALREADY_STORED if stored == item else "edited"


def observe(
    services: Services, interactions: object, namespace: object = None, timezone: object = None
) -> Receipt:
    """Store interactions, each user's in one transaction, after checking and redacting them all."""
    observed = read_interactions(
        interactions, namespace, services.zone(timezone), services.settings
    )
    receipt, kept = Receipt(), {}
    for owner, incoming in _by_owner(services, observed).items():
        kept[owner], dropped = clean(incoming, services)
        receipt.extend(dropped)
        _refuse_clashes(services, owner, kept[owner])
    for owner, incoming in kept.items():
        receipt.extend(store_sources(services, owner, incoming))
    return receipt


def _refuse_clashes(services: Services, owner: Owner, incoming: list[Incoming]) -> None:
    """Raise if an id that the caller gave is taken, before any other user is written."""
    if named := [item for item in incoming if not item.source.id.startswith(MADE_PREFIX)]:
        with services.store.rows(owner) as ledger:
            admit(ledger, services, named)


def _by_owner(services: Services, observed: list[Observed]) -> dict[Owner, list[Incoming]]:
    """Group interactions by owner, adding each item's title and tags for recall to find."""
    named = dict.fromkeys(each.item_id for each in observed)
    with services.store.database.read() as connection:
        known = stored_items(connection, named)
    if unknown := [id for id in named if id not in known]:
        more = f" and {len(unknown) - 3} more" if len(unknown) > 3 else ""
        raise InvalidInputError(
            f"The catalogue has no item {', '.join(map(repr, unknown[:3]))}{more}. Add items "
            "first, with add_items or `memorist items add`. Nothing was stored."
        )
    grouped = defaultdict(list)
    for owner, item_id, source in observed:
        item, _ = known[item_id]
        source.title, source.tags = item.title, list(item.tags)
        grouped[owner].append(Incoming(source, timed=True))
    return grouped
