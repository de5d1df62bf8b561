"""The remember graph's extraction: from queued sources to grounded candidates."""

import re
from collections.abc import Iterable, Sequence

from memorist.agents.extractor import Extraction, Window, shown_text
from memorist.domain.notes import NoteRecord
from memorist.domain.results import Receipt, ReceiptEntry
from memorist.domain.sources import INTERACTION, MESSAGE, STATED_FACT, Source
from memorist.domain.times import micros
from memorist.guards.differences import names
from memorist.services import Services
from memorist.stores.ledger import work
from memorist.stores.ledger.ledger import Ledger
from memorist.text.split import sentences
from memorist.text.terms import terms
from memorist.workflows.common.agent_node import NO_TASK, set_agent_task
from memorist.workflows.common.state import Json
from memorist.workflows.remember import tastes
from memorist.workflows.remember.known import known_notes
from memorist.workflows.remember.state import (
    RememberState,
    extend_receipt,
    same_sources,
    source_ids,
    sources_version,
)
from memorist.workflows.remember.windows import (
    NOTES_FOR_A_CALL,
    cut_window,
    earlier_turns,
    halved,
    limit_for,
    shown_window,
    size_of,
    whole,
)
from memorist.writes.erasure.tastes import drop_forgotten_tastes
from memorist.writes.notes import candidates
from memorist.writes.notes.grounding import ground_extraction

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


def next_window(state: RememberState, services: Services) -> Json:
    """Take the next window off the queue, and set the extractor its task."""
    limit, queue = state["window_limit"], state["queue"]
    with services.store.rows(services.owner(state)) as ledger:
        while queue:
            ahead = queue[: limit_for(STATED_FACT, limit)["sources"]]
            sources = _sources(state, ledger, source_ids(ahead))
            if first := sources.get(queue[0]["source_id"]):
                break
            queue = queue[1:]
        else:
            return _next_links(state, ledger)
        if queue[0]["start"] and not same_sources(state, ledger.scope):
            # The notes of a long message's earlier spans may have been erased.
            queue = [whole(first), *queue[1:]]
        # What failed before is tried in smaller windows, which singles out a bad source.
        attempts = sum(item.attempts for item in work.pending(ledger, [first.id]))
        window, rest = cut_window(queue, sources, halved(limit, attempts))
        task, shown = NO_TASK, None
        if first.kind == MESSAGE:
            earlier = earlier_turns(ledger, first, services.settings.window_overlap)
            shown = shown_window(window, sources, earlier, services.languages)
        elif first.kind == INTERACTION:
            seen = tastes.observed(ledger, window, sources, services)
            task = set_agent_task(tastes.unread_items(seen) or tastes.interactions_window(seen))
    if shown:
        in_view = [*earlier, *map(sources.__getitem__, source_ids(window))]
        # The notes shrink with the window, if the model's context is too small.
        room = halved(limit, attempts)["chars"] // 3
        before = micros(first.time) if state["redistilling"] else None
        shown.known = known_notes(shown, in_view, services.owner(state), services, room, before)
        task = set_agent_task(shown)
    return {
        **task,
        "doubtful": [],
        "extractor_saw": shown_text(shown) if shown else "",
        "window": window,
        "queue": rest,
        "link_window": [],
        "candidates": [],
        "read_at": sources_version(ledger.scope),
    }


def _next_links(state: RememberState, ledger: Ledger) -> Json:
    """A window with no sources, for notes that are only waiting for the linker."""
    ids, rest = state["link_queue"][:NOTES_FOR_A_CALL], state["link_queue"][NOTES_FOR_A_CALL:]
    empty: Json = {name: [] for name in ("window", "queue", "candidates")}
    return (
        NO_TASK
        | empty
        | {"link_window": ids, "link_queue": rest, "read_at": sources_version(ledger.scope)}
    )


def ground(state: RememberState, services: Services) -> Json:
    """Turn the extractor's reply, or stated facts, into candidates that their sources support."""
    owner = services.owner(state)
    shown = Window.model_validate(state["task"]) if state["task"] else None
    if shown and shown.about:
        return _ground_interactions(state, services, shown)
    ids = [m.source_id for m in shown.messages] if shown else source_ids(state["window"])
    with services.store.rows(owner) as ledger:
        sources = _sources(state, ledger, ids)
    if len(sources) < len(set(ids)):
        # One was forgotten meanwhile; `commit_notes` will send the rest round again.
        return NO_TASK | {"candidates": []}
    if shown is None:
        found = [
            candidates.make_verbatim_note(sources[id], owner, services.languages) for id in ids
        ]
        return {"candidates": [record.model_dump(mode="json") for record in found]}
    reply = Extraction.model_validate(state["reply"])
    grounded = ground_extraction(reply, shown, sources, state["author"], owner, services)
    found = [*map(NoteRecord.model_validate, state["candidates"]), *grounded.candidates]
    refused = grounded.refused
    places = {id: place for place, id in enumerate(source_ids(state["window"]))}
    found.sort(key=lambda record: max(places.get(id, -1) for id in record.note.source_ids))
    checks_coverage = services.settings.coverage_check and not shown.missed
    again = second_reading(shown, found, services.languages) if checks_coverage else None
    if not found and not refused and not again:
        refused = [ReceiptEntry(id=ids[-1], reason="nothing to remember in its window")]
    return {
        **(set_agent_task(again) if again else NO_TASK),
        "candidates": candidates.dump_candidates(found, services),
        "doubtful": state["doubtful"] + grounded.doubtful,
        "receipt": extend_receipt(state, Receipt(skipped=refused)),
    }


def _ground_interactions(state: RememberState, services: Services, shown: Window) -> Json:
    owner, window = services.owner(state), state["window"]
    with services.store.rows(owner) as ledger:
        if not same_sources(state, ledger.scope):
            return NO_TASK | {"candidates": []}
        sources = ledger.sources(source_ids(window))
        seen = tastes.observed(ledger, window, sources, services)
    reply = Extraction.model_validate(state["reply"])
    if shown.about == "items":
        tastes.keep_item_notes(seen, shown, reply, state["author"], services)
        return set_agent_task(tastes.interactions_window(seen))
    grounded = tastes.notes_from(seen, reply, state["author"], owner, services)
    found, forgotten = drop_forgotten_tastes(services, owner, grounded.candidates)
    return NO_TASK | {
        "candidates": candidates.dump_candidates(found, services),
        "doubtful": grounded.doubtful,
        "extractor_saw": shown_text(shown),
        "receipt": extend_receipt(state, Receipt(skipped=grounded.refused + forgotten)),
    }


def leave_pending(state: RememberState, services: Services) -> Json:
    """The extractor's keep-state: the sources stay, and so does the work on them."""
    fault, window, queue = state["fault"], state["window"], state["queue"]
    assert fault
    shown = Window.model_validate(state["task"])
    if shown.missed:
        return _leave_missed(state, services, shown, fault["reason"])
    used = size_of(window)
    if fault["kind"] == "overflow" and halved(used) != used:
        return {"window": [], "queue": window + queue, "window_limit": halved(used)}
    receipt = fail_sources(state, services, source_ids(window), fault["reason"])
    if fault["kind"] != "outage":
        return {"window": [], "receipt": extend_receipt(state, receipt)}
    known = {entry["id"] for entry in state["receipt"]["pending"]} | set(source_ids(window))
    untried = dict.fromkeys([*source_ids(queue), *state["link_queue"]])
    receipt.pending += [
        ReceiptEntry(id=id, reason="the model is down") for id in untried if id not in known
    ]
    return {"window": [], "queue": [], "link_queue": [], "receipt": extend_receipt(state, receipt)}


def _leave_missed(state: RememberState, services: Services, shown: Window, reason: str) -> Json:
    """The first reading's notes go on; only the messages that it missed stay pending."""
    ids = [shown.messages[number - 1].source_id for number in shown.missed]
    return {"receipt": extend_receipt(state, fail_sources(state, services, ids, reason))}


def fail_sources(state: RememberState, services: Services, ids: list[str], reason: str) -> Receipt:
    """A long message counts as one attempt, however many of its spans fail."""
    known = {entry["id"] for entry in state["receipt"]["pending"]}
    ids = [id for id in dict.fromkeys(ids) if id not in known]
    if not state.get("dry_run"):
        with services.store.write(services.owner(state), create=False) as ledger:
            # A server's error may quote text that was forgotten during the call.
            if same_sources(state, ledger.scope):
                work.fail(ledger, ids, reason, services.settings.max_attempts)
    entries = [ReceiptEntry(id=id, reason=reason) for id in ids]
    return Receipt(failed=entries, pending=entries)


def _sources(state: RememberState, ledger: Ledger, ids: Iterable[str]) -> dict[str, Source]:
    wanted, trial = set(ids), state["dry_run_sources"]
    tried = {id: Source.model_validate(trial[id]) for id in wanted if id in trial}
    return ledger.sources(wanted - set(tried)) | tried


def second_reading(
    window: Window, candidates: Sequence[NoteRecord], languages: Sequence[str]
) -> Window | None:
    """The missed messages, each after the end of the one before it; None if there are none."""
    notes = [record.note for record in candidates]
    kept = "\n".join(text for note in notes for text in (note.text, *(q.text for q in note.quotes)))
    kept += "".join(f"\n{known.text}" for known in window.known)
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
    numbers = [rows.index(index) + 1 for index in missed]
    return Window(messages=messages, missed=numbers, known=window.known)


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
