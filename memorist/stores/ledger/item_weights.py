"""The item ranker's fitted weights, which all users and processes share."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from memorist.domain.errors import StoreError
from memorist.stores.ledger.database import Database, get_property, set_property

_PROPERTY = "item_weights"


class FittedWeights(NamedTuple):
    """One number for each signal, and a checksum of what they were fitted on."""

    checksum: str
    weights: list[float]


Fits = dict[int, FittedWeights]
"""By the number of interactions that each was fitted on."""


@contextmanager
def stored_fits(database: Database) -> Iterator[Fits]:
    """Yield the ledger's fits, and afterwards store those that the block added or replaced.

    Enter it outside any read: erasing holds up writers until every read has ended.
    """
    with database.read() as connection:
        stored = get_property(connection, _PROPERTY) or {}
    before = {int(size): FittedWeights(*fit) for size, fit in stored.items()}
    fits = dict(before)
    yield fits
    if changed := {str(size): fit for size, fit in fits.items() if fit != before.get(size)}:
        # It only saves the next process some time, so a full disk must not fail a read.
        with suppress(StoreError), database.write() as connection:
            latest = get_property(connection, _PROPERTY) or {}
            set_property(connection, _PROPERTY, latest | changed)
