"""Reading again the messages that no note covers. No question or answer has a say in which."""

from memorist.domain.checks import Owner
from memorist.domain.errors import ModelError
from memorist.domain.notes import NoteRecord
from memorist.domain.sources import MESSAGE
from memorist.retrieval.differences import names
from memorist.stores import tables, work
from memorist.workflows.distilling import distil
from memorist.workflows.services import Services
from memorist.workflows.tune_bench import Bench, BudgetSpentError

_MOST_READ_AGAIN = 80


def uncovered(services: Services, owner: Owner) -> list[str]:
    """People's messages that were distilled and gave no note. Pending ones are for `flush`."""
    column = tables.sources.c
    with services.store.rows(owner) as ledger:
        records = (
            NoteRecord.model_validate_json(r.body) for r in ledger.rows(tables.notes, "body")
        )
        cited = {id for one in records for id in (*one.note.source_ids, *one.replaced_sources)}
        cited |= {item.id for item in work.pending(ledger)}
        rows = ledger.rows(tables.sources, "id role", column.kind == MESSAGE)
    return [row.id for row in rows if row.id not in cited and row.role != "assistant"]


def has_notes(services: Services, owner: Owner) -> bool:
    with services.store.rows(owner) as ledger:
        return ledger.connection.scalar(ledger.select(tables.notes, "key").limit(1)) is not None


def re_extract(bench: Bench, owner: Owner) -> int:
    """Those with the most names and numbers go first. It returns how many notes were added."""
    store = bench.services.store
    with store.turn(owner):
        ids = uncovered(bench.services, owner)
        with store.write(owner, create=False) as ledger:
            sources = ledger.sources(ids)
            richest = sorted(sources, key=lambda id: -_details(sources[id].content))
            chosen = set(richest[:_MOST_READ_AGAIN])
            ids = [id for id in ids if id in chosen]
            work.enqueue(ledger, ids, "extract", "waiting")
        try:
            outcome = distil(bench.graphs.remember, owner, ids)
        finally:
            # They were distilled before, so what the budget did not reach is not left to do.
            with store.write(owner, create=False) as ledger:
                work.finish(ledger, ids)
    bench.count_bad_replies(outcome.receipt.usage)
    if outcome.error and not isinstance(outcome.error, BudgetSpentError):
        raise outcome.error
    if outcome.model_is_down:
        raise ModelError("The model failed during re-extraction. Tune again to resume.")
    return len(outcome.receipt.added)


def _details(text: str) -> int:
    return len(names(text)) + sum(any(map(str.isdigit, word)) for word in text.split())
