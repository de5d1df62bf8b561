"""Restoring an export: check all of it, then write each namespace all or nothing."""

from memorist.domain.checks import Owner
from memorist.domain.messages import Incoming
from memorist.domain.results import Entry, Receipt
from memorist.domain.sources import Source
from memorist.domain.times import micros, now
from memorist.retrieval.indexing import note_passages, source_passages
from memorist.stores import tables
from memorist.stores.ledger import Ledger
from memorist.stores.passages import Passage, embedded_texts
from memorist.workflows.export_reading import Export, at_line, check_source, read_export
from memorist.workflows.flushing import total
from memorist.workflows.intake import fill_index, redacted
from memorist.workflows.reading import pending
from memorist.workflows.restore_plan import Plan, Planner
from memorist.workflows.retraction import queue_distillation, queue_linking
from memorist.workflows.rewriting import write_embedded
from memorist.workflows.services import Services
from memorist.workflows.stocking import restore_items

Cleaned = dict[int, Source | None]


def restore(services: Services, file: object) -> Receipt:
    """If a fault of the disk or the embedder stops it, running it again adds the rest."""
    export = read_export(file, services.settings)
    # A conflict in the last namespace must be found before the first is written.
    prepared = [_Restoration(services, export, owner) for owner in export.sections]
    unread = [
        Entry(id=kind, reason=f"optional rows of a later release ({count:,}); upgrade to read them")
        for kind, count in export.unread.items()
    ]
    stocked = restore_items(services, list(export.items.values()))
    return total([Receipt(skipped=unread), stocked, *(part.commit() for part in prepared)])


class _Restoration:
    """One namespace's part of a restore."""

    def __init__(self, services: Services, export: Export, owner: Owner) -> None:
        self._services, self._export, self._owner = services, export, owner
        self._cleaned = _cleaned(export, owner, services)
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
        return receipt + fill_index(services, owner, len(embedded_texts(expected)))

    def _plan(self, ledger: Ledger) -> Plan:
        section = self._export.sections[self._owner]
        planner = Planner(self._export.name, section, self._cleaned, ledger)
        return planner.plan(self._services.store.secret)


def _cleaned(export: Export, owner: Owner, services: Services) -> Cleaned:
    cleaned: Cleaned = {}
    for line, source in export.sections[owner].sources.items():
        with at_line(export.name, line):
            kept, _ = redacted([Incoming(source, timed=True)], services.redact)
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
    ledger.add(tables.tombstones, ({"digest": digest} for digest in plan.tombstones))
    due_at = micros(now())
    ledger.add(tables.work, (item.model_dump() | {"due_at": due_at} for item in plan.pending))
    queued = {item.id for item in plan.pending}
    queued.update(queue_distillation(ledger, plan.distil, services))
    queued.update(queue_linking(ledger, plan.relink, services))
    notes = dict.fromkeys(record.note.id for record in plan.notes)
    return Receipt(
        stored=[Entry(id=source.id, reason="restored") for source in plan.sources],
        added=[Entry(id=id, reason="restored") for id in notes],
        skipped=plan.skipped,
        pending=[Entry(id=i.id, reason=i.reason) for i in pending(ledger) if i.id in queued],
    )
