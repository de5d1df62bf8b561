"""Queueing sources for distillation, and notes for linking."""

from collections.abc import Collection, Iterable, Sequence

from memorist.domain.checks import digest
from memorist.domain.notes import NOTE_PREFIX
from memorist.domain.results import WorkState
from memorist.domain.sources import INTERACTION, MESSAGE, STATED_FACT, Source
from memorist.services import Services
from memorist.stores.ledger import work
from memorist.stores.ledger.ledger import Ledger
from memorist.stores.ledger.notes import note_versions
from memorist.stores.ledger.sources import last_interactions
from memorist.stores.ledger.tombstones import find_id_tombstones

_LAZY = "distilled by the next recommend() or flush() that has a model"


def queue_distillation(ledger: Ledger, sources: Iterable[Source], services: Services) -> list[str]:
    """Queue sources and return the ids to do now. Interactions wait until they are asked for."""
    sources = list(sources)
    if interactions := interaction_ids(sources):
        queue_latest(ledger, services, interactions)
    messages = [source.id for source in sources if source.kind == MESSAGE]
    facts = [source.id for source in sources if source.kind == STATED_FACT]
    work.enqueue(ledger, messages, "extract", _state("extractor", services))
    work.enqueue(ledger, facts, "route", "queued")
    return messages + facts


def queue_linking(ledger: Ledger, note_ids: Iterable[str], services: Services) -> list[str]:
    """Queue notes for the linker, and return their ids."""
    ids = list(dict.fromkeys(note_ids))
    work.enqueue(ledger, ids, "link", _state("linker", services))
    return ids


def item_note_id(source: Source) -> str:
    """Return the id of the user's one note on an interaction's item."""
    return NOTE_PREFIX + digest("item", source.metadata.get("item_id", source.title), size=8)


def queue_latest(ledger: Ledger, services: Services, again: Collection[str] = ()) -> list[str]:
    """Keep work for the latest interactions that have no notes yet, or are to be done `again`.

    The work only waits, so the background thread leaves it alone. Returns the ids that it added.
    """
    latest = latest_interactions(ledger, services)
    waiting = {row.id for row in work.work_on_interactions(ledger)}
    work.finish(ledger, waiting - {source.id for source in latest})
    undone = set(find_undistilled(ledger, latest, services)) - waiting
    ids = [source.id for source in latest if source.id in undone or source.id in again]
    work.enqueue(ledger, ids, "extract", "waiting")
    work.set_reason(ledger, ids, _LAZY)
    return ids


def latest_interactions(ledger: Ledger, services: Services) -> list[Source]:
    """Return as many recent interactions as are worth distilling, oldest first."""
    return last_interactions(ledger, services.settings.distilled_interactions)


def find_undistilled(ledger: Ledger, sources: Sequence[Source], services: Services) -> list[str]:
    """Return the ids of the interactions that have neither been read nor got an item note."""
    versions = note_versions(ledger, set(map(item_note_id, sources))).values()
    cited = {id for records in versions for record in records for id in record.note.source_ids}
    ids = (source.id for source in sources)
    cited |= find_id_tombstones(ledger, services.store.secret, ids, "distilled")
    # One whose title was cut out with a forgotten note gets no note on its item again.
    return [source.id for source in sources if source.title and source.id not in cited]


def interaction_ids(sources: Iterable[Source]) -> set[str]:
    return {source.id for source in sources if source.kind == INTERACTION}


def _state(agent: str, services: Services) -> WorkState:
    return "queued" if agent in services.chats else "waiting"
