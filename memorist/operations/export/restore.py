"""Restoring an export: check all of it, then write each namespace all or nothing."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from memorist.domain.arrays import Vectors
from memorist.domain.checks import Owner
from memorist.domain.inputs.messages import Incoming
from memorist.domain.results import Receipt, ReceiptEntry
from memorist.operations.export.learnt import KEPT, write_learning
from memorist.operations.export.plan import Plan, Planner, Redacted
from memorist.operations.export.read import Export, at_line, check_source, read_export
from memorist.operations.export.spool import Spooled, open_spool
from memorist.operations.items import restore_items
from memorist.operations.read import pending
from memorist.retrieval.index import note_passages, source_passages
from memorist.retrieval.ranking import reranker as reranking
from memorist.runtime.flush import sum_receipts
from memorist.services import Services
from memorist.stores.indexes.passages import Passage, count_indexed
from memorist.stores.ledger import learning, pins, policies, tombstones, usage, work
from memorist.stores.ledger.database import batched
from memorist.stores.ledger.ledger import Ledger, UserRevision
from memorist.workflows.common.builder import Graph
from memorist.workflows.recall.feedback import rebuild, redact_query
from memorist.writes.notes.queue import queue_distillation, queue_linking
from memorist.writes.sources.commit import apply_redact, fill_index

_NOTES_AT_ONCE = 500


def restore(services: Services, recall: Graph, file: object) -> Receipt:
    """Add an export's rows to the store.

    If a fault of the disk or the embedder stops it, running it again adds the rest.
    """
    with read_export(file, services.settings) as export:
        return restore_checked(services, recall, export)


def restore_checked(services: Services, recall: Graph, export: Export) -> Receipt:
    """Add the rows of an export that `read_export` has opened."""
    # A fault of `redact` in the last namespace must be found before the first is written.
    parts = [_Restoration(services, export, owner) for owner in export.sections]
    unread = [
        ReceiptEntry(
            id=kind, reason=f"optional rows of a later release ({count:,}); upgrade to read them"
        )
        for kind, count in export.unread.items()
    ]
    receipts = [Receipt(skipped=unread), _restore_global_policy(services, export)]
    for ids in export.items.batches():
        receipts.append(restore_items(services, [export.items[id] for id in ids]))
    return sum_receipts([*receipts, *(part.commit(recall) for part in parts)])


def _restore_global_policy(services: Services, export: Export) -> Receipt:
    if not export.global_policy:
        return Receipt()
    is_taken = policies.continue_global(services.store, export.global_policy)
    return Receipt(skipped=[] if is_taken else [ReceiptEntry(id="global policy", reason=KEPT)])


class _Restoration:
    """One namespace's part of a restore."""

    def __init__(self, services: Services, export: Export, owner: Owner) -> None:
        self._services, self._owner, self._section = services, owner, export.sections[owner]
        self._redacted = _redact(export, owner, services)

    def commit(self, recall: Graph) -> Receipt:
        services, owner = self._services, self._owner
        with services.store.rows(owner) as ledger:
            plan, basis = self._plan(ledger), ledger.scope
        receipt = Receipt(skipped=plan.skipped)
        if not plan.is_empty:
            plan, receipt = self._embed_and_write(plan, basis)
        if self._section.rerankers:
            self._relearn(recall, is_restored=plan.learnt.reranker is not None)
        return receipt

    def _embed_and_write(self, plan: Plan, basis: UserRevision) -> tuple[Plan, Receipt]:
        """Embedding must not hold up other writers, so it comes before the transaction."""
        services, owner = self._services, self._owner
        size = services.vectors(["size"]).shape[1] if self._section.rerankers else 0
        while True:
            with open_spool() as file:
                embedded = Spooled[int, tuple[list[Passage], Vectors]](file)
                for number, passages in enumerate(filter(None, self._passages(plan))):
                    embedded[number] = passages, services.passage_vectors(passages)
                    # Searches need the size of the vectors, even if these passages have none.
                    services.bind_embedder()
                with services.store.write(owner, create=True) as ledger:
                    before = plan
                    plan = plan if _follows(ledger.scope, basis) else self._plan(ledger)
                    if (plan.sources, plan.notes) != (before.sources, before.notes):
                        basis = ledger.scope
                        continue
                    receipt, indexed = self._write(ledger, plan, size), 0
                    for passages, vectors in embedded.values():
                        ledger.add_passages(passages, vectors)
                        indexed += count_indexed(passages)
            policies.drop_cache(services.store)
            return plan, receipt + fill_index(services, owner, indexed)

    def _plan(self, ledger: Ledger) -> Plan:
        languages = self._services.languages
        planner = Planner(self._section, self._owner, self._redacted, ledger, languages)
        return planner.plan(self._services.store.secret)

    def _passages(self, plan: Plan) -> Iterator[list[Passage]]:
        languages = self._services.languages
        for sources in self._redacted.batches(plan.sources.values()):
            yield list(chain.from_iterable(source_passages(s, languages) for s in sources))
        for records in batched(plan.notes, _NOTES_AT_ONCE):
            yield list(chain.from_iterable(note_passages(r.note, languages) for r in records))

    def _write(self, ledger: Ledger, plan: Plan, vector_size: int) -> Receipt:
        services, learnt = self._services, plan.learnt
        for sources in self._redacted.batches(plan.sources.values()):
            ledger.add_sources(sources)
        ledger.add_notes(plan.notes)
        ledger.add_links(plan.links)
        pins.save(ledger, plan.pins)
        usage.add(ledger, plan.spendings)
        tombstones.add_digests(ledger, plan.tombstones)
        work.restore(ledger, plan.pending)
        queued = {item.id for item in plan.pending}
        for sources in self._redacted.batches(plan.distil):
            queued.update(queue_distillation(ledger, sources, services))
        queued.update(queue_linking(ledger, plan.relink, services))
        if learnt.reranker and not reranking.has_sizes(learnt.reranker, vector_size):
            learnt = replace(learnt, reranker=None, relearn=True)
        write_learning(ledger, learnt)
        notes = dict.fromkeys(record.note.id for record in plan.notes)
        return Receipt(
            stored=[ReceiptEntry(id=id, reason="restored") for id in plan.sources],
            added=[ReceiptEntry(id=id, reason="restored") for id in notes],
            skipped=plan.skipped,
            pending=[
                ReceiptEntry(id=i.id, reason=i.reason) for i in pending(ledger) if i.id in queued
            ],
        )

    def _relearn(self, recall: Graph, *, is_restored: bool) -> None:
        """Learn a reranker from the log, if the export's is barred or is for another search."""
        services, owner = self._services, self._owner
        if is_restored:
            policy = services.policy(owner)
            with services.store.write(owner, create=False) as ledger:
                if learning.load(ledger) and not reranking.restore(ledger, policy)[0]:
                    learning.mark_for_rebuild(ledger)
        rebuild(services, recall, owner)


def _follows(scope: UserRevision, basis: UserRevision) -> bool:
    """Whether nobody else has written to the namespace since `basis`."""
    return basis.key in (0, scope.key) and scope.revision == basis.revision + 1


def _redact(export: Export, owner: Owner, services: Services) -> Redacted:
    section = export.sections[owner]
    redacted = Redacted(section.sources, Spooled(export.spool), Spooled(export.spool))
    for line, source in section.sources.items():
        with at_line(export.name, line):
            kept, _ = apply_redact([Incoming(source, timed=True)], services.redact)
            if not kept:
                redacted.changed[line] = None
            elif kept[0].source != source:
                check_source(kept[0].source, services.settings)
                redacted.changed[line] = kept[0].source
    for line, entry in section.feedback.items():
        with at_line(export.name, line):
            if query := redact_query(services, entry.query):
                redacted.feedback[line] = entry.model_copy(update={"query": query})
    return redacted
