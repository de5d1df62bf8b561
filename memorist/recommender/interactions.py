"""Everyone's interactions, indexed so that any moment of the past is as cheap to read as today."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from memorist.domain.arrays import Floats, Ints, Mask
from memorist.stores.ledger.activity import Activity

# An item's latest people stand for all of them, which bounds the work for a best-seller.
_SAMPLED_PEOPLE = 400


class Grouped:
    """Rows in order of (group, row), where a bisection finds a group's rows before any other."""

    def __init__(self, groups: Ints, rows: Ints, size: int) -> None:
        self._size = size + 1
        self._keys = np.sort(groups * self._size + rows)
        self.rows: Ints = self._keys % self._size

    def find(self, groups: Ints, row: int | Ints) -> Ints:
        """The place in `rows` just after each group's rows that come before `row`."""
        return np.searchsorted(self._keys, groups * self._size + row)


class Timeline:
    """The index. A row is an interaction's place in time; people are numbered as they appear."""

    def __init__(self, keys: Ints, item: Ints, liking: Floats) -> None:
        size = len(item)
        rows = np.arange(size)
        self.keys, self.item, self.liking = keys, item, liking
        self._by_key = Grouped(keys, rows, size)
        self.person, self.arrivals = _number_people(keys, self._by_key.rows)
        by_item = Grouped(item, rows, size)

        # One person is one vote, however often they come back, and their latest verdict stands.
        paired = by_item.rows[Grouped(self.person[by_item.rows], rows, size).rows]
        opens = _changes(self.person[paired]) | _changes(item[paired])
        first_row = np.empty(size, np.int64)
        first_row[paired] = paired[opens][np.cumsum(opens) - 1]
        self.firsts: Ints = np.flatnonzero(first_row == rows)
        self.is_repeated = np.bincount(first_row, minlength=size) > 1
        repeats = np.flatnonzero(self.is_repeated[first_row])
        self.repeats = Grouped(first_row[repeats], repeats, size)

        self.met = Grouped(item[self.firsts], self.firsts, size)
        self.paths = Grouped(self.person[self.firsts], self.firsts, size)
        self.place_in_paths = np.zeros(size, np.int64)
        self.place_in_paths[self.paths.rows] = np.arange(len(self.firsts))

    def begins_as(self, activity: Activity, end: int) -> bool:
        """Whether the first `end` rows of both are the same."""
        pairs = (
            (self.keys, activity.person),
            (self.item, activity.item),
            (self.liking, activity.liking),
        )
        return all(np.array_equal(mine[:end], theirs[:end]) for mine, theirs in pairs)

    def earlier_rows(self, row: int) -> Ints:
        """Those of the same person."""
        start, stop = self._by_key.find(self.keys[[row, row]], np.array([0, row]))
        return self._by_key.rows[start:stop]


@dataclass(frozen=True)
class History:
    """One person's distinct items, latest first, each with their latest verdict."""

    key: int | None
    items: Ints
    liking: Floats

    @classmethod
    def of(cls, key: int | None, items: Ints, liking: Floats) -> "History":
        """From that person's interactions in order of time."""
        latest = len(items) - 1 - np.sort(np.unique(items[::-1], return_index=True)[1])
        return cls(key, items[latest], liking[latest])


class Meetings(NamedTuple):
    """Other people's first interactions with some items."""

    # An index into those items.
    which: Ints
    rows: Ints
    verdicts: Floats
    # 1 unless the person came to dislike the item, falling to 0 for the worst verdict.
    backing: Floats


@dataclass(frozen=True)
class Past:
    """The timeline's rows before `end`. Signals read through this, so they see nothing later."""

    timeline: Timeline
    end: int

    @cached_property
    def population(self) -> int:
        return int(self.timeline.arrivals.searchsorted(self.end))

    @cached_property
    def votes(self) -> int:
        """How many distinct pairs of a person and an item there are."""
        return int(self.timeline.firsts.searchsorted(self.end))

    def people(self, items: Ints, since: int = 0) -> Ints:
        """How many people first had each item at row `since` or later."""
        return self.timeline.met.find(items, self.end) - self.timeline.met.find(items, since)

    def verdicts(self, first_rows: Ints) -> Floats:
        """What the people of those rows last made of their items."""
        line, latest = self.timeline, first_rows.copy()
        again = line.is_repeated[first_rows]
        latest[again] = line.repeats.rows[line.repeats.find(first_rows[again], self.end) - 1]
        return line.liking[latest]

    def first_rows(self, items: Ints) -> Ints:
        """When each item was first had; `end` if never."""
        met, known = self.timeline.met, self.people(items) > 0
        rows = np.full(len(items), self.end)
        rows[known] = met.rows[met.find(items[known], 0)]
        return rows

    def meetings(self, items: Ints, besides: int | None) -> Meetings:
        met = self.timeline.met
        stop = met.find(items, self.end)
        sizes = np.minimum(stop - met.find(items, 0), _SAMPLED_PEOPLE)
        which = np.repeat(np.arange(len(items)), sizes)
        rows = met.rows[np.arange(len(which)) + (stop - np.cumsum(sizes))[which]]
        others = self.timeline.keys[rows] != besides
        which, rows = which[others], rows[others]
        verdicts = self.verdicts(rows)
        return Meetings(which, rows, verdicts, 1 + np.minimum(verdicts, 0))

    def breadth(self, people: Ints) -> Ints:
        """How many distinct items each person has had."""
        return self.timeline.paths.find(people, self.end) - self.timeline.paths.find(people, 0)

    def around(self, rows: Ints, steps: Ints) -> tuple[Ints, Floats]:
        """What each row's person had so many steps later (-1 if nothing), and their verdict."""
        line = self.timeline
        places = line.place_in_paths[rows][:, None] + steps
        inside = (places >= 0) & (places < len(line.paths.rows))
        found = line.paths.rows[places * inside]
        real = inside & (found < self.end) & (line.person[found] == line.person[rows][:, None])
        verdicts = np.zeros(real.shape)
        verdicts[real] = self.verdicts(found[real])
        return np.where(real, line.item[found], -1), verdicts


def _number_people(keys: Ints, by_person: Ints) -> tuple[Ints, Ints]:
    """Each row's person, numbered in order of appearance, and each person's first row."""
    starts = _changes(keys[by_person])
    first_rows = by_person[starts]
    arrivals = np.sort(first_rows)
    person = np.empty(len(keys), np.int64)
    person[by_person] = arrivals.searchsorted(first_rows)[np.cumsum(starts) - 1]
    return person, arrivals


def _changes(values: Ints) -> Mask:
    changed: Mask = np.diff(values, prepend=-1) != 0
    return changed
