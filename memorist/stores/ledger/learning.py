"""A user's reranker and log of feedback, in the ledger."""

import json
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa
from pydantic import BaseModel

from memorist.domain.arrays import Vectors
from memorist.stores.ledger import tables
from memorist.stores.ledger.ledger import Ledger, in_scope

MOST_LOGGED = 2_000
# The body of a reranker's row from a forget until it has been learnt again.
_TO_REBUILD = {"rebuild": True}
_MARK = sa.select(
    sa.func.max(tables.feedback.c.key), sa.func.sum(sa.func.length(tables.feedback.c.body))
).where(in_scope(tables.feedback))


class Feedback(BaseModel):
    query: str
    useful: list[str]
    useless: list[str]
    undone: bool = False
    """Whether the reranker was reset after it."""
    by_search: bool = False
    """Whether it is what an answer cited after searching again, and no person's verdict."""


class Saved(NamedTuple):
    """A reranker as the ledger keeps it.

    `basis` names what the arrays were learnt on. `asked` are digests of recent queries.
    """

    basis: str
    updates: int
    checks: list[tuple[float, ...]]
    asked: list[str]
    arrays: list[Vectors]


def load(ledger: Ledger) -> Saved | None:
    for row in ledger.rows(tables.rerankers, "body weights"):
        body = json.loads(row.body)
        if body == _TO_REBUILD:
            break
        shapes = body.pop("shapes")
        ends = np.cumsum([np.prod(shape) for shape in shapes])
        flat = np.split(np.frombuffer(row.weights, "<f4"), ends[:-1])
        return Saved(**body, arrays=[a.reshape(s) for a, s in zip(flat, shapes, strict=True)])
    return None


def save(ledger: Ledger, saved: Saved) -> None:
    body = saved._asdict() | {"shapes": [array.shape for array in saved.arrays]}
    del body["arrays"]
    weights = b"".join(array.astype("<f4").tobytes() for array in saved.arrays)
    drop_reranker(ledger)
    ledger.add(tables.rerankers, [{"body": json.dumps(body), "weights": weights}])


def drop_reranker(ledger: Ledger) -> None:
    ledger.delete(tables.rerankers, "scope", [ledger.scope.key])


def log(ledger: Ledger, feedback: Feedback) -> None:
    """Add feedback to the user's log, and drop the oldest beyond its limit."""
    table = tables.feedback
    ledger.add(table, [{"body": feedback.model_dump_json()}])
    newest_first = ledger.select(table, "key").order_by(None).order_by(sa.desc(table.c.key))
    ledger.delete(table, "key", ledger.connection.scalars(newest_first.offset(MOST_LOGGED)))


def replace_log(ledger: Ledger, entries: list[Feedback]) -> None:
    """Make those entries the user's whole log."""
    ledger.delete(tables.feedback, "scope", [ledger.scope.key])
    ledger.add(tables.feedback, [{"body": entry.model_dump_json()} for entry in entries])


def read_log(ledger: Ledger) -> list[Feedback]:
    """Return the user's logged feedback, oldest first."""
    return list(_entries(ledger).values())


def log_mark(ledger: Ledger) -> tuple[int, int]:
    """Return what changes whenever the log does: its latest key, and its length."""
    key, length = (int(value or 0) for value in list(ledger.run(_MARK).one()))
    return key, length


def newest_feedback_key(ledger: Ledger) -> int:
    """Return the key of the latest feedback in the log, or 0 if it is empty."""
    return max((row.key for row in ledger.rows(tables.feedback, "key")), default=0)


def reset(ledger: Ledger) -> None:
    """Drop the reranker, and mark the logged feedback so that no rebuild learns it again."""
    drop_reranker(ledger)
    taught = {key: entry for key, entry in _entries(ledger).items() if not entry.undone}
    undone = {key: entry.model_copy(update={"undone": True}) for key, entry in taught.items()}
    ledger.rewrite(tables.feedback, {key: entry.model_dump_json() for key, entry in undone.items()})


def purge(ledger: Ledger, touches: Callable[[Feedback], bool]) -> None:
    """Delete the feedback that touches something forgotten, and leave the reranker to be rebuilt.

    Its weights go in any case, since they are sums over the vectors of every candidate.
    """
    entries = _entries(ledger)
    ledger.delete(tables.feedback, "key", [key for key in entries if touches(entries[key])])
    if load(ledger):
        mark_for_rebuild(ledger)


def mark_for_rebuild(ledger: Ledger) -> None:
    """Drop the reranker, and leave a mark that it is to be learnt again from the log."""
    drop_reranker(ledger)
    ledger.add(tables.rerankers, [{"body": json.dumps(_TO_REBUILD), "weights": b""}])


def needs_rebuild(ledger: Ledger) -> bool:
    """Return whether a forget took the reranker, and it has not been learnt again since."""
    return any(json.loads(row.body) == _TO_REBUILD for row in ledger.rows(tables.rerankers, "body"))


def _entries(ledger: Ledger) -> dict[int, Feedback]:
    rows = ledger.rows(tables.feedback, "key body")
    return {row.key: Feedback.model_validate_json(row.body) for row in rows}
