"""Reading the rows that a scope has gained since the last look."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from typing import Any

import sqlalchemy as sa

from memorist.stores.indexes.passages import SENTENCE
from memorist.stores.ledger import tables
from memorist.stores.ledger.ledger import Ledger, in_scope

Table = list[list[Any]]
"""A list for each column, or none if there are no rows."""

# Rows are let go early, since many live ones keep Python's garbage collector busy.
_ROWS_AT_ONCE = 200


_passage = tables.passages.c
_SENTENCES = (
    sa.select(_passage.key, _passage.id, _passage.traits, _passage.terms, _passage.vector)
    .where(in_scope(tables.passages), _passage.key > sa.bindparam("after"))
    .where(_passage.version == SENTENCE)
    .order_by(_passage.key)
)


class Unseen:
    """Remembers the last key that was read from each table."""

    def __init__(self) -> None:
        self._last_key: dict[str, int] = defaultdict(int)

    def read(self, ledger: Ledger, name: str, columns: str) -> Table:
        """Read a table's new rows: the key, those columns and, if it has vectors, their size."""
        found = ledger.run(_rows_after(name, columns), after=self._last_key[name])
        table: Table = []
        for rows in found.partitions(_ROWS_AT_ONCE):
            table = table or [[] for _ in rows[0]]
            for column, values in zip(table, zip(*rows, strict=True), strict=True):
                column += values
        if table:
            self._last_key[name] = table[0][-1]
        return table


def sentences_after(ledger: Ledger, key: int) -> Iterable[Any]:
    """The key, source id, traits, terms and vector of each sentence stored after that key."""
    return ledger.run(_SENTENCES, after=key)


@cache
def _rows_after(name: str, columns: str) -> sa.Select[Any]:
    table = tables.metadata.tables[name]
    size = [sa.func.length(table.c.vector)] if table is tables.passages else []
    searched = [table.c.version != SENTENCE] if table is tables.passages else []
    return (
        sa.select(table.c.key, *(table.c[column] for column in columns.split()), *size)
        .where(in_scope(table), table.c.key > sa.bindparam("after"), *searched)
        .order_by(table.c.key)
    )
