"""Which note versions stem from given sources or notes."""

from collections.abc import Collection, Mapping, Sequence

from memorist.domain.notes import NoteRecord, Provenance

Versions = Mapping[str, Sequence[NoteRecord]]


class Taint:
    """Finds the note versions that stem from given sources or notes, however indirectly.

    `first` holds each note's first version that has to go; later ones were made from it.
    """

    def __init__(
        self, versions: Versions, source_ids: Collection[str], note_ids: Collection[str]
    ) -> None:
        self._versions, self._sources = versions, set(source_ids)
        self.first = {id: 1 for id in note_ids if id in versions}
        spreading = True
        while spreading:
            spreading = False
            for id in versions:
                if record := next(filter(self._stems, self.clean(id)), None):
                    self.first[id], spreading = record.note.version, True

    def saw(self, trail: Provenance) -> bool:
        """Return whether a version's author was shown anything that has to go."""
        return not self._sources.isdisjoint(trail.sources) or any(
            version >= self.first[id] for id, version in trail.notes if id in self.first
        )

    def clean(self, note_id: str) -> Sequence[NoteRecord]:
        """Return a note's versions that stay."""
        versions = self._versions.get(note_id, ())
        return versions[: self.first[note_id] - 1] if note_id in self.first else versions

    def tainted(self, note_id: str) -> Sequence[NoteRecord]:
        """Return a note's versions that have to go."""
        return self._versions[note_id][self.first[note_id] - 1 :]

    def _stems(self, record: NoteRecord) -> bool:
        note = record.note
        if self.saw(record.trail) or not self._sources.isdisjoint(note.source_ids):
            return True
        if note.merged_into not in self.first:
            return False
        # A merge is undone when the note that took this one in no longer holds it.
        held = {id for home in self.clean(note.merged_into)[-1:] for id in home.note.source_ids}
        return not held >= set(note.source_ids)
