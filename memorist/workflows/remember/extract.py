"""The remember graph's first half: from messages to grounded candidates."""

import re
from collections.abc import Iterable, Sequence

from memorist.agents.extractor import Extraction, Window
from memorist.domain import checks
from memorist.domain.errors import InvalidInputError
from memorist.domain.messages import Incoming, read_facts, read_messages
from memorist.domain.notes import NOTE_PREFIX, NoteRecord
from memorist.domain.records import read_records
from memorist.domain.results import Receipt, ReceiptEntry, Usage
from memorist.domain.sources import INTERACTION, MESSAGE, STATED_FACT, Source
from memorist.domain.times import read_optional_time
from memorist.guards.differences import names
from memorist.services import Services
from memorist.stores.ledger import work
from memorist.stores.ledger.ledger import Ledger
from memorist.text.split import sentences
from memorist.text.terms import terms
from memorist.workflows.common.agent_node import NO_TASK, set_agent_task
from memorist.workflows.common.state import Json
from memorist.workflows.remember import tastes
from memorist.workflows.remember.state import RememberState, extend_receipt, same_sources
from memorist.workflows.remember.windows import (
    NOTES_FOR_A_CALL,
    SourceSpan,
    WindowLimit,
    cut_window,
    earlier_turns,
    queue_of,
    shown_window,
)
from memorist.writes.notes import candidates
from memorist.writes.sources.commit import add_place_names, apply_redact, store_sources

# A Studio thread keeps its state, and the next run must not read this one's input.
_CONSUMED = dict.fromkeys(("messages", "facts", "records", "resume", "session_id", "at"))
_PINNED_DATE = re.compile(r" \[\d{4}[-\d to]*\]")
_NUMBER = re.compile(r"\w*\d\w*")
# A task for the assistant, like a question, tells little of the one who sets it.
_REQUEST = re.compile(
    r"(please|write|tell|translate|give|show|explain|describe|make|create|list|find|help|fix"
    r"|summari[sz]e|compare|suggest|recommend)\b|.*[?？]$",
    re.IGNORECASE,
)
_LEAST_TERMS = 2
_LEAD_IN_CHARS = 160


def commit_sources(state: RememberState, services: Services) -> Json:
    owner, settings = services.owner(state), services.settings
    incoming, skipped = _read_input(state, services)
    incoming, dropped = apply_redact(incoming, services.redact)
    receipt = Receipt(skipped=skipped) + dropped
    trial: list[Source] = []
    queue: list[Source] = []
    if state.get("dry_run"):
        trial = [i.source.model_copy(update={"id": f"trial_{n}"}) for n, i in enumerate(incoming)]
        kinds = (STATED_FACT, MESSAGE) if "extractor" in services.chats else (STATED_FACT,)
        queue = [source for source in trial if source.kind in kinds]
    elif incoming:
        receipt += store_sources(
            services, owner, add_place_names(incoming), attended=state.get("wait", True)
        )
    ids = [*(state.get("resume") or []), *(entry.id for entry in receipt.pending)]
    relink = []
    if ids and state.get("wait", True):
        with services.store.rows(owner) as ledger:
            ids = [item.id for item in work.pending(ledger, set(ids)) if services.can_do(item)]
            found = ledger.sources(ids)
        queue += [found[id] for id in ids if id in found]
        relink = [id for id in ids if id.startswith(NOTE_PREFIX)]
        receipt.pending = []
    return {
        **_CONSUMED,
        "receipt": receipt.model_dump(),
        "notes": [],
        "usage": Usage().model_dump(),
        "trial_sources": {source.id: source.model_dump(mode="json") for source in trial},
        "queue": [list(piece) for piece in queue_of(queue)],
        "relink": relink,
        "room": [settings.window_size, settings.window_chars],
    }


def next_window(state: RememberState, services: Services) -> Json:
    room, queue = WindowLimit(*state["room"]), [SourceSpan(*piece) for piece in state["queue"]]
    with services.store.rows(services.owner(state)) as ledger:
        while queue:
            ahead = queue[: room.for_facts().pieces]
            sources = _sources(state, ledger, (piece.source_id for piece in ahead))
            if queue[0].source_id in sources:
                break
            queue = queue[1:]
        else:
            return _next_links(state, ledger)
        first = sources[queue[0].source_id]
        if queue[0].start and not same_sources(state, ledger.scope):
            # The notes of a long message's earlier pieces may have been erased.
            queue[0] = SourceSpan(first.id, 0, len(first.content))
        # What failed before is tried in smaller windows, which singles out a bad source.
        room = room.halved(sum(item.attempts for item in work.pending(ledger, [first.id])))
        task = NO_TASK
        if first.kind == MESSAGE:
            window, rest = cut_window(queue, sources, room)
            earlier = earlier_turns(ledger, first, services.settings.window_overlap)
            task = set_agent_task(shown_window(window, sources, earlier, services.languages))
        elif first.kind == INTERACTION:
            window, rest = cut_window(queue, sources, room.for_interactions())
            seen = tastes.observed(ledger, window, sources, services)
            task = set_agent_task(tastes.unread_items(seen) or tastes.deeds_window(seen))
        else:
            window, rest = cut_window(queue, sources, room.for_facts())
    pieces = {"window": list(map(list, window)), "queue": list(map(list, rest))}
    return {**task, **pieces, "relinking": [], "candidates": [], "read_at": list(ledger.scope)}


def _next_links(state: RememberState, ledger: Ledger) -> Json:
    """A window with no sources, for notes that are only waiting for the linker."""
    ids, rest = state["relink"][:NOTES_FOR_A_CALL], state["relink"][NOTES_FOR_A_CALL:]
    empty: Json = {name: [] for name in ("window", "queue", "candidates")}
    return NO_TASK | empty | {"relinking": ids, "relink": rest, "read_at": list(ledger.scope)}


def ground(state: RememberState, services: Services) -> Json:
    owner = services.owner(state)
    shown = Window.model_validate(state["task"]) if state["task"] else None
    if shown and shown.about:
        return _ground_interactions(state, services, shown)
    ids = [m.source_id for m in shown.messages] if shown else [p[0] for p in state["window"]]
    with services.store.rows(owner) as ledger:
        sources = _sources(state, ledger, ids)
    if len(sources) < len(set(ids)):
        # One was forgotten meanwhile; `commit_notes` will send the rest round again.
        return NO_TASK | {"candidates": []}
    if shown is None:
        found = [candidates.stated(sources[id], owner, services.languages) for id in ids]
        return {"candidates": [record.model_dump(mode="json") for record in found]}
    reply = Extraction.model_validate(state["reply"])
    found, refused = candidates.extracted(reply, shown, sources, state["author"], owner, services)
    found = [*map(NoteRecord.model_validate, state["candidates"]), *found]
    places = {piece[0]: place for place, piece in enumerate(state["window"])}
    found.sort(key=lambda record: max(places.get(id, -1) for id in record.note.source_ids))
    checks_coverage = services.settings.coverage_check and not shown.missed
    again = second_reading(shown, found, services.languages) if checks_coverage else None
    if not found and not refused and not again:
        refused = [
            ReceiptEntry(id=state["window"][-1][0], reason="nothing to remember in its window")
        ]
    return {
        **(set_agent_task(again) if again else NO_TASK),
        "candidates": candidates.dumped(found, services),
        "receipt": extend_receipt(state, Receipt(skipped=refused)),
    }


def _ground_interactions(state: RememberState, services: Services, shown: Window) -> Json:
    owner, pieces = services.owner(state), [SourceSpan(*piece) for piece in state["window"]]
    with services.store.rows(owner) as ledger:
        if not same_sources(state, ledger.scope):
            return NO_TASK | {"candidates": []}
        sources = ledger.sources(piece.source_id for piece in pieces)
        seen = tastes.observed(ledger, pieces, sources, services)
    reply = Extraction.model_validate(state["reply"])
    if shown.about == "items":
        tastes.keep_item_notes(seen, shown, reply, state["author"], services)
        return set_agent_task(tastes.deeds_window(seen))
    found, refused = tastes.notes_from(seen, reply, state["author"], owner, services)
    receipt = extend_receipt(state, Receipt(skipped=refused))
    return NO_TASK | {"candidates": candidates.dumped(found, services), "receipt": receipt}


def leave_pending(state: RememberState, services: Services) -> Json:
    """The extractor's keep-state: the sources stay, and so does the work on them."""
    fault, window, queue = state["fault"], state["window"], state["queue"]
    assert fault
    shown = Window.model_validate(state["task"])
    if shown.missed:
        return _leave_missed(state, services, shown, fault["reason"])
    used = WindowLimit(len(window), sum(end - start for _, start, end in window))
    if fault["kind"] == "overflow" and used.halved() != used:
        return {"window": [], "queue": window + queue, "room": list(used.halved())}
    receipt = _failed(state, services, [piece[0] for piece in window], fault["reason"])
    if fault["kind"] != "outage":
        return {"window": [], "receipt": extend_receipt(state, receipt)}
    known = {entry["id"] for entry in state["receipt"]["pending"]} | {piece[0] for piece in window}
    untried = dict.fromkeys([*(piece[0] for piece in queue), *state["relink"]])
    receipt.pending += [
        ReceiptEntry(id=id, reason="the model is down") for id in untried if id not in known
    ]
    return {"window": [], "queue": [], "relink": [], "receipt": extend_receipt(state, receipt)}


def _leave_missed(state: RememberState, services: Services, shown: Window, reason: str) -> Json:
    """The first reading's notes go on; only the messages that it missed stay pending."""
    ids = [shown.messages[number - 1].source_id for number in shown.missed]
    return {"receipt": extend_receipt(state, _failed(state, services, ids, reason))}


def _failed(state: RememberState, services: Services, ids: list[str], reason: str) -> Receipt:
    """A long message counts as one attempt, however many of its pieces fail."""
    known = {entry["id"] for entry in state["receipt"]["pending"]}
    ids = [id for id in dict.fromkeys(ids) if id not in known]
    if not state.get("dry_run"):
        with services.store.write(services.owner(state), create=False) as ledger:
            # A server's error may quote text that was forgotten during the call.
            if same_sources(state, ledger.scope):
                work.fail(ledger, ids, reason, services.settings.max_attempts)
    entries = [ReceiptEntry(id=id, reason=reason) for id in ids]
    return Receipt(failed=entries, pending=entries)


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
    incoming += read_facts([] if facts is None else facts, at, zone, settings)
    return incoming + read_records([] if records is None else records, zone, settings), skipped


def _sources(state: RememberState, ledger: Ledger, ids: Iterable[str]) -> dict[str, Source]:
    wanted, trial = set(ids), state["trial_sources"]
    tried = {id: Source.model_validate(trial[id]) for id in wanted if id in trial}
    return ledger.sources(wanted - set(tried)) | tried


def second_reading(
    window: Window, candidates: Sequence[NoteRecord], languages: Sequence[str]
) -> Window | None:
    """The missed messages, each after the end of the one before it; None if there are none."""
    kept = "\n".join(record.note.text for record in candidates)
    known = set(terms("\n".join([kept, *(shown.author for shown in window.messages)]), languages))
    missed = [
        index
        for index, shown in enumerate(window.messages)
        if index >= window.context
        and shown.author != "assistant"
        and any(_is_missed(sentence, known, languages) for sentence in sentences(shown.text))
    ]
    if not missed:
        return None
    rows = sorted({row for index in missed for row in (index - 1, index) if row >= 0})
    messages = [window.messages[row].model_copy() for row in rows]
    for row, shown in zip(rows, messages, strict=True):
        if row not in missed and len(shown.text) > _LEAD_IN_CHARS:
            shown.text = "…" + shown.text[-_LEAD_IN_CHARS:]
    return Window(messages=messages, missed=[rows.index(index) + 1 for index in missed])


def _is_missed(sentence: str, known: set[str], languages: Sequence[str]) -> bool:
    said = _PINNED_DATE.sub("", sentence).strip()
    if _REQUEST.match(said) or len(terms(said, languages)) < _LEAST_TERMS:
        return False
    # A first word is capitalised, name or not; a name after a comma at the end is a greeting.
    named = [
        n for n in names(said) if not re.search(f"^{re.escape(n)}|, {re.escape(n)}\\W*$", said)
    ]
    details = set(terms(" ".join([*named, *_NUMBER.findall(said)]), languages))
    return bool(details) and details.isdisjoint(known)
