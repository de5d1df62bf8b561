"""What the user has put into their profile, or keeps out of it."""

from collections.abc import Iterable, Mapping

from memorist.stores.ledger import tables
from memorist.stores.ledger.ledger import Ledger


def load(ledger: Ledger) -> dict[str, bool]:
    """For each id of a source or note, True if it is pinned and False if it is kept out."""
    return {row.id: row.pinned for row in ledger.rows(tables.pins, "id pinned")}


def save(ledger: Ledger, pins: Mapping[str, bool]) -> None:
    drop(ledger, pins)
    ledger.add(tables.pins, ({"id": id, "pinned": pinned} for id, pinned in pins.items()))


def drop(ledger: Ledger, ids: Iterable[str]) -> None:
    ledger.delete(tables.pins, "id", ids)
