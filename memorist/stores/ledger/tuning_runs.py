"""What tuning saves between runs, as text under a name. A scope key of None is the global one."""

from typing import Any

import sqlalchemy as sa

from memorist.stores.ledger import tables
from memorist.stores.ledger.ledger import Ledger

_rows = tables.tuning_runs


def load(connection: sa.Connection, scope_key: int | None, name: str) -> str | None:
    """Return the text saved under that name, or None."""
    body: str | None = connection.scalar(sa.select(_rows.c.body).where(*_named(scope_key, name)))
    return body


def save(connection: sa.Connection, scope_key: int | None, name: str, body: str | None) -> None:
    """Replace the text under that name, or delete it if `body` is None.

    Nothing is saved for key 0, which stands for a user with nothing stored.
    """
    connection.execute(sa.delete(_rows).where(*_named(scope_key, name)))
    if body is not None and scope_key != 0:
        connection.execute(sa.insert(_rows).values(scope=scope_key, id=name, body=body))


def purge(ledger: Ledger) -> None:
    """Delete all that tuning has saved for one user."""
    ledger.delete(_rows, "scope", [ledger.scope.key])


def _named(scope_key: int | None, name: str) -> tuple[Any, ...]:
    return _rows.c.scope == scope_key, _rows.c.id == name
