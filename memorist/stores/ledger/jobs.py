"""Procrastinate's queue, in a schema of its own beside the ledger. It holds no user's text."""

from typing import Any

import procrastinate
import psycopg
import sqlalchemy as sa
from procrastinate.schema import SchemaManager

from memorist.domain.checks import digest
from memorist.domain.errors import StoreError
from memorist.stores.store import Store

_SCHEMA_LOCK = 0x6A6F6273
_PATIENCE_SECONDS = 5


def schema_name(store: Store) -> str:
    """Name the queue's schema, after the ledger and the layout of Procrastinate's tables.

    Jobs can be made again from the ledger, so an upgrade starts a new queue and migrates nothing.
    """
    return f"memorist_jobs_{digest(store.secret, SchemaManager.get_schema(), size=6)}"


def prepare_queue(store: Store) -> None:
    """Make the queue's schema and its tables, unless they are there."""
    name = schema_name(store)
    with store.database.write() as connection:
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_SCHEMA_LOCK)))
        if connection.scalar(sa.select(sa.func.to_regnamespace(name))) is None:
            may_create = sa.func.has_database_privilege(sa.func.current_database(), "CREATE")
            if not connection.scalar(sa.select(may_create)):
                raise StoreError(
                    f"Workers keep their jobs in a schema, which this role may not create in "
                    f"{store.database.name}. Have the database's owner run: CREATE SCHEMA {name} "
                    f"AUTHORIZATION {connection.scalar(sa.text('SELECT quote_ident(user)'))}"
                )
            connection.execute(sa.schema.CreateSchema(name))
        if connection.scalar(sa.select(sa.func.to_regclass(f"{name}.procrastinate_jobs"))) is None:
            connection.exec_driver_sql(f"SET LOCAL search_path TO {name}")
            connection.exec_driver_sql(
                SchemaManager.get_schema(), execution_options={"no_parameters": True}
            )


def queue_connector(store: Store) -> procrastinate.PsycopgConnector:
    engine, name = store.database.engine, schema_name(store)

    async def configure(connection: psycopg.AsyncConnection[Any]) -> None:
        await connection.execute(f"SET search_path TO {name}")
        await connection.commit()

    _, address = engine.dialect.create_connect_args(engine.url)
    # The context holds SQLAlchemy's adapters, which would hand over JSON in another form.
    address = {key: value for key, value in address.items() if key != "context"}
    return procrastinate.PsycopgConnector(
        kwargs={"connect_timeout": _PATIENCE_SECONDS, **address},
        configure=configure,
        min_size=1,
        max_size=3,
        timeout=_PATIENCE_SECONDS,
    )
