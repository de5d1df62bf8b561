"""Reading the rows that a scope has gained since the last look."""

from collections import defaultdict
from functools import cache
from typing import Any

import sqlalchemy as sa

from memorist.stores.ledger import tables
from memorist.stores.ledger.ledger import Ledger, in_scope

Table = list[list[Any]]
"""A list for each column, or none if there are no rows."""

# Rows are let go early, since many live ones keep Python's garbage collector busy.
_ROWS_AT_ONCE = 200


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


@cache
def _rows_after(name: str, columns: str) -> sa.Select[Any]:
    table = tables.metadata.tables[name]
    size = [sa.func.length(table.c.vector)] if "vector" in table.c else []
    return (
        sa.select(table.c.key, *(table.c[column] for column in columns.split()), *size)
        .where(in_scope(table), table.c.key > sa.bindparam("after"))
        .order_by(table.c.key)
    )
