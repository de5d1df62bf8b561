"""Merge, decay and reinforce notes. Each step adds note versions to an uncommitted draft."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterator
from datetime import datetime
from heapq import merge

from memorist.domain.checks import digest
from memorist.domain.notes import NoteRecord, Provenance
from memorist.domain.results import ReceiptEntry
from memorist.domain.times import NEVER, now
from memorist.workflows.consolidate.rules import faded, merge_key, subjects_agree
from memorist.writes.notes.draft import Draft, DraftView, text_trail
from memorist.writes.notes.merge import MOST_REINFORCEMENT, REINFORCEMENT_STEP, absorb

DECAYED, REINFORCED, MERGED_AWAY = "decayed", "reinforced", "merged into another note"


class Consolidation:
    """Every version that it writes takes effect at `at`, and stems from nothing later."""

    def __init__(self, draft_view: DraftView, at: datetime) -> None:
        self._draft_view, self._at = draft_view, at
        view = draft_view.view
        stored = view.records(unit for units in view.cache.note_units.values() for unit in units)
        self._versions: dict[str, list[NoteRecord]] = defaultdict(list)
        for record in (*stored, *draft_view.draft.notes):
            self._versions[record.note.id].append(record)

    def merge(self) -> None:
        """Fold together the notes that have the same words."""
        alike: dict[Hashable, list[NoteRecord]] = defaultdict(list)
        for record in self._current():
            if record.note.kind != "item":
                alike[merge_key(record.note), frozenset(self._speakers(record))].append(record)
        for group in (part for same in alike.values() for part in self._by_metadata(same)):
            homes: list[NoteRecord] = []
            # The note with a chain of earlier values keeps its id; else the older does.
            for other in sorted(group, key=lambda record: not self._has_chain(record)):
                fits = (h for h in map(self._latest, homes) if subjects_agree(h.note, other.note))
                if (home := next(fits, None)) and not self._has_chain(other):
                    self._fold(home, other)
                else:
                    homes.append(other)

    def decay(self) -> None:
        for record in self._current():
            times = (r.note.effective_at for r in self._made_by(record, DECAYED))
            importance = faded(record.note, max(times, default=None), self._at)
            if importance != record.note.importance:
                self._revise(record, DECAYED, Provenance(), importance=importance)

    def reinforce(self) -> None:
        """Each later fact that names one of a note's entities counts once."""
        current = self._current()
        mentions: dict[str, list[NoteRecord]] = defaultdict(list)
        for record in sorted(current, key=_stated):
            for entity in self._entities(record) if record.note.kind == "fact" else ():
                mentions[entity].append(record)
        for record in current:
            level, met = record.note.reinforcement, []
            counted = {id for r in self._made_by(record, REINFORCED) for id in r.trail.sources}
            counted.update(record.note.source_ids)
            runs = [_after(mentions[entity], _stated(record)) for entity in self._entities(record)]
            for other in merge(*runs, key=_stated):
                if level >= MOST_REINFORCEMENT:
                    break
                if counted.isdisjoint(other.note.source_ids):
                    counted.update(other.note.source_ids)
                    level = round(min(MOST_REINFORCEMENT, level + REINFORCEMENT_STEP), 4)
                    met.append(other)
            if met:
                seen = Provenance(sources=[id for other in met for id in other.note.source_ids])
                self._revise(record, REINFORCED, seen + text_trail(met), reinforcement=level)

    def _by_metadata(self, group: list[NoteRecord]) -> list[list[NoteRecord]]:
        """Split alike notes, since the same words may be said of two projects."""
        parts: dict[str, list[NoteRecord]] = defaultdict(list)
        if len(group) > 1:
            for record, metadata in zip(group, self._draft_view.metadata(group), strict=True):
                parts[digest(metadata)].append(record)
        return list(parts.values())

    def _current(self) -> list[NoteRecord]:
        """Oldest first. Corrections stay as written, and so does what changed after `at`."""
        superseded = self._draft_view.view.successors(NEVER)
        return [
            versions[-1]
            for id, versions in self._versions.items()
            if id not in superseded
            and not (versions[-1].note.merged_into or versions[-1].note.corrected)
            and not versions[-1].note.dropped
            and all(record.note.effective_at <= self._at for record in versions)
        ]

    def _fold(self, home: NoteRecord, other: NoteRecord) -> None:
        kept = {
            "context": home.note.context or other.note.context,
            "reinforcement": max(home.note.reinforcement, other.note.reinforcement),
        }
        taker = home.model_copy(update={"note": home.note.model_copy(update=kept)})
        # Until `at` the other note stands under its own id, so nothing is dated back.
        timely = other.note.model_copy(update={"effective_at": self._at})
        given = other.model_copy(update={"note": timely, "trail": _whole(other)})
        # `absorb` reads through its view's draft, which here would grow with every merge.
        scratch = DraftView(self._draft_view.view, Draft(basis=self._draft_view.draft.basis))
        absorb(scratch, taker, given, home.note.text, Provenance(), self._at, {})
        for record in scratch.draft.notes:
            self._write(record)
        self._revise(other, MERGED_AWAY, _whole(self._latest(home)), merged_into=home.note.id)
        entry = ReceiptEntry(id=other.note.id, reason=f"merged into {home.note.id}")
        self._draft_view.draft.receipt.merged.append(entry)

    def _revise(self, record: NoteRecord, change: str, trail: Provenance, **fields: object) -> None:
        self._write(record.revised(change, self._at, now(), trail, **fields))

    def _write(self, record: NoteRecord) -> None:
        self._draft_view.write(record)
        self._versions[record.note.id].append(record)

    def _latest(self, record: NoteRecord) -> NoteRecord:
        return self._versions[record.note.id][-1]

    def _made_by(self, record: NoteRecord, change: str) -> list[NoteRecord]:
        return [r for r in self._versions[record.note.id] if r.note.change == change]

    def _has_chain(self, record: NoteRecord) -> bool:
        return bool(self._draft_view.edges(record.note.id, "supersedes"))

    def _speakers(self, record: NoteRecord) -> set[int]:
        cache = self._draft_view.view.cache
        units = (cache.source_unit.get(id) for id in record.note.source_ids)
        return {int(cache.units["speaker"][unit]) for unit in units if unit is not None}

    def _entities(self, record: NoteRecord) -> list[str]:
        """Speakers are named in most of what they say, which is no sign of interest."""
        codes, speakers = self._draft_view.view.cache.speakers, self._speakers(record)
        named = (name for name in record.note.entities if codes.get(name) not in speakers)
        return sorted({name.casefold() for name in named} - {"user", "the user"})


def _whole(record: NoteRecord) -> Provenance:
    return Provenance(notes=[(record.note.id, record.note.version)])


def _after(records: list[NoteRecord], moment: datetime) -> Iterator[NoteRecord]:
    start = bisect_right(records, moment, key=_stated)
    return (records[index] for index in range(start, len(records)))


def _stated(record: NoteRecord) -> datetime:
    return record.note.stated_at
