"""Queries on one user's sources. Reading by id and writing are methods of `Ledger`."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

import sqlalchemy as sa

from memorist.domain.sources import INTERACTION, MESSAGE, Source
from memorist.stores.ledger import tables
from memorist.stores.ledger.ledger import Ledger, in_scope

_sources = tables.sources.c


class SourcePlace(NamedTuple):
    """Where a source stands in the ledger, in its session and in time, without its text."""

    key: int
    id: str
    fingerprint: str
    session_id: str | None
    position: int | None
    time: int


def source_ids(ledger: Ledger) -> list[str]:
    """Return the id of every source, in the order they were stored."""
    return [row.id for row in ledger.rows(tables.sources, "id")]


def source_keys(ledger: Ledger, ids: Iterable[str] | None = None) -> dict[str, int]:
    """Return the key of each of those ids that is stored; with none, of every source in order."""
    if ids is None:
        return {row.id: row.key for row in ledger.rows(tables.sources, "id key")}
    return {row.id: row.key for row in ledger.rows_in(tables.sources, "id key", "id", ids)}


def sources_by_key(ledger: Ledger, keys: Iterable[int]) -> dict[int, Source]:
    """Return the sources with those keys, in no particular order."""
    rows = ledger.rows_in(tables.sources, "key body", "key", keys)
    return {row.key: Source.model_validate_json(row.body) for row in rows}


def session_sources(ledger: Ledger, session_id: str) -> list[Source]:
    """Return a session's sources through the session index, in no particular order."""
    rows = ledger.rows_in(tables.sources, "id", "session_id", [session_id])
    return list(ledger.sources(row.id for row in rows).values())


def sources_until(
    ledger: Ledger,
    latest: int,
    session_id: str | None = None,
    *,
    after_key: int | None = None,
    limit: int | None = None,
) -> Iterator[Source]:
    """Yield the sources dated up to `latest`, inclusive, in the order they were stored."""
    conditions = [_sources.time <= latest]
    if session_id is not None:
        conditions.append(_sources.session_id == session_id)
    if after_key is not None:
        conditions.append(_sources.key > after_key)
    query = ledger.select(tables.sources, "body", *conditions).limit(limit)
    return map(Source.model_validate_json, ledger.connection.scalars(query).all())


def metadata_after(ledger: Ledger, key: int) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield the id and metadata of each source that has any, and was stored after that key."""
    conditions = (_sources.key > key, _sources.body.contains('"metadata":'))
    for body in ledger.connection.scalars(ledger.select(tables.sources, "body", *conditions)):
        source = Source.model_validate_json(body)
        yield source.id, source.metadata


def turns_before(ledger: Ledger, session_id: str | None, position: int, count: int) -> list[Source]:
    """Return the `count` sources just before a position in a session, in the session's order."""
    before = (_sources.session_id == session_id, _sources.position < position)
    return _last(ledger, before, (_sources.position,), count)


def last_interactions(ledger: Ledger, count: int) -> list[Source]:
    """Return the `count` most recent interactions with items, oldest first."""
    return _last(ledger, (_sources.kind == INTERACTION,), (_sources.time, _sources.key), count)


def message_roles(ledger: Ledger) -> dict[str, str | None]:
    """Return the role of every chat message by its id, in the order they were stored."""
    rows = ledger.rows(tables.sources, "id role", _sources.kind == MESSAGE)
    return {row.id: row.role for row in rows}


def interacted_item_ids(ledger: Ledger) -> list[str]:
    """Return the item of each interaction, in the order they were stored."""
    rows = ledger.rows(tables.sources, "item_id", _sources.item_id.is_not(None))
    return [row.item_id for row in rows]


def find_fingerprints(ledger: Ledger, fingerprints: Iterable[str]) -> list[SourcePlace]:
    """Return the sources that have one of those fingerprints, in the order they were stored."""
    columns = " ".join(SourcePlace._fields)
    rows = ledger.rows_in(tables.sources, columns, "fingerprint", fingerprints)
    return list(map(SourcePlace._make, sorted(rows)))


def session_tail(ledger: Ledger, session_id: str | None, start: int) -> list[Source]:
    """Return a session's messages from position `start` on, in no particular order."""
    rows = ledger.run(_tail(session_id is not None), session=session_id, start=start)
    return [Source.model_validate_json(row.body) for row in rows]


def last_user_message(ledger: Ledger) -> Source | None:
    """Return the user's message that was stored last, in any session."""
    return next(iter(_last(ledger, (_sources.role == "user",), (_sources.key,), 1)), None)


def last_position(ledger: Ledger, session_id: str | None) -> int | None:
    """Return the highest position in a session, or None if it is empty."""
    return ledger.run(_last_position(session_id is not None), session=session_id).scalar()


def _last(
    ledger: Ledger, conditions: Iterable[Any], order: Iterable[Any], count: int
) -> list[Source]:
    query = ledger.select(tables.sources, "body", *conditions).order_by(None)
    bodies = ledger.connection.scalars(query.order_by(*map(sa.desc, order)).limit(count))
    return [Source.model_validate_json(body) for body in bodies][::-1]


@cache
def _last_position(named: bool) -> sa.Select[Any]:
    return sa.select(sa.func.max(_sources.position)).where(_in_session(named))


@cache
def _tail(named: bool) -> sa.Select[Any]:
    # Unsorted: to order by key, the database would walk all of the user's sources.
    return sa.select(_sources.body).where(
        _in_session(named),
        _sources.position >= sa.bindparam("start"),
        _sources.kind == MESSAGE,
    )


def _in_session(named: bool) -> sa.ColumnElement[bool]:
    session = sa.bindparam("session", type_=_sources.session_id.type) if named else None
    return in_scope(tables.sources) & (_sources.session_id == session)
