"""Queries across all users, for workers, health checks and progress bars."""

from collections.abc import Collection
from typing import NamedTuple

import sqlalchemy as sa

from memorist.domain.checks import Owner
from memorist.stores.ledger import tables, unembedded, work
from memorist.stores.ledger.notes import is_unlabelled

_scopes = tables.scopes.c


class ScopeRow(NamedTuple):
    """One user's namespace: its key in the ledger, and the revision that every write raises."""

    key: int
    revision: int
    owner: Owner


def scopes_with_queued_work(connection: sa.Connection, stages: Collection[str]) -> list[ScopeRow]:
    """Return the scopes that have work queued at one of those stages."""
    return _scopes_where(connection, _scopes.key.in_(work.queued_scopes(stages)))


def with_work(connection: sa.Connection, stages: Collection[str], basis: str | None) -> list[Owner]:
    """Return those who have work at one of the stages, parked work or unembedded passages.

    Given the hash of the app's labels, also those who have notes to label.
    """
    row = tables.work.c
    pending = sa.select(row.scope).where(row.stage.in_(stages) | (row.state == "parked"))
    keys = {*connection.scalars(pending.distinct())}
    keys.update(unembedded.marked_scopes(connection))
    if basis:
        unlabelled = sa.select(tables.notes.c.scope).where(*is_unlabelled(basis))
        keys.update(connection.scalars(unlabelled.distinct()))
    return [owner for key in keys if (owner := work.owner_of(connection, key))]


def with_more_passages(connection: sa.Connection, than: int) -> list[Owner]:
    """Return those with more than so many passages, sentences among them."""
    scope = tables.passages.c.scope
    enough = sa.select(scope).group_by(scope).having(sa.func.count() > than)
    return [row.owner for row in _scopes_where(connection, _scopes.key.in_(enough))]


def scopes_with_notes(connection: sa.Connection) -> list[ScopeRow]:
    """Return the scopes that have a note."""
    return _scopes_where(connection, sa.exists().where(tables.notes.c.scope == _scopes.key))


def scopes_with_feedback(connection: sa.Connection, least: int) -> list[ScopeRow]:
    """Return the scopes that have logged at least that much feedback."""
    scope = tables.feedback.c.scope
    enough = sa.select(scope).group_by(scope).having(sa.func.count() >= least)
    return _scopes_where(connection, _scopes.key.in_(enough))


def check_readable(connection: sa.Connection) -> None:
    """Read one row, so that a broken ledger raises."""
    connection.execute(sa.select(_scopes.key).limit(1)).all()


def count_work_by_state(connection: sa.Connection) -> dict[str, int]:
    """Count everyone's pending work in each state that has any."""
    state = tables.work.c.state
    rows = connection.execute(sa.select(state, sa.func.count()).group_by(state))
    return {row[0]: row[1] for row in rows}


def count_indexed_rows(connection: sa.Connection) -> int:
    """Count everyone's sources and note versions, and the catalogue's items."""
    return sum(
        connection.execute(sa.select(sa.func.count()).select_from(table)).scalar_one()
        for table in (tables.sources, tables.notes, tables.items)
    )


def _scopes_where(connection: sa.Connection, condition: sa.ColumnElement[bool]) -> list[ScopeRow]:
    query = sa.select(tables.scopes).where(condition).order_by(_scopes.key)
    return [
        ScopeRow(row.key, row.revision, Owner(row.user_id, row.namespace))
        for row in connection.execute(query)
    ]
