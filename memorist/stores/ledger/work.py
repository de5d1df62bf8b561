"""Distillation that is still to do. A row lives until its notes are committed."""

from collections.abc import Callable, Collection, Iterable
from functools import cache
from typing import Any, NamedTuple

import sqlalchemy as sa

from memorist.domain.checks import Owner
from memorist.domain.results import Pending, Stage, WorkState
from memorist.domain.sources import INTERACTION
from memorist.domain.times import micros, now
from memorist.stores.ledger import tables
from memorist.stores.ledger.ledger import Ledger, in_scope

_REASONS = {"queued": "queued for distillation", "waiting": "stored with no model"}
_RESERVATION = 600_000_000
_FIRST_BACKOFF = 60_000_000
_TOUCHED = "memorist_queued_scopes"


class Queued(NamedTuple):
    """A row of queued work.

    `due_at` is when it arrived or, after a failure, when it may be tried again.
    """

    key: int
    id: str
    stage: Stage
    attempts: int
    due_at: int
    session_id: str | None


class InteractionWork(NamedTuple):
    """The pending work on one interaction with an item."""

    id: str
    state: WorkState
    attempts: int
    due_at: int


def enqueue(ledger: Ledger, ids: Iterable[str], stage: Stage, state: WorkState) -> None:
    """Add work for those ids, replacing any that they have."""
    ids = list(ids)
    finish(ledger, ids)
    row = {"stage": stage, "state": state, "attempts": 0, "reason": _REASONS[state]}
    due_at = micros(now())
    ledger.add(tables.work, ({**row, "id": id, "due_at": due_at} for id in ids))
    if ids and state == "queued":
        touch(ledger)


def restore(ledger: Ledger, items: Iterable[Pending]) -> None:
    """Add exported work with its state and attempts, due now."""
    due_at = micros(now())
    ledger.add(tables.work, (item.model_dump() | {"due_at": due_at} for item in items))


def set_reason(ledger: Ledger, ids: Iterable[str], reason: str) -> None:
    """Replace the reason that `pending` gives for that work."""
    ledger.update(tables.work, ids, reason=reason)


def reserve(ledger: Ledger, ids: Iterable[str]) -> None:
    """Keep background workers off that work for a while, since the caller is about to do it."""
    ledger.update(tables.work, ids, due_at=micros(now()) + _RESERVATION)


def finish(ledger: Ledger, ids: Iterable[str]) -> None:
    """Delete the work on those ids."""
    ledger.delete(tables.work, "id", ids)


def fail(ledger: Ledger, ids: Iterable[str], reason: str, max_attempts: int) -> list[Pending]:
    """Count a failed attempt: the work waits longer each time, and is parked in the end."""
    items = pending(ledger, ids)
    for item in items:
        due_at = micros(now()) + _FIRST_BACKOFF * 4 ** min(item.attempts, 5)
        item.attempts += 1
        item.reason, item.state = reason, "parked" if item.attempts >= max_attempts else "queued"
        changed = item.model_dump(include={"attempts", "reason", "state"})
        ledger.update(tables.work, [item.id], **changed, due_at=due_at)
        touch(ledger)
    return items


def pending(ledger: Ledger, ids: Iterable[str] | None = None) -> list[Pending]:
    """Return the unfinished work on those ids, or all of it, in the order that it arrived."""
    columns = "key id stage state attempts reason"
    if ids is None:
        rows = ledger.rows(tables.work, columns)
    else:
        rows = sorted(ledger.rows_in(tables.work, columns, "id", ids))
    return [Pending(**row._asdict()) for row in rows]


def failed_ids(ledger: Ledger) -> list[str]:
    """Return the ids whose work has failed at least once."""
    return [row.id for row in ledger.rows(tables.work, "id", tables.work.c.attempts > 0)]


def work_on_interactions(ledger: Ledger) -> list[InteractionWork]:
    """Return the pending work on interactions with items, in the order that it arrived."""
    row, source = tables.work.c, tables.sources.c
    columns = " ".join(InteractionWork._fields)
    query = ledger.select(tables.work, columns, source.kind == INTERACTION)
    query = query.join(tables.sources, (source.scope == row.scope) & (source.id == row.id))
    return list(map(InteractionWork._make, ledger.connection.execute(query)))


def unpark(ledger: Ledger, ids: Iterable[str]) -> None:
    """Queue parked work again.

    The attempts stand, so the work is tried in small windows and one more failure parks it.
    """
    ledger.update(tables.work, ids, state="queued", due_at=micros(now()))


def queued(ledger: Ledger, stages: Collection[str]) -> list[Queued]:
    """Return the work queued at those stages, in the order that it arrived."""
    return list(map(Queued._make, ledger.run(_queue(tuple(stages)))))


def has_queued(ledger: Ledger, stages: Collection[str]) -> bool:
    return ledger.run(_any_queued(tuple(stages))).first() is not None


def queued_scopes(stages: Collection[str]) -> sa.Select[Any]:
    """Build a query for the keys of the scopes that have work queued at those stages.

    It walks the index of queued rows, so users with nothing to do cost nothing.
    """
    return sa.select(tables.work.c.scope).where(*_is_queued(stages)).distinct()


def owner_of(connection: sa.Connection, scope_key: int) -> Owner | None:
    scope = tables.scopes.c
    query = sa.select(scope.user_id, scope.namespace).where(scope.key == scope_key)
    row = connection.execute(query).first()
    return Owner(*row) if row else None


def watch(engine: sa.Engine, tell: Callable[[set[int]], None]) -> None:
    """Call `tell` with the keys of its scopes after each transaction that queued work."""

    @sa.event.listens_for(engine, "checkin")
    def returned(_connection: object, record: Any) -> None:
        if keys := record.info.pop(_TOUCHED, None):
            tell(keys)


def touch(ledger: Ledger) -> None:
    """Have `watch` tell of this scope when the transaction ends."""
    ledger.connection.info.setdefault(_TOUCHED, set()).add(ledger.scope.key)


@cache
def _queue(stages: tuple[str, ...]) -> sa.Select[Any]:
    row, source = tables.work.c, tables.sources.c
    return (
        sa.select(row.key, row.id, row.stage, row.attempts, row.due_at, source.session_id)
        .outerjoin(tables.sources, (source.scope == row.scope) & (source.id == row.id))
        .where(in_scope(tables.work), *_is_queued(stages))
        .order_by(row.key)
    )


@cache
def _any_queued(stages: tuple[str, ...]) -> sa.Select[Any]:
    return sa.select(tables.work.c.key).where(in_scope(tables.work), *_is_queued(stages)).limit(1)


def _is_queued(stages: Collection[str]) -> tuple[Any, ...]:
    return tables.work.c.state == "queued", tables.work.c.stage.in_(stages)
