"""The connection to the ledger: transactions, migrations and clear errors."""

import json
import re
import secrets
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Any, TypeVar, cast

import sqlalchemy as sa

from memorist.domain.errors import StoreError
from memorist.stores.ledger import postgres, tables
from memorist.stores.locks import LedgerLocks

T = TypeVar("T")

_PRAGMAS = ("journal_mode=WAL", "synchronous=FULL", "secure_delete=ON", "foreign_keys=ON")
_ALWAYS_PRESENT = {"alembic_version", "scopes", "passages"}
_DATABASE_ERRORS = (sa.exc.DBAPIError, sa.exc.TimeoutError, sqlite3.Error)
_IDLE_READERS = 2
_MIGRATION_LOCK = 0x6D656D6F
# Alembic keeps its state in module globals.
_migrating = threading.Lock()


class Database:
    """SQLite or PostgreSQL, behind the same two kinds of transaction."""

    def __init__(self, url: sa.URL) -> None:
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self.name = _name(url)
        self.engine = _sqlite_engine(url) if self.is_sqlite else postgres.postgres_engine(url)
        self._admitted = nullcontext if self.is_sqlite else postgres.Admission()
        self._locks: LedgerLocks | postgres.AdvisoryLocks = postgres.AdvisoryLocks(self.engine)
        self._writer: AbstractContextManager[None] = nullcontext()
        # Taking a connection from SQLAlchemy's pool costs more than most of a search's steps.
        self._readers: list[sa.Connection] = []
        self._readers_lock, self._is_closed = threading.Lock(), False
        opening: AbstractContextManager[None] = nullcontext()
        try:
            with self._explained(OSError):
                if self.is_sqlite:
                    self._locks = locks = LedgerLocks(Path(str(url.database)))
                    # SQLite's own wait for its one writer is unfair, and gives up on a long write.
                    self._writer, opening = locks.writing, locks.opening
                # SQLite does not wait at all to put a new file into WAL mode.
                with opening:
                    self._migrate()
        except BaseException:
            self.close()
            raise

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """Open a transaction that sees one consistent state of the ledger."""
        with self._explained():
            if self.is_sqlite:
                yield from self._read_sqlite()
            else:
                with self._admitted(), self.engine.connect() as connection:
                    yield connection.execution_options(isolation_level="REPEATABLE READ")

    def _read_sqlite(self) -> Iterator[sa.Connection]:
        with self._readers_lock:
            idle = self._readers.pop() if self._readers else None
        connection, is_kept = idle or self.engine.connect(), False
        try:
            driver = cast(sqlite3.Connection, connection.connection.driver_connection)
            driver.execute("BEGIN")
            yield connection
            driver.rollback()
            with self._readers_lock:
                if is_kept := not self._is_closed and len(self._readers) < _IDLE_READERS:
                    self._readers.append(connection)
        finally:
            if not is_kept:
                connection.close()

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """Open a transaction that is all or nothing, and on disk when the block ends."""
        with self._locked(self._writer), self._admitted(), self.engine.begin() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def exclusive(self, key: int) -> Iterator[None]:
        """Hold a lock that keeps other processes out, unless PostgreSQL restarts meanwhile."""
        with self._locked(self._locks.holding(key)):
            yield

    def held_elsewhere(self, key: int) -> bool:
        """Whether another process is inside `exclusive(key)`."""
        with self._explained(OSError):
            return self._locks.held_elsewhere(key)

    def has_other_users(self) -> bool:
        """Whether another process is connected to this ledger."""
        with self._explained(OSError):
            if isinstance(self._locks, LedgerLocks):
                return self._locks.has_other_users()
            return postgres.has_other_users(self.engine)

    def compact(self) -> None:
        """Wait for every read under way, and clear deleted bytes from SQLite's file and log."""
        with self._locked(self._writer):
            if self.is_sqlite:
                with self.engine.connect() as connection:
                    connection.exec_driver_sql("VACUUM")
                    held = connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
            else:
                held = not postgres.outlast_reads(self.engine)
        if held:
            raise StoreError(
                f"A long read of {self.name} held up erasing. Let it end, or close whatever else "
                "has the ledger open, then call flush()."
            )

    def close(self) -> None:
        with self._readers_lock:
            self._is_closed = True
            while self._readers:
                self._readers.pop().close()
        self.engine.dispose()
        with self._explained(OSError):
            self._locks.close()

    @contextmanager
    def _locked(self, lock: AbstractContextManager[None]) -> Iterator[None]:
        with self._explained(), ExitStack() as held:
            # An OSError of the caller's block is not the ledger's.
            with self._explained(OSError):
                held.enter_context(lock)
            yield

    @contextmanager
    def _explained(self, *also: type[Exception]) -> Iterator[None]:
        explained: tuple[type[Exception], ...] = _DATABASE_ERRORS + also
        try:
            yield
        except explained as error:
            raise _failure(self.name, error) from error

    def _migrate(self) -> None:
        with self.read() as connection:
            if not self.is_sqlite and connection.scalar(sa.text("SHOW server_encoding")) != "UTF8":
                raise StoreError(
                    f"The database {self.name} cannot hold every language. Create one with "
                    "ENCODING 'UTF8'."
                )
            present, found = set(sa.inspect(connection).get_table_names()), None
            if "alembic_version" in present:
                found = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
        if (found or present & tables.metadata.tables.keys()) and not present >= _ALWAYS_PRESENT:
            raise StoreError(
                f"The database {self.name} holds another application's tables. Give Memorist a "
                "database or schema of its own."
            )
        if found == tables.REVISION:
            return
        if found is not None and found > tables.REVISION:
            raise StoreError(
                f"The ledger {self.name} has format {found}, and this Memorist reads up to "
                f"{tables.REVISION}. Upgrade Memorist."
            )
        from alembic import command, config

        with _migrating, self.write() as connection:
            if not self.is_sqlite:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            alembic = config.Config(attributes={"connection": connection})
            folder = str(Path(__file__).parent.with_name("migrations")).replace("%", "%%")
            alembic.set_main_option("script_location", folder)
            command.upgrade(alembic, "head")


@contextmanager
def temporary_schema(url: sa.URL) -> Iterator[sa.URL]:
    """Make an empty schema in a PostgreSQL database, yield its URL, and drop it afterwards."""
    schema, engine = f"memorist_scratch_{secrets.token_hex(6)}", postgres.postgres_engine(url)

    def run(statement: sa.Executable) -> None:
        try:
            with engine.begin() as connection:
                connection.execute(statement)
        except sa.exc.DBAPIError as error:
            raise _failure(_name(url), error) from error
        finally:
            engine.dispose()

    run(sa.schema.CreateSchema(schema))
    try:
        options = " ".join([*url.normalized_query.get("options", ()), f"-csearch_path={schema}"])
        yield url.update_query_dict({"options": options})
    finally:
        run(sa.schema.DropSchema(schema, cascade=True))


def get_property(connection: sa.Connection, name: str) -> Any:
    body = connection.scalar(
        sa.select(tables.properties.c.body).where(tables.properties.c.name == name)
    )
    return None if body is None else json.loads(body)


def set_property(connection: sa.Connection, name: str, value: object) -> None:
    body = json.dumps(value)
    statement = insert(connection, tables.properties).values(name=name, body=body)
    connection.execute(
        statement.on_conflict_do_update(index_elements=["name"], set_={"body": body})
    )


def delete_property(connection: sa.Connection, name: str) -> None:
    connection.execute(sa.delete(tables.properties).where(tables.properties.c.name == name))


def settle_property(connection: sa.Connection, name: str, value: object) -> Any:
    """Set a property unless another process has, and return the value that stands."""
    statement = insert(connection, tables.properties).values(name=name, body=json.dumps(value))
    connection.execute(statement.on_conflict_do_nothing())
    return get_property(connection, name)


def insert(connection: sa.Connection, table: sa.Table) -> Any:
    """Build an INSERT that has the `on_conflict_*` methods, which both dialects spell alike."""
    if connection.dialect.name == "sqlite":
        from sqlalchemy.dialects import sqlite

        return sqlite.insert(table)
    from sqlalchemy.dialects import postgresql

    return postgresql.insert(table)


def batched(values: Sequence[T], size: int = 5_000) -> Iterator[Sequence[T]]:
    """Cut values into slices that stay under the databases' limits on bound parameters."""
    return (values[start : start + size] for start in range(0, len(values), size))


def _sqlite_engine(url: sa.URL) -> sa.Engine:
    # With isolation_level None the driver leaves BEGIN to `read` and `write`.
    engine = sa.create_engine(
        url,
        hide_parameters=True,
        max_overflow=-1,
        connect_args={"timeout": 60, "isolation_level": None, "check_same_thread": False},
    )

    @sa.event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _record: object) -> None:
        for pragma in _PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _name(url: sa.URL) -> str:
    if url.get_backend_name() == "sqlite":
        return str(url.database)
    # A password may also stand among the parameters.
    shown = url.difference_update_query(["password", "sslpassword"])
    return shown.render_as_string(hide_password=True)


def _failure(name: str, error: Exception) -> StoreError:
    cause = " ".join(str(getattr(error, "orig", error)).split())
    return StoreError(f"The ledger {name} failed: {cause}. {_remedy(cause)}")


def _remedy(cause: str) -> str:
    if "full" in cause or "disk I/O" in cause or "No space" in cause:
        return "Free some disk space and send the call again; earlier writes are intact."
    if re.search("[Rr]ead-?only|unable to open|Permission denied|No such file", cause):
        return "Make the folder and its files writable, or choose another path."
    if "not a database" in cause or "malformed" in cause:
        return "Restore the file from a backup, or choose another path."
    if "too many clients" in cause or "connection slots" in cause or "stayed busy" in cause:
        return "Raise PostgreSQL's max_connections, or spread the load, and send the call again."
    if "password" in cause or "does not exist" in cause or "permission denied" in cause:
        return "Check database_url: the database must exist, and its user may create tables there."
    return "Check that the database is running and reachable, then send the call again."
