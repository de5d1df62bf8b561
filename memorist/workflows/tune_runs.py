"""Keeping an unfinished run in the ledger. A global run's row holds no one's text."""

from typing import Any

import sqlalchemy as sa

from memorist.domain.checks import Owner
from memorist.domain.errors import StoreError
from memorist.stores import tables
from memorist.stores.ledger import find_scope, lock_scope
from memorist.workflows.services import Services
from memorist.workflows.tune_state import TuneState

RUN, WRITTEN_QUESTIONS = "run", "written questions"
_rows = tables.tuning_runs


def scopes_now(services: Services, owners: list[Owner]) -> list[list[Any]]:
    with services.store.database.read() as connection:
        return [_mark(connection, owner) for owner in owners]


def check_nothing_forgotten(state: TuneState, connection: sa.Connection) -> None:
    """What a run holds may stem from text that has since been forgotten, so it must not last."""
    if any(_mark(connection, Owner(*mark[:2])) != mark for mark in state["scopes"]):
        raise StoreError(
            "Memories were forgotten or rewritten during tuning, so nothing was promoted. "
            "Tune again."
        )


def load(state: TuneState, services: Services, owner: Owner | None, id: str) -> str | None:
    if state.get("dry_run"):
        return None
    with services.store.database.read() as connection:
        scope = None if owner is None else find_scope(connection, owner).key
        body: str | None = connection.scalar(sa.select(_rows.c.body).where(*_row(scope, id)))
    return body


def save(
    state: TuneState, services: Services, owner: Owner | None, id: str, body: str | None
) -> None:
    """With no body, the row goes."""
    if state.get("dry_run"):
        return
    with services.store.database.write() as connection:
        scope = None if owner is None else lock_scope(connection, owner, create=False).key
        check_nothing_forgotten(state, connection)
        connection.execute(sa.delete(_rows).where(*_row(scope, id)))
        if body is not None and scope != 0:
            connection.execute(sa.insert(_rows).values(scope=scope, id=id, body=body))


def _row(scope: int | None, id: str) -> tuple[Any, ...]:
    return _rows.c.scope == scope, _rows.c.id == id


def _mark(connection: sa.Connection, owner: Owner) -> list[Any]:
    scope = find_scope(connection, owner)
    return [*owner, scope.key, scope.epoch]
