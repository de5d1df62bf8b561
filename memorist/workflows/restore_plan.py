"""Deciding which rows of an export a store should gain."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from memorist.domain.errors import InvalidInputError
from memorist.domain.notes import LinkRecord, NoteRecord, Trail
from memorist.domain.results import Entry, Pending
from memorist.domain.sources import Source
from memorist.stores import tables, tombstones
from memorist.stores.ledger import Ledger
from memorist.workflows.admission import ALREADY_STORED
from memorist.workflows.export_format import store_name
from memorist.workflows.export_reading import Section, at_line

_FORGOTTEN = "it was forgotten"
_TAINTED = "it was made from text that was forgotten or redacted"
_FOREIGN = "a guard against resending forgotten text works only in the store that made it"


@dataclass
class Plan:
    sources: list[Source] = field(default_factory=list)
    notes: list[NoteRecord] = field(default_factory=list)
    links: list[LinkRecord] = field(default_factory=list)
    pending: list[Pending] = field(default_factory=list)
    tombstones: list[str] = field(default_factory=list)
    # New sources that lost notes on the way in, and new notes that lost links.
    distil: list[Source] = field(default_factory=list)
    relink: list[str] = field(default_factory=list)
    skipped: list[Entry] = field(default_factory=list)

    @property
    def is_empty(self) -> bool:
        return not (self.sources or self.notes or self.links or self.tombstones)


class Planner:
    """`cleaned` is what `redact` made of the source on each line."""

    def __init__(
        self, name: str, section: Section, cleaned: Mapping[int, Source | None], ledger: Ledger
    ) -> None:
        self._name, self._section, self._cleaned, self._ledger = name, section, cleaned, ledger
        self._plan = Plan()
        # Sources whose exported words do not come back, and each note's first barred version.
        self._barred: set[str] = set()
        self._cut_from: dict[str, int] = {}
        self._rebuild: set[str] = set()
        self._unlinked: set[str] = set()

    def plan(self, secret: str) -> Plan:
        self._take_sources(secret)
        self._take_notes(secret)
        self._take_links()
        self._take_work()
        self._take_tombstones(secret)
        return self._plan

    def _take_sources(self, secret: str) -> None:
        given = self._section.sources
        both = [*given.values(), *filter(None, self._cleaned.values())]
        stored = self._ledger.sources({source.id for source in both})
        verdicts = tombstones.buried(self._ledger, secret, both)
        gone = {source.id for source, buried in zip(both, verdicts, strict=True) if buried}
        gone |= _buried_ids(self._ledger, secret, {source.id for source in both})
        for line, source in given.items():
            clean = self._cleaned[line]
            if stored.get(source.id) == source:
                self._skip(source.id, ALREADY_STORED)
                continue
            if clean is None or source.id in gone or clean.id in gone:
                self._barred.add(source.id)
                self._skip(source.id, _FORGOTTEN if clean else "dropped by redact")
                continue
            # No model is shown metadata, so a change there leaves the notes standing.
            if clean.model_copy(update={"metadata": source.metadata}) != source:
                self._barred.add(source.id)
                self._rebuild.add(clean.id)
            if clean.id not in stored:
                self._plan.sources.append(stored.setdefault(clean.id, clean))
            elif stored[clean.id] == clean:
                self._skip(clean.id, ALREADY_STORED)
            else:
                self._refuse(line, f"source {clean.id!r}")

    def _take_notes(self, secret: str) -> None:
        given = self._section.notes
        ids = {record.note.id for record in given.values()}
        stored = {
            (row.id, row.version): NoteRecord.model_validate_json(row.body)
            for row in self._ledger.rows_in(tables.notes, "id version body", "id", ids)
        }
        gone = _buried_ids(self._ledger, secret, ids)
        fresh = {
            line: record
            for line, record in given.items()
            if stored.get((record.note.id, record.note.version)) != record
        }
        # A merge may name a note that comes later, so one pass is not always enough.
        while barred := [r for r in fresh.values() if self._bars(r, r.note.id in gone)]:
            fresh = {line: r for line, r in fresh.items() if not self._is_cut(r)}
            self._rebuild.update(
                id for r in barred if r.note.id not in gone for id in r.note.source_ids
            )
        for line, record in fresh.items():
            if (record.note.id, record.note.version) in stored:
                self._refuse(line, f"version {record.note.version} of {record.note.id}")
        self._plan.notes = list(fresh.values())
        added = {record.note.id for record in fresh.values()}
        for id in dict.fromkeys(record.note.id for record in given.values()):
            if id in self._cut_from:
                self._skip(id, _FORGOTTEN if id in gone else _TAINTED)
            elif id not in added:
                self._skip(id, ALREADY_STORED)

    def _bars(self, record: NoteRecord, forgotten: bool) -> bool:
        note = record.note
        if (
            forgotten
            or self._is_cut(record)
            or self._saw_barred(record.trail)
            or not self._barred.isdisjoint(note.source_ids)
            or self._cut_from.get(note.merged_into or "") == 1
        ):
            self._cut_from[note.id] = min(note.version, self._cut_from.get(note.id, note.version))
        return self._is_cut(record)

    def _is_cut(self, record: NoteRecord) -> bool:
        return self._is_barred(record.note.id, record.note.version)

    def _is_barred(self, note_id: str, version: int) -> bool:
        return note_id in self._cut_from and version >= self._cut_from[note_id]

    def _saw_barred(self, trail: Trail) -> bool:
        return not self._barred.isdisjoint(trail.sources) or any(
            self._is_barred(*shown) for shown in trail.notes
        )

    def _take_links(self) -> None:
        given = self._section.links
        starts = {record.link.from_id for record in given.values()}
        stored: dict[object, list[LinkRecord]] = defaultdict(list)
        for row in self._ledger.rows_in(tables.links, "body", "from_id", starts):
            record = LinkRecord.model_validate_json(row.body)
            stored[_link_key(record)].append(record)
        fresh = {}
        for line, record in given.items():
            ends = (record.link.from_id, record.link.to_id)
            if record in stored[_link_key(record)]:
                stored[_link_key(record)].remove(record)
            elif self._saw_barred(record.trail) or any(self._is_barred(id, 1) for id in ends):
                self._unlinked.add(record.link.from_id)
            else:
                fresh[line] = record
        for line, record in fresh.items():
            if stored[_link_key(record)]:
                self._refuse(line, f"link from {record.link.from_id} to {record.link.to_id}")
        self._plan.links = list(fresh.values())

    def _take_work(self) -> None:
        """Work on what the store already had is its own affair, and may be done by now."""
        plan = self._plan
        notes = [record.note.id for record in plan.notes if record.note.version == 1]
        plan.distil = [source for source in plan.sources if source.id in self._rebuild]
        plan.relink = [id for id in notes if id in self._unlinked]
        new = {*notes, *(source.id for source in plan.sources)} - self._rebuild - self._unlinked
        items = {item.id: item for item in self._section.pendings.values() if item.id in new}
        # A model's error may quote any message of the window that it failed on.
        vague = {"reason": "it failed before it was exported"}
        plan.pending = [
            item.model_copy(update=vague) if self._barred and item.attempts else item
            for item in items.values()
        ]

    def _take_tombstones(self, secret: str) -> None:
        given, name = self._section.tombstones, store_name(secret)
        own = dict.fromkeys(stone.digest for stone in given.values() if stone.store == name)
        rows = self._ledger.rows_in(tables.tombstones, "digest", "digest", own)
        present = {row.digest for row in rows}
        self._plan.tombstones = [digest for digest in own if digest not in present]
        for line, stone in given.items():
            if stone.store != name:
                self._skip(f"line {line}", _FOREIGN)

    def _skip(self, id: str, reason: str) -> None:
        self._plan.skipped.append(Entry(id=id, reason=reason))

    def _refuse(self, line: int, what: str) -> None:
        with at_line(self._name, line):
            raise InvalidInputError(
                f"The store holds a different {what}. Restore into an empty folder, or call "
                "forget_user first to replace this user's memory."
            )


def _link_key(record: LinkRecord) -> object:
    link = record.link
    return link.from_id, link.to_id, link.relation, link.version


def _buried_ids(ledger: Ledger, secret: str, ids: set[str]) -> set[str]:
    return set()
