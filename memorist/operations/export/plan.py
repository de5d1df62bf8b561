"""Deciding which of one namespace's exported rows to add. The store's own rows always stand."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from memorist.domain.checks import Owner
from memorist.domain.notes import LinkName, LinkRecord, NoteRecord
from memorist.domain.results import ALREADY_STORED, Pending, ReceiptEntry
from memorist.domain.sources import Source
from memorist.operations.export.format import store_name
from memorist.operations.export.learnt import KEPT, Learnt, Withheld, plan_learning
from memorist.operations.export.read import Section
from memorist.operations.export.spool import Spooled
from memorist.stores.ledger import pins, tombstones, usage
from memorist.stores.ledger.learning import Feedback
from memorist.stores.ledger.ledger import Ledger
from memorist.stores.ledger.notes import link_versions, note_ids, note_versions
from memorist.stores.ledger.sources import source_ids
from memorist.writes.erasure.derived import Taint, Target, Versions, cited_by
from memorist.writes.erasure.links import find_chained, salvage_links
from memorist.writes.erasure.rebuild import Salvage
from memorist.writes.sources.duplicates import is_reworded

_FORGOTTEN = "it was forgotten"
_TAINTED = "it was made from text that was forgotten or redacted"
_OUTDATED = "it was made from a source or note that the store holds in a different version"
_FOREIGN = "a guard against resending forgotten text works only in the store that made it"


@dataclass
class Redacted:
    """What `redact` made of a namespace's rows, by line."""

    given: Spooled[int, Source]
    changed: Spooled[int, Source | None]
    feedback: Spooled[int, Feedback]

    def source(self, line: int) -> Source | None:
        return self.changed[line] if line in self.changed else self.given[line]

    def batches(self, lines: Iterable[int]) -> Iterator[list[Source]]:
        for batch in self.given.batches(lines):
            yield list(filter(None, map(self.source, batch)))


@dataclass
class Plan:
    """The rows to add to one namespace, and the work to queue for them."""

    # The line of each source, by id.
    sources: dict[str, int] = field(default_factory=dict)
    notes: list[NoteRecord] = field(default_factory=list)
    links: list[LinkRecord] = field(default_factory=list)
    pending: list[Pending] = field(default_factory=list)
    pins: dict[str, bool] = field(default_factory=dict)
    tombstones: list[str] = field(default_factory=list)
    spendings: list[usage.Spending] = field(default_factory=list)
    learnt: Learnt = field(default_factory=Learnt)
    # The lines of new sources that lost notes on the way in, and new notes that lost links.
    distil: list[int] = field(default_factory=list)
    relink: list[str] = field(default_factory=list)
    skipped: list[ReceiptEntry] = field(default_factory=list)

    @property
    def is_empty(self) -> bool:
        rows = self.sources or self.notes or self.links or self.pins or self.tombstones
        return not (rows or self.spendings) and self.learnt.is_empty


class Planner:
    """Compares one namespace's exported rows with the store's."""

    def __init__(
        self,
        section: Section,
        owner: Owner,
        redacted: Redacted,
        ledger: Ledger,
        languages: Sequence[str],
    ) -> None:
        self._section, self._owner = section, owner
        self._redacted, self._ledger, self._languages = redacted, ledger, languages
        self._plan = Plan()
        self._links: dict[LinkName, list[LinkRecord]] = {}
        for record in self._section.links.values():
            self._links.setdefault(_name(record), []).append(record)
        # Sources whose exported words do not come back, and what stands in place of some of them.
        self._barred: dict[str, Source] = {}
        self._reworded: dict[str, Source] = {}
        # The line of each of the others.
        self._staying: dict[str, int] = {}
        # Sources that the store has in other words.
        self._edited: set[str] = set()
        # The store's versions of the notes that began as the export's did, and went another way.
        self._diverged: dict[str, list[NoteRecord]] = {}
        self._rebuild: set[str] = set()
        self._unlinked: set[str] = set()

    def plan(self, secret: str) -> Plan:
        for lines in self._section.sources.batches():
            self._take_sources(lines, secret)
        taint, salvage = self._take_notes(secret)
        self._take_links(taint, salvage)
        self._take_work()
        self._take_pins()
        self._take_usage()
        self._take_tombstones(secret)
        self._take_learning(taint)
        return self._plan

    def _take_sources(self, lines: list[int], secret: str) -> None:
        given = {line: self._section.sources[line] for line in lines}
        changed = self._redacted.changed
        cleaned = {line: changed[line] for line in lines if line in changed}
        both = [*given.values(), *filter(None, cleaned.values())]
        stored = self._ledger.sources({source.id for source in both})
        verdicts = tombstones.match_tombstones(self._ledger, secret, both)
        gone = {source.id for source, buried in zip(both, verdicts, strict=True) if buried}
        gone |= tombstones.find_id_tombstones(self._ledger, secret, {source.id for source in both})
        for line, source in given.items():
            clean = cleaned.get(line, source)
            if stored.get(source.id) == source:
                self._staying[source.id] = line
                self._skip(source.id, ALREADY_STORED)
                continue
            if clean is None or source.id in gone or clean.id in gone:
                self._barred[source.id] = source
                self._skip(source.id, _FORGOTTEN if clean else "dropped by redact")
                continue
            held = stored.get(clean.id)
            if clean.id in self._plan.sources:
                held = self._redacted.source(self._plan.sources[clean.id])
            if held is None:
                self._plan.sources[clean.id] = line
            else:
                self._skip(clean.id, ALREADY_STORED if held == clean else KEPT)
                if is_reworded(clean, held):
                    self._edited.add(source.id)
            if is_reworded(source, held or clean):
                self._barred[source.id], self._reworded[source.id] = source, held or clean
                self._rebuild.add(clean.id)
            else:
                self._staying[source.id] = line

    def _take_notes(self, secret: str) -> tuple[Taint, Salvage]:
        given = list(self._section.notes.values())
        versions = defaultdict(list)
        for record in given:
            versions[record.note.id].append(record)
        stored = note_versions(self._ledger, versions)
        absent = {
            id
            for id, (first, *_) in versions.items()
            if id not in stored or not _is_same(stored[id][0], first)
        }
        gone = tombstones.find_id_tombstones(self._ledger, secret, absent)
        barred = self._taint(versions, gone)
        differing = {id for id in stored if _differs(stored[id], barred)}
        self._diverged = {id: list(stored[id]) for id in differing - absent}
        taint = self._taint(versions, gone | differing) if differing else barred
        chained = find_chained(self._links)
        salvage = Salvage(taint, chained, self._read_sources, self._owner, self._languages)
        for record in given:
            id, version = record.note.id, record.note.version
            if not taint.goes((id, version)) and version > len(stored.get(id, ())):
                self._plan.notes.append(salvage.kept[id][version - 1])
        self._take_replacements(salvage, set(stored))
        self._rebuild.update(salvage.find_lost_sources())
        self._rebuild.update(cited_by(record for id in differing for record in versions[id]))
        added = {record.note.id for record in self._plan.notes}
        only_edits = not gone and self._barred.keys() == self._edited
        for id in versions:
            if id in gone or id in differing:
                self._skip(id, _FORGOTTEN if id in gone else KEPT)
            elif id in barred.first and not (only_edits or cited_by(versions[id]) & self._edited):
                self._skip(id, _TAINTED)
            elif id in taint.first:
                self._skip(id, _OUTDATED)
            elif id not in added:
                self._skip(id, ALREADY_STORED)
        return taint, salvage

    def _taint(self, versions: Versions, note_ids: set[str]) -> Taint:
        target = Target(self._barred, self._reworded, note_ids=note_ids)
        return Taint(versions, target, self._read_sources, self._languages)

    def _read_sources(self, ids: Iterable[str]) -> dict[str, Source]:
        return {id: self._section.sources[self._staying[id]] for id in ids if id in self._staying}

    def _take_replacements(self, salvage: Salvage, known: set[str]) -> None:
        """Add quotations and corrections of new sources only: the store has settled its own."""
        new = set(self._plan.sources)
        for id, made in salvage.made.items():
            if id not in known and cited_by(made) <= new:
                self._plan.notes += made
            else:
                made.clear()

    def _take_links(self, taint: Taint, salvage: Salvage) -> None:
        stored = link_versions(self._ledger, {name[0] for name in self._links})
        # A new value still replaces a note that the store has since changed.
        kept = salvage_links(self._links, taint, salvage, salvage.left() | self._diverged)
        self._unlinked.update(id for name in self._links if name not in kept for id in name[::2])
        new = {record.note.id for record in self._plan.notes}
        # In the file's order, since a later row wins.
        waiting = {name: iter(records) for name, records in kept.items()}
        differing: dict[LinkName, None] = {}
        for given in self._section.links.values():
            name = _name(given)
            if not (record := next(waiting.get(name, iter(())), None)):
                continue
            if name not in stored:
                if self._diverged.keys().isdisjoint(name[::2]) or not new.isdisjoint(name[::2]):
                    self._plan.links.append(record)
            # Forgetting rewrites the links that it touches, and the store's is the later one.
            elif (
                name[1] != "supersedes"
                and not taint.saw(given.trail)
                and all(given.link != held.link for held in stored[name].values())
            ):
                differing[name] = None
        for name in differing:
            self._skip(" ".join(name), KEPT)
        for name, records in kept.items():
            if name not in self._links and not new.isdisjoint(name[::2]):
                self._plan.links += records

    def _take_work(self) -> None:
        """Plan work for new rows only: that on what the store already had may be done by now."""
        plan = self._plan
        notes = [record.note.id for record in plan.notes if record.note.version == 1]
        plan.distil = [line for id, line in plan.sources.items() if id in self._rebuild]
        plan.relink = [id for id in notes if id in self._unlinked]
        new = {*notes, *plan.sources} - self._rebuild - self._unlinked
        items = {item.id: item for item in self._section.pending.values() if item.id in new}
        # A model's error may quote any message of the window that it failed on.
        vague = {"reason": "it failed before it was exported"}
        plan.pending = [
            item.model_copy(update=vague) if self._barred and item.attempts else item
            for item in items.values()
        ]

    def _take_usage(self) -> None:
        held = {(spent.at, spent.agent) for spent in usage.load(self._ledger)}
        given = self._section.usage.values()
        self._plan.spendings = [spent for spent in given if (spent.at, spent.agent) not in held]

    def _take_pins(self) -> None:
        """The store's own choice stands, and a pin on what did not come back is left out."""
        given = {pin.id: pin.pinned for pin in self._section.pins.values()}
        present = {*self._ledger.sources(given), *note_versions(self._ledger, given)}
        present.update(self._plan.sources)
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

    def _take_learning(self, taint: Taint) -> None:
        section, plan, ledger = self._section, self._plan, self._ledger
        if not (section.policy_versions or section.feedback or section.rerankers):
            return
        exported = {stone.digest for stone in section.tombstones.values()}
        has_forgotten = not exported.issuperset(tombstones.all_digests(ledger))
        new = {*plan.sources, *(record.note.id for record in plan.notes)}
        present = {*new, *source_ids(ledger), *note_ids(ledger)}
        barred = self._barred.keys() - self._edited
        missing = barred | taint.first.keys() - present

        def touches(entry: Feedback) -> bool:
            named = {*entry.useful, *entry.useless}
            # A forget may have taken it for the words of a source that the export lacks.
            was_purged = has_forgotten and named.isdisjoint(new)
            return was_purged or bool(named & missing) or taint.words.occur_in(entry.query)

        withheld = Withheld(has_forgotten or bool(barred), touches)
        plan.learnt = plan_learning(ledger, section, self._redacted.feedback.values(), withheld)
        plan.skipped += plan.learnt.skipped

    def _skip(self, id: str, reason: str) -> None:
        self._plan.skipped.append(ReceiptEntry(id=id, reason=reason))


def _differs(stored: Sequence[NoteRecord], taint: Taint) -> bool:
    """Whether the store's versions of a note differ from the export's that would come in."""
    id = stored[0].note.id
    given = taint.clean(id)
    # Forgetting rewrites the versions that saw its target, and the store's is the later.
    rewritten = taint.exposed if len(given) <= len(stored) else {}
    return any(
        not _is_same(held, record) and (id, record.note.version) not in rewritten
        for held, record in zip(stored, given, strict=False)
    )


def _name(record: LinkRecord) -> LinkName:
    return record.link.from_id, record.link.relation, record.link.to_id


def _is_same(stored: NoteRecord, given: NoteRecord) -> bool:
    """Whether they differ at most in their references, which forgetting rewrites."""
    references = {"trail": given.trail, "uses": given.uses}
    return stored.model_copy(update=references) == given
