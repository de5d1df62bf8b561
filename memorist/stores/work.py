"""Distillation that is still to do. A row lives until its notes are committed."""

from collections.abc import Iterable

from memorist.domain.results import Pending, Stage, WorkState
from memorist.domain.times import micros, now
from memorist.stores import tables
from memorist.stores.ledger import Ledger

_REASONS = {"queued": "queued for distillation", "waiting": "stored with no model"}
_FIRST_BACKOFF = 60_000_000


def enqueue(ledger: Ledger, ids: Iterable[str], stage: Stage, state: WorkState) -> None:
    ids = list(ids)
    finish(ledger, ids)
    row = {"stage": stage, "state": state, "attempts": 0, "reason": _REASONS[state]}
    due_at = micros(now())
    ledger.add(tables.work, ({**row, "id": id, "due_at": due_at} for id in ids))


def finish(ledger: Ledger, ids: Iterable[str]) -> None:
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
    return items


def pending(ledger: Ledger, ids: Iterable[str] | None = None) -> list[Pending]:
    """In the order that it arrived."""
    columns = "key id stage state attempts reason"
    if ids is None:
        rows = ledger.rows(tables.work, columns)
    else:
        rows = sorted(ledger.rows_in(tables.work, columns, "id", ids))
    return [Pending(**row._asdict()) for row in rows]
