"""Passages with zeros in place of a vector: the embedder was down, or the caller did not wait."""

from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from memorist.domain.arrays import Vectors
from memorist.stores.indexes.passages import VECTOR
from memorist.stores.ledger import tables
from memorist.stores.ledger.database import delete_property, get_property, set_property
from memorist.stores.ledger.ledger import Ledger

# The width of the zeros until the store has an embedder. `resize` then gives them its own.
_FIRST_SIZE = 384
# With a scope's key, the property that says that it may have such passages.
_MARK = "unembedded:"
_passages = tables.passages


def vector_size(connection: sa.Connection) -> int:
    built_with = get_property(connection, "embedder")
    return len(built_with["probe"]) if built_with else _FIRST_SIZE


def mark(ledger: Ledger) -> None:
    set_property(ledger.connection, f"{_MARK}{ledger.scope.key}", True)


def unmark(ledger: Ledger) -> None:
    delete_property(ledger.connection, f"{_MARK}{ledger.scope.key}")


def is_marked(ledger: Ledger) -> bool:
    return bool(get_property(ledger.connection, f"{_MARK}{ledger.scope.key}"))


def marked_scopes(connection: sa.Connection) -> list[int]:
    names = tables.properties.c.name
    found = connection.scalars(sa.select(names).where(names.startswith(_MARK)))
    return [int(name.removeprefix(_MARK)) for name in found]


def oldest(ledger: Ledger, most: int, after: int = 0) -> Sequence[sa.Row[Any]]:
    """Return the first of the scope's passages with no vector, past the key `after`.

    Those of one source or note come together, even past `most`.
    """
    zeros = [_zeros(size) for size in {_FIRST_SIZE, vector_size(ledger.connection)}]
    conditions = _passages.c.vector.in_(zeros), _passages.c.key > after
    query = ledger.select(_passages, "key id version traits terms", *conditions)
    rows = ledger.connection.execute(query.limit(most)).all()
    if len(rows) < most:
        return rows
    rest = query.where(_passages.c.id == rows[-1].id, _passages.c.key > rows[-1].key)
    return [*rows, *ledger.connection.execute(rest)]


def has_vector(ledger: Ledger, key: int) -> bool:
    return any(any(row.vector) for row in ledger.rows_in(_passages, "vector", "key", [key]))


def set_vectors(ledger: Ledger, vectors: Mapping[int, Vectors]) -> None:
    """Store vectors by their passages' keys. Caches read again what they saw as zeros."""
    for key, vector in vectors.items():
        _replace(ledger, _passages.c.key == key, vector.astype(VECTOR).tobytes())


def resize(ledger: Ledger, size: int) -> None:
    """Widen or narrow the zeros for the store's first embedder. Call `mark_rewritten` after."""
    _replace(ledger, _passages.c.vector == _zeros(_FIRST_SIZE), _zeros(size))


def _replace(ledger: Ledger, which: sa.ColumnElement[bool], vector: bytes) -> None:
    change = sa.update(_passages).where(_passages.c.scope == ledger.scope.key, which)
    ledger.connection.execute(change.values(vector=vector))


def _zeros(size: int) -> bytes:
    return bytes(size * VECTOR.itemsize)
