"""Storing what users did with items. It calls no model."""

from collections import defaultdict

from memorist.domain.checks import Owner
from memorist.domain.errors import InvalidInputError
from memorist.domain.item_input import MADE_PREFIX, Observed, read_interactions
from memorist.domain.messages import Incoming
from memorist.domain.results import Receipt
from memorist.stores.items import stored_items
from memorist.workflows.admission import admit
from memorist.workflows.intake import accept, redacted
from memorist.workflows.services import Services


def observe(
    services: Services, interactions: object, namespace: object = None, timezone: object = None
) -> Receipt:
    """All are checked and redacted before any is stored. Each user's then commit together."""
    observed = read_interactions(
        interactions, namespace, services.zone(timezone), services.settings
    )
    receipt, kept = Receipt(), {}
    for owner, incoming in _by_owner(services, observed).items():
        kept[owner], dropped = redacted(incoming, services.redact)
        receipt.extend(dropped)
        _refuse_clashes(services, owner, kept[owner])
    for owner, incoming in kept.items():
        receipt.extend(accept(services, owner, incoming))
    return receipt


def _refuse_clashes(services: Services, owner: Owner, incoming: list[Incoming]) -> None:
    """A caller's id may be taken, which must be known before other users are written."""
    if named := [item for item in incoming if not item.source.id.startswith(MADE_PREFIX)]:
        with services.store.rows(owner) as ledger:
            admit(ledger, owner, services.store.secret, named)


def _by_owner(services: Services, observed: list[Observed]) -> dict[Owner, list[Incoming]]:
    """With each item's title and tags, by which the user will recall it."""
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
