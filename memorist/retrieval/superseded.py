"""Which notes and sources are out of date at a given time, and what took their place."""

from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

import numpy as np

from memorist.domain.arrays import Ints, Mask
from memorist.retrieval.filters import SearchScope
from memorist.stores.indexes.search_cache import NONE

T = TypeVar("T")


class _OnDemand(Mapping[int, list[T]]):
    """Those of the `possible` units for which `find` has something. Each is worked out once."""

    def __init__(self, possible: set[int], find: Callable[[int], list[T] | None]) -> None:
        self._possible, self._find = possible, find
        self._found: dict[int, list[T] | None] = {}

    def __contains__(self, unit: object) -> bool:
        return unit in self._possible and self._entry(unit) is not None

    def __getitem__(self, unit: int) -> list[T]:
        if unit not in self._possible or (entry := self._entry(unit)) is None:
            raise KeyError(unit)
        return entry

    def __iter__(self) -> Iterator[int]:
        return (unit for unit in sorted(self._possible) if unit in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def _entry(self, unit: int) -> list[T] | None:
        if unit not in self._found:
            self._found[unit] = self._find(unit)
        return self._found[unit]


class Succession:
    """Ask its mappings about single units: listing them walks every change ever made."""

    def __init__(self, reach: SearchScope) -> None:
        self._reach, disputed = reach, reach.cache.disputed
        self._following: dict[int, int | None] = {}
        self.replaced: Mapping[int, list[tuple[int, int]]] = {}
        """For each superseded unit, pairs of outdated and current note. Either may be NONE."""
        self.successors: Mapping[int, list[int]] = {}
        """For each superseded unit, the current notes that stand in its place."""
        if disputed:
            self.replaced = _OnDemand(disputed, self._pairs)
            self.successors = _OnDemand(disputed, self._standing_in)

    @classmethod
    def of(cls, reach: SearchScope) -> "Succession":
        return reach.cache.memoize("succession", reach.filters.as_of, lambda: cls(reach))

    def outdated(self, units: Ints) -> Mask:
        """Which of those units are superseded."""
        listed = units.tolist()
        found = {u for u in self._reach.cache.disputed.intersection(listed) if u in self.replaced}
        return np.isin(units, list(found)) if found else np.zeros(len(units), np.bool_)

    def notes_citing(self, source: int) -> list[int]:
        citing = self._reach.cache.citing.get(source, ())
        return [note for note in citing if self._reach.visible[note]]

    def _standing_in(self, unit: int) -> list[int] | None:
        pairs = self.replaced.get(unit)
        return None if pairs is None else [new for _, new in pairs if new != NONE]

    def _pairs(self, unit: int) -> list[tuple[int, int]] | None:
        """A source's latest change comes first, and its corrections last."""
        cache, as_of = self._reach.cache, self._reach.filters.as_of
        if unit in cache.outlines:
            return None if self._next(unit) is None else [(unit, self._current(unit))]
        changes = {
            (-edge.effective_at, edge.key, old)
            for old in self.notes_citing(unit)
            if (edge := cache.links.successor(cache.ids[old], as_of))
            and unit in self._outdated_sources(old)
        }
        pairs = [(old, self._current(old)) for _, _, old in sorted(changes)]
        for note in cache.overruling.get(unit, ()):
            if self._reach.visible[note]:
                pairs.append((self._before_correction(note, unit), self._current(note)))
        return pairs or None

    def _outdated_sources(self, note: int) -> set[int]:
        """A newer summary or taste outdates no source; a message may state old and new value."""
        cache, current = self._reach.cache, self._current(note)
        if cache.units["kind"][note] in [cache.kinds.get(k) for k in ("topic", "taste")]:
            return set()
        return set(cache.cited(note)) - set(cache.cited(current) if current != NONE else ())

    def _before_correction(self, note: int, source: int) -> int:
        """The last version that rested on the source, under this id or one merged into it."""
        cache, as_of = self._reach.cache, self._reach.filters.as_of
        ids = cache.aliases(cache.ids[note], as_of)
        versions = [
            version
            for version in cache.citing.get(source, ())
            if cache.ids[version] in ids
            and cache.units["valid_from"][version] <= as_of
            and version not in cache.overruling[source]
        ]
        return max(versions, default=NONE)

    def _next(self, note: int) -> int | None:
        """The note that replaced it, NONE if that is not visible, and None if none did."""
        if note not in self._following:
            cache, visible = self._reach.cache, self._reach.visible
            as_of, new = self._reach.filters.as_of, None
            if visible[note] and (edge := cache.links.successor(cache.ids[note], as_of)):
                new = cache.resolve(edge.from_id, as_of)
                new = new if new is not None and visible[new] else NONE
            self._following[note] = new
        return self._following[note]

    def _current(self, note: int) -> int:
        passed = set()
        while note != NONE and note not in passed:
            passed.add(note)
            if (later := self._next(note)) is None:
                return note
            note = later
        return NONE
