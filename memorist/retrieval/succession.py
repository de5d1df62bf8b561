"""Which notes and sources are out of date at a given time, and what took their place."""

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
        self.replaced: dict[int, list[tuple[int, int]]] = {}
        """For each superseded unit, pairs of outdated and current note. Either may be NONE."""
        for old in self._next:
            self._replace(old, old, old)
            for source in self._outdated_sources(old):
                self._replace(source, old, old)
        for source, versions in catalog.overruling.items():
            for note in versions:
                if reach.visible[note]:
                    self._replace(source, note, self._before_correction(note, source))
        self.successors = {
            unit: [new for _, new in pairs if new != NONE] for unit, pairs in self.replaced.items()
        }
        """For each superseded unit, the current notes that stand in its place."""

    @classmethod
    def of(cls, reach: Reach) -> "Succession":
        return reach.catalog.remembered("succession", reach.filters.as_of, lambda: cls(reach))

    def notes_citing(self, source: int) -> list[int]:
        citing = self._reach.catalog.citing.get(source, ())
        return [note for note in citing if self._reach.visible[note]]

    def _outdated_sources(self, note: int) -> set[int]:
        """A newer summary or taste outdates no source; a message may state old and new value."""
        catalog, current = self._reach.catalog, self._current(note)
        if catalog.units["kind"][note] in [catalog.kinds.get(k) for k in ("topic", "taste")]:
            return set()
        return set(catalog.cited(note)) - set(catalog.cited(current) if current != NONE else ())

    def _before_correction(self, note: int, source: int) -> int:
        """The last version that rested on the source, under this id or one merged into it."""
        catalog, as_of = self._reach.catalog, self._reach.filters.as_of
        ids = catalog.aliases(catalog.ids[note], as_of)
        versions = [
            version
            for version in catalog.citing.get(source, ())
            if catalog.ids[version] in ids
            and catalog.units["valid_from"][version] <= as_of
            and version not in catalog.overruling[source]
        ]
        return max(versions, default=NONE)

    def _replace(self, unit: int, note: int, outdated: int) -> None:
        self.replaced.setdefault(unit, []).append((outdated, self._current(note)))

    def _current(self, note: int) -> int:
        for _ in range(len(self._next) + 1):
            if note not in self._next:
                return note
            note = self._next[note]
        return NONE
