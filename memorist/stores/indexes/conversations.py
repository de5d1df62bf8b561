"""Filling a search cache's `conversation`, `previous` and `next` columns as sources arrive."""

from collections import defaultdict

import numpy as np

from memorist.domain.arrays import Ints
from memorist.domain.times import CONVERSATION_GAP, HOUR
from memorist.stores.indexes.columns import NONE, Columns

_RECORD_GAP = HOUR // 2


class Conversations:
    """Groups sources into conversations, each named by its first unit. A source never moves."""

    def __init__(self, units: Columns) -> None:
        self._units = units
        self._last_turn: dict[int, int] = {}
        self._records_by_day: dict[float, list[int]] = defaultdict(list)

    def chain(self, turns: list[int]) -> None:
        """Join each turn to the one before it."""
        time, session, conversation, previous, following = (
            self._units[name] for name in ("time", "session", "conversation", "previous", "next")
        )
        for unit in turns:
            last = self._last_turn.get(session[unit])
            self._last_turn[session[unit]] = unit
            if last is None or abs(time[unit] - time[last]) > CONVERSATION_GAP:
                conversation[unit] = unit
            else:
                conversation[unit], previous[unit], following[last] = conversation[last], last, unit

    def group_by_day(self, records: Ints, stated_fact: int) -> None:
        """A day's records stand for a conversation, in order of time.

        Those of the kind `stated_fact`, and those whose time is unknown, stand alone.
        """
        units = self._units
        alone = units["kind"][records] == stated_fact
        alone |= np.isnan(units["day"][records])
        units["conversation"][records[alone]] = records[alone]
        days = units["day"][records[~alone]].tolist()
        for unit, day in zip(records[~alone].tolist(), days, strict=True):
            self._records_by_day[day].append(unit)
        for day in set(days):
            members = np.array(self._records_by_day[day])
            units["conversation"][members] = members[0]
            ordered = members[np.argsort(units["time"][members], kind="stable")]
            close = np.diff(units["time"][ordered]) <= _RECORD_GAP
            units["previous"][ordered[1:]] = np.where(close, ordered[:-1], NONE)
            units["next"][ordered[:-1]] = np.where(close, ordered[1:], NONE)
