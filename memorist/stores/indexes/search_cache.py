"""What searches need of one scope, in memory. It follows the ledger and holds no source text."""

import json
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from datetime import datetime
from functools import partial
from math import isnan
from typing import Any, NamedTuple, TypeVar

import numpy as np

from memorist.domain.arrays import Ints, Mask
from memorist.domain.sources import MESSAGE, STATED_FACT
from memorist.domain.times import NEVER, micros
from memorist.stores.indexes.columns import NONE, Columns
from memorist.stores.indexes.conversations import Conversations
from memorist.stores.indexes.keywords import KeywordIndex
from memorist.stores.indexes.link_graph import SUPERSEDES, LinkGraph
from memorist.stores.indexes.passages import TERM, TRAIT, Traits
from memorist.stores.indexes.vector_cache import VectorCache
from memorist.stores.ledger.ledger import Ledger, UserRevision
from memorist.stores.ledger.unseen import Table, Unseen

__all__ = ["EXPIRES", "NONE", "SearchCache"]

EXPIRES = "expires:"
"""The facet of a source with an `expires_at`, so that only those are read for it."""

T = TypeVar("T")


class NoteOutline(NamedTuple):
    source_ids: list[str]
    replaced_sources: list[str]
    merged_into: str | None
    dropped: bool


class Codes(dict[Any, int]):
    """Small integers for repeated names."""

    def code(self, name: Hashable) -> int:
        return NONE if name is None else self.setdefault(name, len(self))


class SearchCache:
    """One scope's sources, notes and links, as arrays and indexes for searching.

    A *unit* is a source or one version of a note; each has one or more passages.
    """

    def __init__(self, scope: UserRevision) -> None:
        self.scope = scope._replace(revision=0)
        self.ids: list[str] = []
        self.source_unit: dict[str, int] = {}
        self.note_units: dict[str, list[int]] = defaultdict(list)
        self.outlines: dict[int, NoteOutline] = {}
        self.citing: dict[int, list[int]] = defaultdict(list)
        self.kinds, self.sessions, self.speakers, self.roles = Codes(), Codes(), Codes(), Codes()
        self.units = Columns(
            key=(np.int64, 0),
            is_note=(np.bool_, False),
            # When it was said; then the span in which this version is the one that reads see.
            time=(np.int64, 0),
            valid_from=(np.int64, 0),
            valid_until=(np.int64, NEVER),
            kind=(np.int32, NONE),
            session=(np.int32, NONE),
            speaker=(np.int32, NONE),
            role=(np.int32, NONE),
            conversation=(np.int64, NONE),
            previous=(np.int64, NONE),
            next=(np.int64, NONE),
            importance=(np.float64, 0.0),
            reinforcement=(np.float64, 0.0),
            first_passage=(np.int64, 0),
            passage_count=(np.int64, 0),
            length=(np.int64, 0),
            # The latest `time` up to this unit.
            time_so_far=(np.int64, 0),
            **dict.fromkeys(Traits._fields, (np.float64, np.nan)),
        )
        self.passages = Columns(key=(np.int64, 0), unit=(np.int64, 0), length=(np.int64, 0))
        # The passages that have a vector of their own, in the order that Chroma gets them.
        self.embedded = Columns(passage=(np.int64, 0))
        self.borrowing = Columns(passage=(np.int64, 0))
        self.citations = Columns(note=(np.int64, 0), source=(np.int64, 0))
        # A log of the note versions whose `valid_until` was set.
        self.closings = Columns(unit=(np.int64, 0))
        # The units that have an `expires_at`.
        self.expiries = Columns(unit=(np.int64, 0), at=(np.int64, 0))
        # From this time on, `as_of` hides nothing.
        self.last_change = -NEVER
        # The units that are superseded at some time, and a few more.
        self.disputed: set[int] = set()
        # For each source that a correction overruled, the note versions that say so.
        self.overruling: dict[int, list[int]] = defaultdict(list)
        # The note versions that the extractor marked for the profile.
        self.profile_notes: list[int] = []
        # For each source that it has judged for the profile, from when that holds.
        self.judged_since: dict[int, int] = {}
        self._absorbed: dict[str, list[str]] = defaultdict(list)
        self.keywords = KeywordIndex()
        self.facets = KeywordIndex()
        self.links = LinkGraph()
        self.vectors = VectorCache()
        # How many of `embedded` Chroma is known to hold.
        self.indexed = 0
        # What searches derive from it and bring up to date themselves. A write does not clear it.
        self.followers: dict[str, Any] = {}
        self._memo: dict[str, tuple[object, Any]] = {}
        self._unseen, self._conversations = Unseen(), Conversations(self.units)

    def follows(self, scope: UserRevision) -> bool:
        return (scope.key, scope.epoch) == (self.scope.key, self.scope.epoch)

    def catch_up(self, ledger: Ledger) -> None:
        if ledger.scope == self.scope:
            return
        self._memo.clear()
        self.vectors.drop_zeros(self.borrowing["passage"])
        first, unseen = self.units.size, partial(self._unseen.read, ledger)
        self._add_sources(unseen("sources", "id kind session_id role speaker time"))
        fresh_sources = np.arange(first, self.units.size)
        if ledger.scope.notes_revision != self.scope.notes_revision:
            self._add_notes(unseen("notes", "id body"))
            columns = "from_id to_id relation removed effective_at"
            self._add_links(unseen("links", columns))
        self._add_passages(unseen("passages", "id version traits terms facets"))
        if len(fresh_sources):
            self._add_expiries(ledger, first)
        if len(records := fresh_sources[self.units["conversation"][fresh_sources] == NONE]):
            self._conversations.group_by_day(records, self.kinds.get(STATED_FACT, NONE))
        if self.units.size > first:
            self._track_time(first)
        self.scope = ledger.scope

    def memoize(self, name: str, arguments: object, compute: Callable[[], T]) -> T:
        """The last result under `name`, if its arguments and the scope are unchanged."""
        if name not in self._memo or self._memo[name][0] != arguments:
            self._memo[name] = (arguments, compute())
        result: T = self._memo[name][1]
        return result

    def version_at(self, note_id: str, as_of: int) -> int | None:
        """The unit of the version in effect at that time."""
        units, starts = self.note_units.get(note_id, ()), self.units["valid_from"]
        if len(units) == 1 and as_of >= self.last_change:
            return units[0]
        begun = [unit for unit in units if starts[unit] <= as_of]
        return max(begun, key=lambda unit: (starts[unit], unit), default=None)

    def unit_at(self, id: str, as_of: int) -> int | None:
        unit = self.source_unit.get(id)
        return self.version_at(id, as_of) if unit is None else unit

    def resolve(self, note_id: str, as_of: int) -> int | None:
        """Like `version_at`, but follows merges, so that an id never stops resolving."""
        unit = self.version_at(note_id, as_of)
        while unit is not None and (target := self.outlines[unit].merged_into):
            unit = self.version_at(target, as_of)
        return unit

    def aliases(self, note_id: str, as_of: int) -> list[str]:
        """A note's id, and those of all that had been merged into it by then."""
        found = [note_id]
        for heir in found:
            for id in self._absorbed.get(heir, ()):
                unit = self.version_at(id, as_of)
                if unit is not None and self.outlines[unit].merged_into == heir and id not in found:
                    found.append(id)
        return found

    def cited(self, unit: int) -> list[int]:
        """The source units behind a note."""
        ids = self.outlines[unit].source_ids
        return [self.source_unit[id] for id in ids if id in self.source_unit]

    def having(self, facets: Iterable[str]) -> Mask:
        """Which units have any of those facets."""
        mask = np.zeros(self.units.size, np.bool_)
        mask[self.facets.any_of(facets)] = True
        return mask

    def passages_of(self, units: Ints) -> tuple[Ints, Ints]:
        """Return all the passages of those units, and where each unit's run starts among them."""
        return _runs(self.units["first_passage"][units], self.units["passage_count"][units])

    def citations_among(self, units: Ints) -> tuple[Ints, Ints]:
        """Each note and source of `units`, which ascend, such that the one cites the other."""
        citing, notes = self.citations["note"], units[self.units["is_note"][units]]
        if not len(notes):
            return notes, notes
        firsts = citing.searchsorted(notes)
        rows, _ = _runs(firsts, citing.searchsorted(notes, "right") - firsts)
        sources = self.citations["source"][rows]
        among = units.take(units.searchsorted(sources), mode="clip") == sources
        return citing[rows][among], sources[among]

    def _track_time(self, first: int) -> None:
        units, so_far = self.units, self.units["time_so_far"]
        so_far[first:] = units["time"][first:]
        tail = so_far[max(first - 1, 0) :]
        np.maximum.accumulate(tail, out=tail)
        begun = int(units["valid_from"][first:].max())
        self.last_change = max(self.last_change, int(so_far[-1]), begun)

    def _add_sources(self, table: Table) -> None:
        if not table:
            return
        first = self.units.size
        keys, ids, kinds, sessions, roles, speakers, times = table
        self.ids += ids
        self.source_unit.update(zip(ids, range(first, first + len(ids)), strict=True))
        self.units.extend(
            len(keys),
            key=keys,
            time=times,
            valid_from=times,
            kind=[self.kinds.code(kind) for kind in kinds],
            session=[self.sessions.code(session) for session in sessions],
            speaker=[self.speakers.code(speaker) for speaker in speakers],
            role=[self.roles.code(role) for role in roles],
        )
        turns = [
            first + offset
            for offset, (kind, session) in enumerate(zip(kinds, sessions, strict=True))
            if kind == MESSAGE or session is not None
        ]
        self._conversations.chain(turns)

    def _add_expiries(self, ledger: Ledger, first: int) -> None:
        marked = self.facets.any_of([EXPIRES])
        for id, source in ledger.sources(self.ids[u] for u in marked[marked >= first]).items():
            if source.expires_at:
                self.expiries.extend(1, unit=self.source_unit[id], at=micros(source.expires_at))

    def _add_notes(self, table: Table) -> None:
        if not table:
            return
        first, speaker = self.units.size, self.units["speaker"]
        fields, citations = [], []
        for unit, (key, id, body) in enumerate(zip(*table, strict=True), first):
            record = json.loads(body)
            note, cited = record["note"], self._outline(unit, id, record)
            citations += [(unit, source) for source in cited]
            speakers = {speaker[source] for source in cited}
            fields.append(
                (
                    key,
                    micros(datetime.fromisoformat(note["stated_at"])),
                    micros(datetime.fromisoformat(note["effective_at"])),
                    self.kinds.code(note["kind"]),
                    speakers.pop() if len(speakers) == 1 else NONE,
                    note["importance"],
                    note["reinforcement"],
                )
            )
        names = ("key", "time", "valid_from", "kind", "speaker", "importance", "reinforcement")
        columns = dict(zip(names, zip(*fields, strict=True), strict=True))
        self.units.extend(len(fields), is_note=True, **columns)
        notes, sources = np.array(citations, np.int64).reshape(-1, 2).T
        self.citations.extend(len(citations), note=notes, source=sources)
        for note_id in dict.fromkeys(self.ids[first:]):
            self._close_versions(self.note_units[note_id])

    def _outline(self, unit: int, id: str, record: dict[str, Any]) -> list[int]:
        """Enter a note version, and return the sources that it cites."""
        note, replaced = record["note"], record["replaced_sources"]
        self.ids.append(id)
        self.note_units[id].append(unit)
        self.outlines[unit] = NoteOutline(
            note["source_ids"], replaced, note["merged_into"], note.get("dropped", False)
        )
        if note["merged_into"]:
            self._absorbed[note["merged_into"]].append(id)
        cited = self.cited(unit)
        for source in cited:
            self.citing[source].append(unit)
        for source in {self.source_unit[id] for id in replaced if id in self.source_unit}:
            self.overruling[source].append(unit)
            self.disputed.add(source)
        if end := note.get("expires_at"):
            self.expiries.extend(1, unit=unit, at=micros(datetime.fromisoformat(end)))
        if mark := note.get("profile"):
            self.profile_notes += [] if mark == "none" else [unit]
            since = micros(datetime.fromisoformat(note["effective_at"]))
            # A correction keeps its note's mark, and no model has read it.
            for source_id in () if note["corrected"] else record["trail"]["sources"]:
                if (seen := self.source_unit.get(source_id)) is not None:
                    self.judged_since[seen] = min(since, self.judged_since.get(seen, since))
        if self.links.ever_superseded(id):
            self.disputed.update((unit, *cited))
        return cited

    def _close_versions(self, units: list[int]) -> None:
        if len(units) == 1 and not self.outlines[units[0]].merged_into:
            return
        starts, ends = self.units["valid_from"], self.units["valid_until"]
        in_effect_order = sorted(units, key=lambda unit: (starts[unit], unit))
        ends[in_effect_order] = [*starts[in_effect_order[1:]], NEVER]
        for unit in units:
            if self.outlines[unit].merged_into or self.outlines[unit].dropped:
                ends[unit] = starts[unit]
        self.closings.extend(len(units), unit=units)

    def _add_links(self, table: Table) -> None:
        for edge in self.links.add(zip(*table, strict=True)):
            if edge.relation == SUPERSEDES:
                for unit in self.note_units.get(edge.to_id, ()):
                    self.disputed.update((unit, *self.cited(unit)))

    def _add_passages(self, table: Table) -> None:
        if not table:
            return
        first = self.passages.size
        keys, ids, versions, traits, terms, facets, vector_sizes = table
        units = np.array(
            [
                self.note_units[id][version - 1] if version else self.source_unit[id]
                for id, version in zip(ids, versions, strict=True)
            ]
        )
        lengths = np.array([len(blob) // TERM.itemsize for blob in terms])
        self.passages.extend(len(keys), key=keys, unit=units, length=lengths)
        has_vector = np.array(vector_sizes, np.bool_)
        for listed, mask in ((self.embedded, has_vector), (self.borrowing, ~has_vector)):
            listed.extend(int(np.count_nonzero(mask)), passage=first + np.flatnonzero(mask))
        self.keywords.add(np.arange(first, first + len(keys)), terms)
        self.facets.add(units, facets)
        distinct, starts, counts = np.unique(units, return_index=True, return_counts=True)
        self.units["first_passage"][distinct] = first + starts
        self.units["passage_count"][distinct] = counts
        np.add.at(self.units["length"], units, lengths)
        values = np.frombuffer(b"".join(traits), TRAIT).reshape(len(keys), -1)[starts]
        for name, column in zip(Traits._fields, values.T, strict=True):
            self.units[name][distinct] = column
        day = self.units["day"]
        for note in distinct[self.units["is_note"][distinct]].tolist():
            # Its own time is then only when its sources were stored.
            if (cited := self.cited(note)) and all(isnan(day[source]) for source in cited):
                day[note] = np.nan


def _runs(firsts: Ints, counts: Ints) -> tuple[Ints, Ints]:
    """`counts` numbers in a row from each of `firsts`, and where each run starts among them."""
    starts = np.cumsum(counts) - counts
    offsets = np.repeat(firsts - starts, counts)
    return offsets + np.arange(len(offsets)), starts
