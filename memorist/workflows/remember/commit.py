"""The remember graph's first nodes: store the sources, then queue the work on them."""

from collections.abc import Sequence

from langgraph.runtime import get_runtime

from memorist.domain import checks
from memorist.domain.errors import InvalidInputError
from memorist.domain.inputs.messages import (
    Incoming,
    as_last_turn,
    read_facts,
    read_messages,
    with_expiry,
    with_metadata,
)
from memorist.domain.inputs.records import read_records
from memorist.domain.inputs.sharing import read_shared
from memorist.domain.notes import NOTE_PREFIX
from memorist.domain.results import Receipt, ReceiptEntry, Usage
from memorist.domain.sources import MESSAGE, STATED_FACT, Source
from memorist.domain.times import read_optional_time
from memorist.services import Services
from memorist.stores.ledger import work
from memorist.workflows.common.state import Json
from memorist.workflows.remember.redistil import messages_to_redistil
from memorist.workflows.remember.state import (
    EmbeddingCaller,
    LockingCaller,
    RememberState,
)
from memorist.workflows.remember.windows import (
    WindowLimit,
    queue_of,
)
from memorist.writes.sources.commit import add_place_names, clean, store_sources
from memorist.writes.sources.shared_echoes import without_shared_echoes

# A Studio thread keeps its state, and the next run must not read this one's input.
_CONSUMED = dict.fromkeys(
    (
        "messages",
        "facts",
        "records",
        "resume",
        "session_id",
        "at",
        "last_turn",
        "metadata",
        "also_read",
        "expires_at",
        "redistil",
    )
)


def commit_sources(state: RememberState, services: Services) -> Json:
    """Store what is new. When this returns it is on disk and searchable."""
    if checks.read_flag(state.get("redistil") or False, "redistil"):
        ids = messages_to_redistil(state, services)
        return _started(Receipt(), ids) | {"redistilling": True}
    owner, waits = services.owner(state), state.get("wait", True)
    incoming, skipped = _read_input(state, services)
    incoming, dropped = clean(incoming, services)
    shared = read_shared(state.get("also_read"), owner, services.settings)
    incoming, echoes = without_shared_echoes(
        incoming, owner, shared, services, dry_run=bool(state.get("dry_run"))
    )
    receipt = Receipt(skipped=skipped + echoes) + dropped
    trial: list[Source] = []
    if state.get("dry_run"):
        kinds = (STATED_FACT, MESSAGE) if "extractor" in services.chats else (STATED_FACT,)
        trial = [
            i.source.model_copy(update={"id": f"trial_{n}"})
            for n, i in enumerate(incoming)
            if not (i.is_context or i.off_record)
        ]
        trial = [source for source in trial if source.kind in kinds]
    elif incoming:
        caller = get_runtime().context
        receipt += store_sources(
            services,
            owner,
            add_place_names(incoming),
            attended=waits and not isinstance(caller, LockingCaller),
            embed_later=caller.embed_later if isinstance(caller, EmbeddingCaller) else None,
        )
    pending_ids = []
    if waits:
        pending_ids = [*(state.get("resume") or []), *(entry.id for entry in receipt.pending)]
        receipt.pending = []
    return _started(receipt, pending_ids, trial)


def _started(receipt: Receipt, pending_ids: list[str], trial: Sequence[Source] = ()) -> Json:
    return {
        **_CONSUMED,
        "receipt": receipt.model_dump(),
        "notes": [],
        "changes": [],
        "redistilling": False,
        "pending_ids": pending_ids,
        "dry_run_sources": {source.id: source.model_dump(mode="json") for source in trial},
    }


def load_pending(state: RememberState, services: Services) -> Json:
    """Queue the work that is still undone, now that the caller may hold the user's lock."""
    with services.store.rows(services.owner(state)) as ledger:
        items = work.pending(ledger, set(state["pending_ids"]))
        ids = [item.id for item in items if services.can_do(item)]
        ids = state["pending_ids"] if state["redistilling"] else ids
        found = ledger.sources(ids)
    trial = map(Source.model_validate, state["dry_run_sources"].values())
    settings = services.settings
    return {
        "queue": queue_of([*trial, *(found[id] for id in ids if id in found)]),
        "link_queue": [id for id in ids if id.startswith(NOTE_PREFIX)],
        "window_limit": WindowLimit(sources=settings.window_size, chars=settings.window_chars),
        "labels_notes": services.labels_notes,
        "doubtful": [],
        "review": None,
        "usage": Usage().model_dump(),
    }


def _read_input(
    state: RememberState, services: Services
) -> tuple[list[Incoming], list[ReceiptEntry]]:
    settings, zone = services.settings, services.zone(state.get("timezone"))
    at = read_optional_time(state.get("at"), zone, "at")
    session_id = checks.read_optional_id(state.get("session_id"), "session_id", settings)
    messages, facts = state.get("messages"), state.get("facts")
    records = state.get("records")
    if all(given is None for given in (messages, facts, records, state.get("resume"))):
        raise InvalidInputError("There is nothing to remember. Give messages, facts or records.")
    incoming, skipped = read_messages(
        [] if messages is None else messages, session_id, at, zone, settings
    )
    if checks.read_flag(state.get("last_turn") or False, "last_turn"):
        incoming = as_last_turn(incoming)
    incoming += read_facts([] if facts is None else facts, at, zone, settings)
    metadata = checks.read_metadata(state.get("metadata"), "metadata", settings)
    end = read_optional_time(state.get("expires_at"), zone, "expires_at", end_of_day=True)
    incoming = [with_expiry(with_metadata(item, metadata), end) for item in incoming]
    return incoming + read_records([] if records is None else records, zone, settings), skipped
