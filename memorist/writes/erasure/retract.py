"""Taking a target out of the ledger's notes and links, and queueing what should come back."""

from dataclasses import dataclass, field
from datetime import datetime

from memorist.domain.checks import Owner
from memorist.domain.erasure import Erasure
from memorist.domain.notes import LinkName, LinkRecord, NoteRecord
from memorist.domain.sources import STATED_FACT, Source
from memorist.retrieval.index import note_passages
from memorist.services import Services
from memorist.stores.indexes.passages import Passage
from memorist.stores.ledger import notes as stored
from memorist.stores.ledger import pins, work
from memorist.stores.ledger.ledger import Ledger
from memorist.stores.store import mark_rewritten
from memorist.text.distinctive import DistinctiveWords
from memorist.writes.erasure.derived import Taint, Target, Versions, cited_by
from memorist.writes.erasure.links import Links, find_chained, link_restated, salvage_links
from memorist.writes.erasure.rebuild import Salvage
from memorist.writes.notes.candidates import make_verbatim_note
from memorist.writes.notes.queue import interaction_ids, queue_distillation, queue_linking


@dataclass
class Retraction:
    """What erasing removed, and what is left for the caller to do."""

    erasure: Erasure = field(default_factory=Erasure)
    """The notes and links that went, and the work that was queued."""
    passages_to_index: list[Passage] = field(default_factory=list)
    """Those of the versions that were written. The caller must store these."""
    words: DistinctiveWords = field(default_factory=lambda: DistinctiveWords(()))
    """The target's, to look for in whatever else is kept."""


def retract(ledger: Ledger, services: Services, owner: Owner, target: Target) -> Retraction:
    """Take the target out of all notes and links. The caller has already changed its sources."""
    languages = services.languages
    versions, rows = stored.note_versions(ledger), stored.link_versions(ledger)
    links = {name: list(records.values()) for name, records in rows.items()}
    taint = Taint(versions, target, ledger.sources, languages)
    held = find_chained(links) | pins.load(ledger).keys()
    held |= {id for id in taint.first if versions[id][-1].note.profile not in (None, "none")}
    salvage = Salvage(taint, held, ledger.sources, owner, languages)
    left = salvage.left()
    kept_links = salvage_links(links, taint, salvage, left)
    written = _write_notes(ledger, taint, salvage)
    erasure = Erasure(
        notes=[id for id in versions if id not in left],
        reverted_notes=[id for id in left if id in salvage.changed],
        links=_write_links(ledger, rows, kept_links),
    )
    work.finish(ledger, erasure.notes)
    _clear_reasons(ledger)

    homes, edited = salvage.find_lost_sources(), target.rests.keys() - target.cuts.keys()
    lost = sorted(ledger.sources({*homes, *edited}).values(), key=_when_said)
    facts = [source for source in lost if source.kind == STATED_FACT and source.id not in edited]
    restated, outdating = _restate(facts, homes, left, kept_links, owner, services)
    ledger.add_notes(restated)
    ledger.add_links(outdating)
    redone = [source for source in lost if source.kind != STATED_FACT or source.id in edited]
    erasure.pending = queue_distillation(ledger, redone, services)
    waiting = work.pending(ledger, interaction_ids(redone) - edited)
    erasure.pending += [item.id for item in waiting]

    unlinked = (id for name in links.keys() - kept_links.keys() for id in (name[0], name[2]))
    relink = {*salvage.changed, *unlinked}
    unmerged = [id for id in left if id in relink and not left[id][-1].note.merged_into]
    erasure.pending += queue_linking(ledger, unmerged + [r.note.id for r in restated], services)
    mark_rewritten(ledger)
    passages = [p for record in written + restated for p in note_passages(record.note, languages)]
    return Retraction(erasure, passages, taint.words)


def _write_notes(ledger: Ledger, taint: Taint, salvage: Salvage) -> list[NoteRecord]:
    """Store what is left of the notes, and return the versions that need passages."""
    kept = {key: salvage.kept[key[0]][key[1] - 1] for key in taint.exposed}
    made = [record for records in salvage.made.values() for record in records]
    stored.delete_note_versions(ledger, taint.first)
    stored.rewrite_note_versions(ledger, (r for key, r in kept.items() if r != taint.record(key)))
    stored.delete_note_passages(ledger, taint.echoes)
    ledger.add_notes(made)
    return [kept[key] for key in taint.echoes] + made


def _write_links(ledger: Ledger, rows: stored.LinkVersions, kept: Links) -> list[LinkName]:
    """Store what is left of the links, and return those that went or lost their reason."""
    names, deleted, rewritten = [], list[int](), dict[int, LinkRecord]()
    added = [record for name in kept if name not in rows for record in kept[name]]
    for name, before in rows.items():
        after = kept.get(name, [])
        if list(map(_span, after)) != list(map(_span, before.values())):
            deleted += before
            added += after
            names += [] if after else [name]
            continue
        changes = {key: new for key, new in zip(before, after, strict=True) if new != before[key]}
        rewritten |= changes
        reworded = any(new.link.reason != before[key].link.reason for key, new in changes.items())
        names += [name] if reworded and name[1] != "supersedes" else []
    stored.delete_links(ledger, deleted)
    stored.rewrite_links(ledger, rewritten)
    ledger.add_links(added)
    return names


def _restate(
    facts: list[Source],
    homes: dict[str, str],
    left: Versions,
    links: Links,
    owner: Owner,
    services: Services,
) -> tuple[list[NoteRecord], list[LinkRecord]]:
    """Make a note of each stated fact that has none left, as outdated as the one that held it."""
    current = [records[-1] for records in left.values() if not records[-1].note.merged_into]
    noted = cited_by(current)
    successors = {
        old: (new, records[-1].link.effective_at)
        for (new, relation, old), records in links.items()
        if relation == "supersedes" and not records[-1].link.removed
    }
    notes, outdating = [], []
    for source in facts:
        record, home = make_verbatim_note(source, owner, services.languages), homes[source.id]
        if (
            source.id in noted
            or record.note.id in left
            or source.id in cited_by(left.get(home, ()))
        ):
            continue
        notes.append(record)
        overruling = [r for r in left.get(home, ()) if source.id in r.replaced_sources]
        if overruling:
            outdating.append(link_restated(record, left[home], overruling[0].note.effective_at))
        elif home in successors:
            new, since = successors[home]
            outdating.append(link_restated(record, left[new], since))
    return notes, outdating


def _span(record: LinkRecord) -> tuple[datetime, bool]:
    return record.link.effective_at, record.link.removed


def _when_said(source: Source) -> tuple[datetime, int, str]:
    return source.time, source.position or 0, source.id


def _clear_reasons(ledger: Ledger) -> None:
    """Blank the reasons of failed work, which may quote a model's reply and have no trail."""
    work.set_reason(ledger, work.failed_ids(ledger), "it failed before; the details were erased")
