"""Restoring an export: check all of it, then write each namespace all or nothing."""

import numpy as np

from memorist.domain.checks import Owner
from memorist.domain.messages import Incoming
from memorist.domain.results import Entry, Receipt, WorkState
from memorist.domain.sources import Source
from memorist.domain.times import micros, now
from memorist.retrieval.indexing import note_passages, source_passages
from memorist.stores import tables, work
from memorist.stores.ledger import Ledger
from memorist.stores.passages import Passage, Vectors
from memorist.workflows.export_reading import Export, at_line, check_source, read_export
from memorist.workflows.intake import fill_index, queue_distillation, redacted
from memorist.workflows.restore_plan import Plan, Planner
from memorist.workflows.services import Services

Cleaned = dict[int, Source | None]


def restore(services: Services, file: object) -> Receipt:
    """If a fault of the disk or the embedder stops it, running it again adds the rest."""
    export = read_export(file, services.settings)
    cleaned = {owner: _cleaned(export, owner, services) for owner in export.sections}

    def plan(owner: Owner, ledger: Ledger) -> Plan:
        planner = Planner(export.name, export.sections[owner], cleaned[owner], ledger)
        return planner.plan(services.store.secret)

    # A conflict in the last namespace must be found before the first is written.
    plans = {}
    for owner in export.sections:
        with services.store.rows(owner) as ledger:
            plans[owner] = plan(owner, ledger), ledger.scope
    receipt = Receipt()
    for kind, count in export.unread.items():
        reason = f"optional rows from a later release ({count:,}); upgrade to restore them"
        receipt.skipped.append(Entry(id=kind, reason=reason))
    for owner, (planned, basis) in plans.items():
        while not planned.is_empty:
            passages = _passages(planned, services)
            vectors = _vectors(passages, services)
            with services.store.write(owner) as ledger:
                now_at = ledger.scope
                if now_at.revision != basis.revision + 1 or basis.key not in (0, now_at.key):
                    # Embedding must not hold up other writers, so a changed plan goes round again.
                    before, planned, basis = planned, plan(owner, ledger), now_at
                    if planned != before:
                        continue
                receipt.pending += _write(ledger, planned, passages, vectors, services)
            receipt.failed += fill_index(services, owner, len(passages)).failed
            break
        notes = dict.fromkeys(record.note.id for record in planned.notes)
        receipt.stored += [Entry(id=source.id, reason="restored") for source in planned.sources]
        receipt.added += [Entry(id=id, reason="restored") for id in notes]
        receipt.skipped += planned.skipped
    return receipt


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


def _vectors(passages: list[Passage], services: Services) -> Vectors:
    """Most versions of a note share their text, which is embedded once."""
    texts = list(dict.fromkeys(passage.text for passage in passages))
    vectors = dict(zip(texts, services.vectors(texts), strict=True)) if texts else {}
    return np.array([vectors[passage.text] for passage in passages], np.float32)


def _write(
    ledger: Ledger, plan: Plan, passages: list[Passage], vectors: Vectors, services: Services
) -> list[Entry]:
    """Returns the work that it left pending."""
    ledger.add_sources(plan.sources)
    ledger.add_notes(plan.notes)
    ledger.add_links(plan.links)
    ledger.add_passages(passages, vectors)
    ledger.add(tables.tombstones, ({"digest": digest} for digest in plan.tombstones))
    due_at = micros(now())
    ledger.add(tables.work, (item.model_dump() | {"due_at": due_at} for item in plan.pending))
    queue_distillation(ledger, plan.distil, services)
    state: WorkState = "queued" if "linker" in services.chats else "waiting"
    work.enqueue(ledger, plan.relink, "link", state)
    ids = {*plan.relink, *(item.id for item in plan.pending), *(s.id for s in plan.distil)}
    return [Entry(id=item.id, reason=item.reason) for item in work.pending(ledger, ids)]
