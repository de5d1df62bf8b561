"""Which notes and sources are out of date at a given time, and what took their place."""

from collections import defaultdict

from memorist.retrieval.filters import Reach
from memorist.stores.catalog import NONE


class Succession:
    def __init__(self, reach: Reach) -> None:
        self._reach, catalog, as_of = reach, reach.catalog, reach.filters.as_of
        self._next: dict[int, int] = {}
        for note_id, edge in catalog.links.successors(as_of).items():
            old, new = catalog.version_at(note_id, as_of), catalog.resolve(edge.from_id, as_of)
            if old is not None and reach.visible[old]:
                self._next[old] = new if new is not None and reach.visible[new] else NONE
        self.successors: dict[int, list[int]] = defaultdict(list)
        """For each superseded unit, the current notes that stand in its place."""
        for old in self._next:
            self._replace(old, old)
            for source in self._outdated_sources(old):
                self._replace(source, old)
        for source, versions in catalog.overruling.items():
            for note in versions:
                if reach.visible[note]:
                    self._replace(source, note)
        self.successors = dict(self.successors)

    @classmethod
    def of(cls, reach: Reach) -> "Succession":
        return reach.catalog.remembered("succession", reach.filters.as_of, lambda: cls(reach))

    def notes_citing(self, source: int) -> list[int]:
        citing = self._reach.catalog.citing.get(source, ())
        return [note for note in citing if self._reach.visible[note]]

    def _outdated_sources(self, note: int) -> set[int]:
        """A newer summary outdates no turn, and a message may state both old and new value."""
        catalog, current = self._reach.catalog, self._current(note)
        if catalog.units["kind"][note] == catalog.kinds.get("topic", NONE):
            return set()
        return set(catalog.cited(note)) - set(catalog.cited(current) if current != NONE else ())

    def _replace(self, unit: int, note: int) -> None:
        current = self._current(note)
        self.successors[unit] += [] if current == NONE else [current]

    def _current(self, note: int) -> int:
        for _ in range(len(self._next) + 1):
            if note not in self._next:
                return note
            note = self._next[note]
        return NONE
