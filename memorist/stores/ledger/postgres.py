"""What a ledger on PostgreSQL needs, since other processes use it too."""

import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import sqlalchemy as sa

from memorist.domain.errors import MissingExtraError

# Threads of one process that may be in the ledger at once, and how long the next one waits.
MAX_THREADS, PATIENCE = 10, 60.0
_APPLICATION = "memorist-ledger"
# So that each side notices within a minute that the other's machine has gone.
_KEEPALIVES = {"keepalives_idle": 30, "keepalives_interval": 10, "keepalives_count": 3}
_OURS = f"datname = current_database() AND application_name LIKE '{_APPLICATION} %'"
_OTHER_USERS = sa.text(
    f"SELECT count(*) FROM pg_stat_activity WHERE {_OURS} "
    "AND application_name <> current_setting('application_name')"
)
_READS = sa.text(
    "SELECT virtualxid FROM pg_locks JOIN pg_stat_activity USING (pid) "
    f"WHERE {_OURS} AND pid <> pg_backend_pid() AND locktype = 'virtualxid' "
    "AND backend_xmin IS NOT NULL AND backend_xid IS NULL "
    "AND wait_event_type IS DISTINCT FROM 'Lock'"
)


def postgres_engine(url: sa.URL) -> sa.Engine:
    defaults = {"connect_timeout": 10, "tcp_user_timeout": 60_000, **_KEEPALIVES}
    arguments = {name: value for name, value in defaults.items() if name not in url.query}
    fixed = {
        "application_name": f"{_APPLICATION} {secrets.token_hex(4)}",
        "client_encoding": "utf8",
    }
    try:
        engine = sa.create_engine(
            url.set(drivername="postgresql+psycopg"),
            hide_parameters=True,
            # A write must see what the writer before it committed, whatever the server's default.
            isolation_level="READ COMMITTED",
            pool_pre_ping=True,
            pool_size=MAX_THREADS,
            # `Admission` is the bound.
            max_overflow=-1,
            connect_args=arguments | fixed,
        )
    except ImportError as error:
        raise MissingExtraError("A PostgreSQL ledger", "postgres") from error

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _record: object) -> None:
        connection.execute(";".join(f"SET tcp_{k} = {v}" for k, v in _KEEPALIVES.items()))
        connection.commit()

    return engine


class Admission:
    """Limits how many threads use the database at once.

    A pool only limits connections: threads that each hold one and need a second would wait on each
    other.
    """

    def __init__(self) -> None:
        self._places = threading.BoundedSemaphore(MAX_THREADS)
        self._inside: set[int] = set()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        thread = threading.get_ident()
        if thread in self._inside:
            yield
            return
        if not self._places.acquire(timeout=PATIENCE):
            raise sa.exc.TimeoutError(f"all {MAX_THREADS} connections stayed busy")
        try:
            self._inside.add(thread)
            yield
        finally:
            self._inside.discard(thread)
            self._places.release()


class AdvisoryLocks:
    """All of this process's locks, on one connection that is never in a transaction.

    They last as long as model calls, so a connection for each would use up the server's. The
    server frees them if the connection ends: they save work, and nothing may rely on them.
    """

    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine
        self._connection: sa.Connection | None = None
        self._lock = threading.Lock()

    @contextmanager
    def holding(self, key: int) -> Iterator[None]:
        _wait_until(lambda: self._take(key), float("inf"))
        try:
            yield
        finally:
            self._release(key)

    def held_elsewhere(self, key: int) -> bool:
        if taken := self._take(key):
            self._release(key)
        return not taken

    def close(self) -> None:
        with self._lock:
            self._disconnect()

    def _take(self, key: int) -> bool:
        statement = sa.select(sa.func.pg_try_advisory_lock(key))
        with self._lock:
            if self._connection is not None:
                # It may have been cut since its last use.
                with suppress(sa.exc.DBAPIError):
                    return self._ask(statement)
            self._connection = self._engine.connect()
            self._connection.execution_options(isolation_level="AUTOCOMMIT")
            return self._ask(statement)

    def _release(self, key: int) -> None:
        with self._lock, suppress(sa.exc.DBAPIError):
            if self._connection is not None:
                self._ask(sa.select(sa.func.pg_advisory_unlock(key)))

    def _ask(self, statement: sa.Select[Any]) -> bool:
        assert self._connection is not None
        try:
            return bool(self._connection.scalar(statement))
        except BaseException:
            self._disconnect()
            raise

    def _disconnect(self) -> None:
        """Close the connection for good: back in the pool, it would keep its locks."""
        connection, self._connection = self._connection, None
        if connection is not None:
            connection.invalidate()
            connection.close()


def outlast_reads(engine: sa.Engine) -> bool:
    """Wait for the reads that any process has under way. False if one goes on too long."""
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        older = set(connection.scalars(_READS))
        return _wait_until(lambda: older.isdisjoint(connection.scalars(_READS).all()), PATIENCE)


def has_other_users(engine: sa.Engine) -> bool:
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        # A connection is listed for a moment after it has been closed.
        return not _wait_until(lambda: not connection.scalar(_OTHER_USERS), 1)


def _wait_until(is_so: Callable[[], bool], seconds: float) -> bool:
    deadline, pause = time.monotonic() + seconds, 0.005
    while not is_so():
        if time.monotonic() > deadline:
            return False
        time.sleep(pause)
        pause = min(pause * 2, 0.2)
    return True
