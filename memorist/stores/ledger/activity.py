"""Who had which item when, over all users: numbers alone, kept in step with the ledger."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np
import sqlalchemy as sa

from memorist.domain.arrays import Floats, Ints, Mask
from memorist.domain.items import is_verdict, liking
from memorist.stores.ledger import tables
from memorist.stores.ledger.database import Database, batched
from memorist.stores.ledger.items import CATALOGUE_MARK, Catalogue
from memorist.stores.ledger.ledger import ACTIVITY_MARK, REWRITE_MARK

_ARRAYS = ("time", "person", "item", "liking", "key", "is_verdict")
_sources, _properties = tables.sources.c, tables.properties.c
_MARKS = sa.select(_properties.name, _properties.body).where(
    _properties.name.in_([CATALOGUE_MARK, ACTIVITY_MARK, REWRITE_MARK])
)
_INTERACTIONS = sa.select(
    _sources.time, _sources.scope, _sources.item_id, _sources.action, _sources.rating, _sources.key
).where(_sources.item_id.is_not(None))


def _no_ints() -> Ints:
    return np.empty(0, np.int64)


@dataclass(frozen=True, eq=False)
class Activity:
    """An immutable snapshot of all users' interactions, in order of time and then of arrival.

    Within one `epoch`, later snapshots only gain rows, though at any place in the order, and a
    verdict among those changes the `liking` of the rows that it stands over.
    """

    # In microseconds.
    time: Ints = field(default_factory=_no_ints)
    # The key of the user's scope.
    person: Ints = field(default_factory=_no_ints)
    # The row in `catalogue`.
    item: Ints = field(default_factory=_no_ints)
    # That of the person's latest verdict on the item up to this row, or else the row's own.
    liking: Floats = field(default_factory=lambda: np.empty(0))
    # The source's key in the ledger, which grows in order of arrival.
    key: Ints = field(default_factory=_no_ints)
    catalogue: Catalogue = field(default_factory=Catalogue)
    epoch: int = 0
    # Whether the row is itself a rating, a like or a dislike.
    is_verdict: Mask = field(default_factory=lambda: np.empty(0, np.bool_))

    def __len__(self) -> int:
        return len(self.time)

    def until(self, as_of: int) -> int:
        """How many rows there are up to that moment, inclusive."""
        return int(self.time.searchsorted(as_of, "right"))


@dataclass(frozen=True)
class _Progress:
    """How far the ledger has been read."""

    activity: Activity = field(default_factory=Activity)
    marks: dict[str, str] = field(default_factory=dict)
    last_key: int = 0
    # Of the scopes that have ever been rewritten.
    epochs: dict[int, int] = field(default_factory=dict)
    # Items that interactions name and the catalogue lacks.
    unknown: frozenset[str] = frozenset()


class ActivityFollower:
    """Keeps an `Activity` in step with the ledger.

    It reads only what is new, and the rows of users who have forgotten or edited something.
    """

    def __init__(self, database: Database, top_rating: float) -> None:
        self._database = database
        self._liking = cache(lambda action, rating: liking(action, rating, top_rating))
        self._is_verdict = cache(is_verdict)
        self._progress = _Progress()
        self._lock = threading.Lock()

    def current(self) -> Activity:
        with self._lock, self._database.read() as connection:
            marks = {row.name: row.body for row in connection.execute(_MARKS)}
            if marks != self._progress.marks:
                self._progress = self._read_changes(connection, self._progress, marks)
            return self._progress.activity

    def _read_changes(
        self, connection: sa.Connection, old: _Progress, marks: dict[str, str]
    ) -> _Progress:
        catalogue = old.activity.catalogue.read_changes(connection)
        if any(id in catalogue.rows for id in old.unknown):
            old = _Progress(Activity(epoch=old.activity.epoch + 1))
        activity, epochs = replace(old.activity, catalogue=catalogue), old.epochs
        unknown = set(old.unknown)
        if marks.get(REWRITE_MARK) != old.marks.get(REWRITE_MARK):
            scopes = sa.select(tables.scopes.c.key, tables.scopes.c.epoch)
            now = {key: epoch for key, epoch in connection.execute(scopes)}  # noqa: C416
            people = {*np.unique(activity.person).tolist(), *now} if old.last_key else ()
            stale = [person for person in people if now.get(person) != epochs.get(person, 0)]
            seen = _INTERACTIONS.where(_sources.key <= old.last_key)
            rows = [
                row
                for batch in batched(stale)
                for row in connection.execute(seen.where(_sources.scope.in_(batch)))
            ]
            activity = _replace_people(activity, stale, self._arrays(rows, catalogue, unknown))
            epochs = {key: epoch for key, epoch in now.items() if epoch}
        last_key, parts = old.last_key, []
        unseen = _INTERACTIONS.where(_sources.key > last_key).order_by(_sources.key)
        for part in connection.execute(unseen).partitions(10_000):
            last_key = part[-1].key
            parts.append(self._arrays(part, catalogue, unknown))
        if parts:
            activity = _insert_arrivals(activity, _join_parts(parts))
        return _Progress(activity, marks, last_key, epochs, frozenset(unknown))

    def _arrays(self, rows: Sequence[Any], catalogue: Catalogue, unknown: set[str]) -> Activity:
        """Turn rows into an `Activity`, adding items that the catalogue lacks to `unknown`."""
        if not rows:
            return Activity()
        times, people, ids, actions, ratings, keys = zip(*rows, strict=True)
        unknown.update(id for id in ids if id not in catalogue.rows)
        items = np.array([catalogue.rows.get(id, -1) for id in ids], np.int64)
        likings = np.array(list(map(self._liking, actions, ratings)), np.float64)
        time, person, key = (np.array(column, np.int64) for column in (times, people, keys))
        verdicts = np.array(list(map(self._is_verdict, actions, ratings)), np.bool_)
        return _take_rows(
            Activity(time, person, items, likings, key, is_verdict=verdicts), items >= 0
        )


def _replace_people(activity: Activity, people: list[int], rows: Activity) -> Activity:
    """Replace all the rows of those people with `rows`."""
    theirs = np.isin(activity.person, people)
    before, after = _take_rows(activity, theirs), _carry_verdicts(_join_parts([rows]), rows.person)
    if all(np.array_equal(getattr(before, name), getattr(after, name)) for name in _ARRAYS):
        return activity
    return replace(_join_parts([_take_rows(activity, ~theirs), after]), epoch=activity.epoch + 1)


def _insert_arrivals(activity: Activity, arrivals: Activity) -> Activity:
    """Insert new rows. Their keys are the highest, so each goes after all rows of its time."""
    places = activity.time.searchsorted(arrivals.time, "right")
    arrays = (np.insert(getattr(activity, n), places, getattr(arrivals, n)) for n in _ARRAYS)
    return _carry_verdicts(_replace_arrays(activity, *arrays), arrivals.person)


def _carry_verdicts(activity: Activity, people: Ints) -> Activity:
    """Carry each verdict of those people over their later, weaker rows on its item."""
    rows = np.flatnonzero(np.isin(activity.person, people))
    pairs = activity.person[rows] * (activity.item[rows].max(initial=0) + 1) + activity.item[rows]
    order = np.argsort(pairs, kind="stable")
    rows, pairs = rows[order], pairs[order]
    latest = np.maximum.accumulate(np.where(activity.is_verdict[rows], np.arange(len(rows)), -1))
    overruled = (latest >= 0) & (pairs[latest] == pairs) & ~activity.is_verdict[rows]
    if not overruled.any():
        return activity
    settled = activity.liking.copy()
    settled[rows[overruled]] = settled[rows[latest[overruled]]]
    settled.flags.writeable = False
    return replace(activity, liking=settled)


def _join_parts(parts: Sequence[Activity]) -> Activity:
    """Join the parts' rows in order, with the catalogue and epoch of the first."""
    arrays = (np.concatenate([getattr(part, name) for part in parts]) for name in _ARRAYS)
    whole = _replace_arrays(parts[0], *arrays)
    return _take_rows(whole, np.lexsort((whole.key, whole.time)))


def _take_rows(activity: Activity, rows: Any) -> Activity:
    return _replace_arrays(activity, *(getattr(activity, name)[rows] for name in _ARRAYS))


def _replace_arrays(activity: Activity, *arrays: Any) -> Activity:
    for array in arrays:
        array.flags.writeable = False
    return replace(activity, **dict(zip(_ARRAYS, arrays, strict=True)))
