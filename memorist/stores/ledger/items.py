"""The catalogue that all users share: its rows in the ledger, and a snapshot in memory."""

import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import sqlalchemy as sa

from memorist.domain.arrays import Mask, Vectors
from memorist.domain.items import Item
from memorist.stores.indexes.passages import VECTOR, read_vectors
from memorist.stores.ledger import tables
from memorist.stores.ledger.database import batched, insert, set_property

# The property that changes with every write to the catalogue.
CATALOGUE_MARK = "catalogue"
_items = tables.items.c


@dataclass(frozen=True, eq=False)
class Catalogue:
    """An immutable snapshot of the items. An item has the same row in every later snapshot.

    A removed item keeps its row, since what people made of it still shows their taste.
    """

    items: list[Item] = field(default_factory=list)
    ids: list[str] = field(default_factory=list)
    titles: list[str] = field(default_factory=list)
    tags: list[list[str]] = field(default_factory=list)
    rows: dict[str, int] = field(default_factory=dict)
    # Of unit length.
    vectors: Vectors = field(default_factory=lambda: np.empty((0, 0), np.float32))
    removed: Mask = field(default_factory=lambda: np.empty(0, np.bool_))
    # Raised by every change.
    revision: int = 0

    def __len__(self) -> int:
        return len(self.ids)

    def read(self, ids: Iterable[str]) -> dict[str, Item]:
        """Return the items with those ids. Unknown ids are left out."""
        return {id: self.items[self.rows[id]] for id in ids if id in self.rows}

    def read_changes(self, connection: sa.Connection) -> "Catalogue":
        """Return a snapshot that includes the ledger's changes since this one."""
        columns = (_items.id, _items.body, _items.vector, _items.removed, _items.revision)
        query = sa.select(*columns).where(_items.revision > self.revision).order_by(_items.key)
        if not (changed := connection.execute(query).all()):
            return self
        rows = dict(self.rows)
        places = [rows.setdefault(row.id, len(rows)) for row in changed]
        by_row = dict(enumerate(self.items))
        by_row.update(zip(places, (Item.model_validate_json(r.body) for r in changed), strict=True))
        fresh = read_vectors([row.vector for row in changed])
        vectors = np.empty((len(rows), fresh.shape[1]), np.float32)
        # Another embedder changes every row.
        if self.vectors.shape[1] == fresh.shape[1]:
            vectors[: len(self)] = self.vectors
        removed = np.concatenate([self.removed, np.zeros(len(rows) - len(self), np.bool_)])
        vectors[places], removed[places] = fresh, [row.removed for row in changed]
        vectors.flags.writeable = removed.flags.writeable = False
        items = list(by_row.values())
        titles, tags = [item.title for item in items], [item.tags for item in items]
        revision = max(row.revision for row in changed)
        return Catalogue(items, list(rows), titles, tags, rows, vectors, removed, revision)


def stored_items(connection: sa.Connection, ids: Iterable[str]) -> dict[str, tuple[Item, bool]]:
    """Return each of those items that is known, and whether it is removed."""
    rows = _rows(connection, ids, _items.body, _items.removed)
    return {row.id: (Item.model_validate_json(row.body), row.removed) for row in rows}


def stored_vectors(connection: sa.Connection, ids: Iterable[str]) -> dict[str, bytes]:
    return {row.id: row.vector for row in _rows(connection, ids, _items.vector)}


def item_ids(connection: sa.Connection) -> list[str]:
    """Return every item's id in the order that they were added, removed ones too."""
    return list(connection.scalars(sa.select(_items.id).order_by(_items.key)))


def lock_catalogue(connection: sa.Connection) -> int:
    """Make this transaction the catalogue's only writer. Returns the revision to write."""
    set_property(connection, CATALOGUE_MARK, secrets.token_hex(8))
    return (connection.scalar(sa.select(sa.func.max(_items.revision))) or 0) + 1


def put_items(
    connection: sa.Connection, revision: int, items: Sequence[Item], vectors: Iterable[Vectors]
) -> None:
    """Add or replace items. The notes made of their old text go."""
    rest = {"removed": False, "revision": revision, "notes": None}
    rows = [
        {"id": item.id, "body": _body(item), "vector": vector.astype(VECTOR).tobytes(), **rest}
        for item, vector in zip(items, vectors, strict=True)
    ]
    if rows:
        statement = insert(connection, tables.items)
        replaced = {name: statement.excluded[name] for name in ("body", "vector", *rest)}
        connection.execute(
            statement.on_conflict_do_update(index_elements=["id"], set_=replaced), rows
        )


def set_vectors(
    connection: sa.Connection, revision: int, ids: Sequence[str], vectors: Vectors
) -> None:
    rows = [
        {"item": id, "vector": vector.astype(VECTOR).tobytes(), "revision": revision}
        for id, vector in zip(ids, vectors, strict=True)
    ]
    connection.execute(sa.update(tables.items).where(_items.id == sa.bindparam("item")), rows)


def set_removed(connection: sa.Connection, revision: int, ids: Iterable[str]) -> None:
    for batch in batched(list(ids)):
        chosen = sa.update(tables.items).where(_items.id.in_(batch))
        connection.execute(chosen.values(removed=True, revision=revision))


def item_notes(connection: sa.Connection, ids: Iterable[str]) -> dict[str, str]:
    """Return the JSON of the extractor's note on each of those items that it has read."""
    return {row.id: row.notes for row in _rows(connection, ids, _items.notes) if row.notes}


def set_item_notes(connection: sa.Connection, item: Item, json: str) -> None:
    """Store the extractor's note on an item, unless the item has changed since it was read."""
    unchanged = (_items.id == item.id, _items.body == _body(item))
    connection.execute(sa.update(tables.items).where(*unchanged).values(notes=json))


def _body(item: Item) -> str:
    return item.model_dump_json(exclude_defaults=True)


def _rows(connection: sa.Connection, ids: Iterable[str], *columns: Any) -> list[sa.Row[Any]]:
    query = sa.select(_items.id, *columns)
    return [
        row
        for batch in batched(list(ids))
        for row in connection.execute(query.where(_items.id.in_(batch)))
    ]
