"""Copying one ledger into an empty PostgreSQL one, row for row and key for key."""

import hashlib
import sqlite3
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from memorist.domain.errors import StoreError
from memorist.stores.ledger import tables
from memorist.stores.ledger.database import Database, get_property

Rows = Sequence[sa.Row[Any]]

# Parents come before the tables that refer to them.
_TABLES = tables.metadata.sorted_tables
# A row may hold a megabyte.
_BATCH = 256


def refuse_open_ledger(file: Path) -> None:
    """Raise if any process has that SQLite ledger open, as its later writes would stay behind."""
    with closing(sqlite3.connect(file, timeout=0, isolation_level=None)) as connection:
        try:
            # Each open connection holds a shared lock on the file.
            connection.execute("PRAGMA locking_mode = EXCLUSIVE")
            connection.execute("BEGIN EXCLUSIVE")
        except sqlite3.DatabaseError as error:
            # Opening the store reports any other fault, with its remedy.
            if error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY:
                raise StoreError(
                    f"The folder {file.parent} is open in another process. Stop every app and "
                    "server that uses it, then run this again."
                ) from None


def count_rows(database: Database) -> dict[str, int]:
    with database.read() as connection:
        return {
            table.name: connection.execute(
                sa.select(sa.func.count()).select_from(table)
            ).scalar_one()
            for table in _TABLES
        }


def copy_ledger(
    source: Database,
    target: Database,
    *,
    before_copying: Callable[[], None],
    advance: Callable[[int], None],
) -> bool:
    """Copy and verify in one transaction. False if the target held this very copy already.

    Nobody may write to the source meanwhile. `advance` is told the size of each batch.
    """
    with source.read() as connection:
        secret = get_property(connection, "secret")
        last_keys = connection.exec_driver_sql("SELECT name, seq FROM sqlite_sequence").all()
    with target.write() as connection:
        # A process that opens the target now waits here, and then takes the copied secret.
        connection.exec_driver_sql("LOCK TABLE properties IN EXCLUSIVE MODE")
        if get_property(connection, "secret") == secret:
            if differing := _differing(source, connection):
                raise StoreError(
                    f"This store was already moved to {target.name}, and one of the two has "
                    f"changed since (in {differing}). Go on with the servers, or move the folder "
                    "to a new database."
                )
            return False
        _refuse_in_use(target, connection)
        before_copying()
        connection.execute(sa.delete(tables.properties))
        for table in _TABLES:
            with closing(_source_batches(source, table)) as batches:
                for rows in batches:
                    connection.execute(sa.insert(table), [row._asdict() for row in rows])
                    advance(len(rows))
        # Past deleted rows too: a reused key would revive a forgotten user's collection.
        for name, last in last_keys:
            if last:
                sequence = sa.func.pg_get_serial_sequence(name, "key")
                connection.execute(sa.select(sa.func.setval(sequence, last)))
        if differing := _differing(source, connection):
            raise StoreError(
                f"The copy in {target.name} did not match the store (in {differing}), so none of "
                "it was kept. Give a new database, with no triggers or rules."
            )
        # Until it has statistics, PostgreSQL plans as if the tables were empty.
        connection.exec_driver_sql(f"ANALYZE {', '.join(table.name for table in _TABLES)}")
    return True


def _refuse_in_use(target: Database, connection: sa.Connection) -> None:
    for table in _TABLES:
        if table is not tables.properties and connection.scalar(sa.select(table.select().exists())):
            raise StoreError(
                f"The database {target.name} already holds another store. Give a new database, or "
                "add to this one with `memorist export` and `memorist restore`."
            )
    # A process that has it open would go on hashing with the secret that the copy replaces.
    if get_property(connection, "secret") and target.has_other_users():
        raise StoreError(
            f"The database {target.name} is open in another process. Stop every server, worker "
            "and app that uses it, then run this again."
        )


def _differing(source: Database, copy: sa.Connection) -> str:
    """Name the tables whose rows are not the same in both."""
    return ", ".join(
        table.name
        for table in _TABLES
        if _checksum(_source_batches(source, table)) != _checksum(_batches(copy, table))
    )


def _checksum(batches: Iterable[Rows]) -> int:
    """Hash rows whatever their order, since the two databases sort text differently."""
    return sum(
        int.from_bytes(hashlib.sha256(repr(tuple(row)).encode()).digest())
        for rows in batches
        for row in rows
    )


def _source_batches(source: Database, table: sa.Table) -> Generator[Rows, None, None]:
    """Read a table in a transaction of its own, so that a fault is blamed on the right database."""
    with source.read() as connection:
        yield from _batches(connection, table)


def _batches(connection: sa.Connection, table: sa.Table) -> Iterator[Rows]:
    with connection.execute(table.select().execution_options(yield_per=_BATCH)) as result:
        yield from result.partitions()
