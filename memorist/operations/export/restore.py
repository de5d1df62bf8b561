"""Restoring an export: check all of it, then write each namespace all or nothing."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from memorist.domain.checks import Owner
from memorist.domain.errors import InvalidInputError
from memorist.domain.messages import Incoming
from memorist.domain.notes import LinkName, LinkRecord, NoteRecord
from memorist.domain.results import ALREADY_STORED, Pending, Receipt, ReceiptEntry
from memorist.domain.sources import Source
from memorist.operations.export.format import store_name
from memorist.operations.export.read import Export, at_line, check_source, read_export
from memorist.operations.items import restore_items
from memorist.operations.read import pending
from memorist.retrieval.index import note_passages, source_passages
from memorist.runtime.flush import sum_receipts
from memorist.services import Services
from memorist.stores.indexes.passages import Passage, count_indexed
from memorist.stores.ledger import pins, tombstones, work
from memorist.stores.ledger.ledger import Ledger
from memorist.stores.ledger.notes import link_versions, note_versions
from memorist.writes.erasure.derived import Taint, Target, Versions, cited_by
from memorist.writes.erasure.links import find_chained, salvage_links
from memorist.writes.erasure.rebuild import Salvage
from memorist.writes.notes.queue import queue_distillation, queue_linking
from memorist.writes.sources.commit import apply_redact, fill_index
from memorist.writes.sources.duplicates import is_reworded
from memorist.writes.transaction import write_embedded

Cleaned = dict[int, Source | None]
_FORGOTTEN = "it was forgotten"
_TAINTED = "it was made from text that was forgotten or redacted"
_OUTRANKED = "it is, or was made from, a note on an item that the store has its own note on"
_FOREIGN = "a guard against resending forgotten text works only in the store that made it"


@dataclass
class Plan:
    """The rows to add to one namespace, and the work to queue for them."""

    sources: list[Source] = field(default_factory=list)
    notes: list[NoteRecord] = field(default_factory=list)
    links: list[LinkRecord] = field(default_factory=list)
    pending: list[Pending] = field(default_factory=list)
    pins: dict[str, bool] = field(default_factory=dict)
    tombstones: list[str] = field(default_factory=list)
    # New sources that lost notes on the way in, and new notes that lost links.
    distil: list[Source] = field(default_factory=list)
    relink: list[str] = field(default_factory=list)
    skipped: list[ReceiptEntry] = field(default_factory=list)

    @property
    def is_empty(self) -> bool:
        return not (self.sources or self.notes or self.links or self.pins or self.tombstones)


def restore(services: Services, file: object) -> Receipt:
    """Add an export's rows to the store.

    If a fault of the disk or the embedder stops it, running it again adds the rest.
    """
    export = read_export(file, services.settings)
    # A conflict in the last namespace must be found before the first is written.
    prepared = [_Restoration(services, export, owner) for owner in export.sections]
    unread = [
        ReceiptEntry(
            id=kind, reason=f"optional rows of a later release ({count:,}); upgrade to read them"
        )
        for kind, count in export.unread.items()
    ]
    stocked = restore_items(services, list(export.items.values()))
    return sum_receipts([Receipt(skipped=unread), stocked, *(part.commit() for part in prepared)])


class _Restoration:
    """One namespace's part of a restore."""

    def __init__(self, services: Services, export: Export, owner: Owner) -> None:
        self._services, self._export, self._owner = services, export, owner
        self._cleaned = _redact_sources(export, owner, services)
        with services.store.rows(owner) as ledger:
            self._planned, self._basis = self._plan(ledger), ledger.scope

    def commit(self) -> Receipt:
        services, owner = self._services, self._owner
        if self._planned.is_empty:
            return Receipt(skipped=self._planned.skipped)
        expected = _passages(self._planned, services)

        def write(ledger: Ledger) -> tuple[Receipt, list[Passage]]:
            scope, basis = ledger.scope, self._basis
            if basis.key in (0, scope.key) and scope.revision == basis.revision + 1:
                return _write(ledger, self._planned, services), expected
            plan = self._plan(ledger)
            return _write(ledger, plan, services), _passages(plan, services)

        receipt = write_embedded(services, owner, write, expected, create=True)
        return receipt + fill_index(services, owner, count_indexed(expected))

    def _plan(self, ledger: Ledger) -> Plan:
        languages = self._services.languages
        planner = Planner(self._export, self._owner, self._cleaned, ledger, languages)
        return planner.plan(self._services.store.secret)


def _redact_sources(export: Export, owner: Owner, services: Services) -> Cleaned:
    cleaned: Cleaned = {}
    for line, source in export.sections[owner].sources.items():
        with at_line(export.name, line):
            kept, _ = apply_redact([Incoming(source, timed=True)], services.redact)
            cleaned[line] = kept[0].source if kept else None
            if kept and kept[0].source != source:
                check_source(kept[0].source, services.settings)
    return cleaned


def _passages(plan: Plan, services: Services) -> list[Passage]:
    languages = services.languages
    return [
        *(p for source in plan.sources for p in source_passages(source, languages)),
        *(p for record in plan.notes for p in note_passages(record.note, languages)),
    ]


def _write(ledger: Ledger, plan: Plan, services: Services) -> Receipt:
    ledger.add_sources(plan.sources)
    ledger.add_notes(plan.notes)
    ledger.add_links(plan.links)
    pins.save(ledger, plan.pins)
    tombstones.add_digests(ledger, plan.tombstones)
    work.restore(ledger, plan.pending)
    queued = {item.id for item in plan.pending}
    queued.update(queue_distillation(ledger, plan.distil, services))
    queued.update(queue_linking(ledger, plan.relink, services))
    notes = dict.fromkeys(record.note.id for record in plan.notes)
    return Receipt(
        stored=[ReceiptEntry(id=source.id, reason="restored") for source in plan.sources],
        added=[ReceiptEntry(id=id, reason="restored") for id in notes],
        skipped=plan.skipped,
        pending=[ReceiptEntry(id=i.id, reason=i.reason) for i in pending(ledger) if i.id in queued],
    )


class Planner:
    """Decides which of one namespace's exported rows to add.

    `cleaned` is what `redact` made of the source on each line.
    """

    def __init__(
        self,
        export: Export,
        owner: Owner,
        cleaned: Cleaned,
        ledger: Ledger,
        languages: Sequence[str],
    ) -> None:
        self._name, self._section, self._owner = export.name, export.sections[owner], owner
        self._cleaned, self._ledger, self._languages = cleaned, ledger, languages
        self._plan = Plan()
        self._links: dict[LinkName, list[LinkRecord]] = {}
        for record in self._section.links.values():
            self._links.setdefault(_name(record), []).append(record)
        # Sources whose exported words do not come back, and what `redact` made of some of them.
        self._barred: dict[str, Source] = {}
        self._reworded: dict[str, Source] = {}
        self._staying = {source.id: source for source in self._section.sources.values()}
        self._rebuild: set[str] = set()
        self._unlinked: set[str] = set()

    def plan(self, secret: str) -> Plan:
        self._take_sources(secret)
        self._take_links(*self._take_notes(secret))
        self._take_work()
        self._take_pins()
        self._take_tombstones(secret)
        return self._plan

    def _take_sources(self, secret: str) -> None:
        given = self._section.sources
        both = [*given.values(), *filter(None, self._cleaned.values())]
        stored = self._ledger.sources({source.id for source in both})
        verdicts = tombstones.match_tombstones(self._ledger, secret, both)
        gone = {source.id for source, buried in zip(both, verdicts, strict=True) if buried}
        gone |= tombstones.find_id_tombstones(self._ledger, secret, {source.id for source in both})
        for line, source in given.items():
            clean = self._cleaned[line]
            if stored.get(source.id) == source:
                self._skip(source.id, ALREADY_STORED)
                continue
            if clean is None or source.id in gone or clean.id in gone:
                self._barred[source.id] = self._staying.pop(source.id, source)
                self._skip(source.id, _FORGOTTEN if clean else "dropped by redact")
                continue
            if is_reworded(source, clean):
                self._barred[source.id] = self._staying.pop(source.id, source)
                self._reworded[source.id] = clean
                self._rebuild.add(clean.id)
            if clean.id not in stored:
                self._plan.sources.append(stored.setdefault(clean.id, clean))
            elif stored[clean.id] == clean:
                self._skip(clean.id, ALREADY_STORED)
            else:
                self._refuse(line, f"source {clean.id!r}")

    def _take_notes(self, secret: str) -> tuple[Taint, Salvage]:
        versions = defaultdict(list)
        for record in self._section.notes.values():
            versions[record.note.id].append(record)
        stored = {
            (id, record.note.version): record
            for id, records in note_versions(self._ledger, versions).items()
            for record in records
        }
        absent = {
            id for id, (first, *_) in versions.items() if not _is_same(stored.get((id, 1)), first)
        }
        gone = tombstones.find_id_tombstones(self._ledger, secret, absent)
        forgotten = self._taint(versions, gone)
        # An item's note has the same id in every store, whichever interactions it was made from.
        twins = {id for id in absent if (id, 1) in stored and versions[id][0].note.kind == "item"}
        taint = self._taint(versions, {*gone, *twins}) if twins else forgotten
        if _corrections(taint) != _corrections(forgotten):
            taint = forgotten
        chained = find_chained(self._links)
        salvage = Salvage(taint, chained, self._read_sources, self._owner, self._languages)
        for line, record in self._section.notes.items():
            key = id, version = record.note.id, record.note.version
            if taint.goes(key):
                continue
            if key not in stored:
                self._plan.notes.append(salvage.kept[id][version - 1])
            # Forgetting rewrites the versions that saw its target, and the store's is the later.
            elif not _is_same(stored[key], record) and key not in taint.exposed:
                self._refuse(line, f"version {version} of {id}")
        self._take_replacements(salvage, {id for id, _ in stored})
        self._rebuild.update(salvage.find_lost_sources())
        self._rebuild.update(cited_by(r for id in twins & taint.first.keys() for r in versions[id]))
        added = {record.note.id for record in self._plan.notes}
        for id in versions:
            if id in forgotten.first:
                self._skip(id, _FORGOTTEN if id in gone else _TAINTED)
            elif id in taint.first:
                self._skip(id, _OUTRANKED)
            elif id not in added:
                self._skip(id, ALREADY_STORED)
        return taint, salvage

    def _taint(self, versions: Versions, note_ids: set[str]) -> Taint:
        target = Target(self._barred, self._reworded, note_ids=note_ids)
        return Taint(versions, target, self._read_sources, self._languages)

    def _read_sources(self, ids: Iterable[str]) -> dict[str, Source]:
        return {id: self._staying[id] for id in ids if id in self._staying}

    def _take_replacements(self, salvage: Salvage, known: set[str]) -> None:
        """Add quotations and corrections of new sources only: the store has settled its own."""
        new = {source.id for source in self._plan.sources}
        for id, made in salvage.made.items():
            if id not in known and cited_by(made) <= new:
                self._plan.notes += made
            else:
                made.clear()

    def _take_links(self, taint: Taint, salvage: Salvage) -> None:
        stored = link_versions(self._ledger, {name[0] for name in self._links})
        kept = salvage_links(self._links, taint, salvage, salvage.left())
        self._unlinked.update(id for name in self._links if name not in kept for id in name[::2])
        new = {record.note.id for record in self._plan.notes}
        # In the file's order, since a later row wins.
        waiting = {name: iter(records) for name, records in kept.items()}
        for line, given in self._section.links.items():
            name = _name(given)
            if not (record := next(waiting.get(name, iter(())), None)):
                continue
            if name not in stored:
                self._plan.links.append(record)
            # Forgetting rewrites the links that it touches, and the store's is the later one.
            elif (
                name[1] != "supersedes"
                and not taint.saw(given.trail)
                and all(given.link != held.link for held in stored[name].values())
            ):
                self._refuse(line, f"link from {name[0]} to {name[2]}")
        for name, records in kept.items():
            if name not in self._links and not new.isdisjoint(name[::2]):
                self._plan.links += records

    def _take_work(self) -> None:
        """Plan work for new rows only: that on what the store already had may be done by now."""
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

    def _take_pins(self) -> None:
        """The store's own choice stands, and a pin on what did not come back is left out."""
        given = {pin.id: pin.pinned for pin in self._section.pins.values()}
        present = {*self._ledger.sources(given), *note_versions(self._ledger, given)}
        present.update(source.id for source in self._plan.sources)
        present.update(record.note.id for record in self._plan.notes)
        present -= pins.load(self._ledger).keys()
        self._plan.pins = {id: pinned for id, pinned in given.items() if id in present}

    def _take_tombstones(self, secret: str) -> None:
        given, name = self._section.tombstones, store_name(secret)
        own = dict.fromkeys(stone.digest for stone in given.values() if stone.store == name)
        present = tombstones.stored_digests(self._ledger, own)
        self._plan.tombstones = [digest for digest in own if digest not in present]
        for line, stone in given.items():
            if stone.store != name:
                self._skip(f"line {line}", _FOREIGN)

    def _skip(self, id: str, reason: str) -> None:
        self._plan.skipped.append(ReceiptEntry(id=id, reason=reason))

    def _refuse(self, line: int, what: str) -> None:
        with at_line(self._name, line):
            raise InvalidInputError(
                f"The store holds a different {what}. Restore into an empty folder, or call "
                "forget_user first to replace this user's memory."
            )


def _corrections(taint: Taint) -> int:
    """How many of the versions that have to go hold the user's own words, which no model redoes."""
    return sum(record.note.corrected for id in taint.first for record in taint.tainted(id))


def _name(record: LinkRecord) -> LinkName:
    return record.link.from_id, record.link.relation, record.link.to_id


def _is_same(stored: NoteRecord | None, given: NoteRecord) -> bool:
    """Whether they differ at most in their references, which forgetting rewrites."""
    references = {"trail": given.trail, "uses": given.uses}
    return stored is not None and stored.model_copy(update=references) == given
