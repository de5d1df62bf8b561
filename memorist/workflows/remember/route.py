"""The remember graph's routing: from candidates to committed notes."""

from functools import partial

from memorist.agents.router import Verdicts
from memorist.agents.verifier import Doubts
from memorist.domain.notes import NoteRecord
from memorist.domain.results import Receipt, ReceiptEntry
from memorist.services import Services
from memorist.stores.ledger import work
from memorist.stores.ledger.ledger import Ledger
from memorist.stores.ledger.tombstones import add_id_tombstones
from memorist.workflows.common.agent_node import NO_TASK, set_agent_task
from memorist.workflows.common.state import Json
from memorist.workflows.remember import redistil, review
from memorist.workflows.remember.extract import fail_sources
from memorist.workflows.remember.state import (
    RememberState,
    extend_receipt,
    same_sources,
    source_ids,
)
from memorist.workflows.remember.windows import whole
from memorist.writes.notes.draft import Draft, commit_draft, open_draft
from memorist.writes.notes.grounding import note_doubt
from memorist.writes.notes.novelty import Step, gate_candidates
from memorist.writes.notes.queue import interaction_ids
from memorist.writes.notes.redistil import list_changes
from memorist.writes.notes.verdicts import Routing, doubts_in, is_asked, pairs_of
from memorist.writes.sources.commit import fill_index


def gate(state: RememberState, services: Services) -> Json:
    """Have doubtful candidates verified, then set the router those close to a stored note."""
    candidates = [NoteRecord.model_validate(record) for record in state["candidates"]]
    doubtful = [record for record in candidates if record.note.id in state["doubtful"]]
    if review.needs_review(state, doubts := list(map(note_doubt, doubtful)), services):
        task = Doubts(doubts=doubts, evidence=state["extractor_saw"])
        return review.ask_verifier(state, "gate", task)
    refused = [r for place, r in enumerate(doubtful) if place not in review.supported(state)]
    candidates = [record for record in candidates if record not in refused]
    vectors = services.vectors([record.note.text for record in candidates])
    with open_draft(services, services.owner(state)) as draft_view:
        # The draft must fail if the window's sources were rewritten since they were read.
        read_at, draft = state["read_at"], draft_view.draft
        draft.basis = draft.basis._replace(key=read_at["user_key"], epoch=read_at["rewrites"])
        fresh = candidates
        if state["redistilling"] and not draft_view.is_stale:
            fresh = redistil.compare(state, draft_view, candidates)
            vectors = vectors[[place for place, one in enumerate(candidates) if one in fresh]]
        steps = [] if draft_view.is_stale else gate_candidates(draft_view, fresh, vectors, services)
    pairs = pairs_of(steps)
    return {
        **(set_agent_task(pairs) if pairs.pairs and "router" in services.chats else NO_TASK),
        "candidates": [record.model_dump(mode="json") for record in candidates],
        "doubtful": [],
        "review": None,
        "receipt": extend_receipt(state, _refusals(state, refused, services)),
        "gate_decisions": [step.model_dump(mode="json") for step in steps],
        "draft": draft_view.draft.model_dump(mode="json"),
    }


def _refusals(state: RememberState, refused: list[NoteRecord], services: Services) -> Receipt:
    """Without a verdict, their messages stay pending and are read again."""
    if reason := review.failure(state):
        cited = {id for record in refused for id in record.note.source_ids}
        ids = source_ids(state["window"])
        return fail_sources(state, services, [id for id in ids if id in cited] or ids, reason)
    why = "the verifier refused it" if state["review"] else "it is in doubt, with no verifier"
    notes = [record.note for record in refused]
    return Receipt(
        skipped=[
            ReceiptEntry(id=note.source_ids[-1], reason=f"ungrounded ({why}): {note.text!r}")
            for note in notes
        ]
    )


def keep_apart(state: RememberState, services: Services) -> Json:
    """The router's keep-state: with no verdict, every stored note stays and the new ones join."""
    assert state["fault"]
    draft, reason = Draft.model_validate(state["draft"]), state["fault"]["reason"]
    asked = filter(is_asked, map(Step.model_validate, state["gate_decisions"]))
    draft.receipt.failed += [
        ReceiptEntry(id=step.candidate.note.id, reason=reason) for step in asked
    ]
    return {"draft": draft.model_dump(mode="json")}


def route(state: RememberState, services: Services) -> Json:
    """Add, merge or supersede each candidate in the draft, by the gate and the router."""
    steps = [Step.model_validate(step) for step in state["gate_decisions"]]
    verdicts = Verdicts.model_validate(state["reply"]).verdicts if state["reply"] else []
    doubted = doubts_in(steps, verdicts)
    if review.needs_review(state, doubts := list(doubted.values()), services):
        return review.ask_verifier(state, "route", Doubts(doubts=doubts))
    with open_draft(services, services.owner(state), state["draft"]) as draft_view:
        if draft_view.is_stale:
            return {"unlinked": [], "review": None}
        Routing(draft_view).apply(steps, verdicts, state.get("author", {}), review.supported(state))
        if reason := review.failure(state):
            asked = [step.candidate.note.id for step in steps if is_asked(step)]
            failed = (ReceiptEntry(id=asked[pair - 1], reason=reason) for pair in doubted)
            draft_view.draft.receipt.failed += failed
        waiting = work.pending(draft_view.view.ledger, state["link_window"])
        to_label = {item.id for item in waiting if item.stage == "label"}
        to_link = (id for id in state["link_window"] if id not in to_label)
        resumed = [draft_view.record(id).note.id for id in to_link if draft_view.has(id)]
        resumed = [id for id in resumed if not draft_view.record(id).note.dropped]
        resumed += redistil.settle(state, draft_view) if state["redistilling"] else []
    added = [entry.id for entry in draft_view.draft.receipt.added]
    unlinked = list(dict.fromkeys(added + resumed)) if "linker" in services.chats else []
    return {"draft": draft_view.draft.model_dump(mode="json"), "unlinked": unlinked, "review": None}


def commit_notes(state: RememberState, services: Services) -> Json:
    """Write the draft, and remove the window's pending work, in one transaction."""
    owner, draft = services.owner(state), Draft.model_validate(state["draft"])
    receipt = draft.receipt
    if not state.get("dry_run"):
        if rest := _if_done_elsewhere(state, services):
            return rest
        added = commit_draft(services, owner, draft, partial(_settle_work, state, draft, services))
        if added is None:
            return _redo(state, services)
        receipt += fill_index(services, owner, added) if added else Receipt()
    changes = list_changes(draft) if state["redistilling"] else []
    return {
        "window": [],
        "link_window": [],
        "draft": None,
        "changes": state["changes"] + [change.model_dump(mode="json") for change in changes],
        "receipt": extend_receipt(state, receipt),
        "notes": state["notes"] + [record.note.model_dump(mode="json") for record in draft.notes],
    }


def _if_done_elsewhere(state: RememberState, services: Services) -> Json | None:
    """What is left, if another process did some of this window, as when the user lock was lost.

    Should it commit notes after this look, the draft is stale, and comes here again.
    """
    if services.store.database.is_sqlite or state["redistilling"]:
        return None
    spans, notes = state["window"] + state["queue"], state["link_window"] + state["link_queue"]
    ours = {*source_ids(state["window"]), *state["link_window"]}
    with services.store.rows(services.owner(state)) as ledger:
        if not same_sources(state, ledger.scope) or len(work.pending(ledger, ours)) == len(ours):
            return None
        left = {item.id for item in work.pending(ledger)}
    queue, relink = [s for s in spans if s["source_id"] in left], [id for id in notes if id in left]
    return {"draft": None, "window": [], "link_window": [], "queue": queue, "link_queue": relink}


def _settle_work(state: RememberState, draft: Draft, services: Services, ledger: Ledger) -> None:
    """The window's work is done, but for a long message's later spans and what has failed."""
    unlinked = {entry.id: entry.reason for entry in draft.receipt.pending}
    unfinished = set(source_ids(state["queue"][:1])) | set(unlinked)
    unfinished |= {entry["id"] for entry in state["receipt"]["pending"]}
    done = {*source_ids(state["window"]), *state["link_window"]} - unfinished
    read = interaction_ids(ledger.sources(done).values())
    add_id_tombstones(ledger, services.store.secret, read, "distilled")
    work.finish(ledger, done)
    if "linker" not in services.chats:
        work.enqueue(ledger, (entry.id for entry in draft.receipt.added), "link", "waiting")
    fresh = [id for id in unlinked if id not in state["link_window"]]
    work.enqueue(ledger, (id for id in fresh if id not in draft.unlabelled), "link", "queued")
    work.enqueue(ledger, (id for id in fresh if id in draft.unlabelled), "label", "queued")
    for id, reason in unlinked.items():
        work.fail(ledger, [id], reason, services.settings.max_attempts)


def _redo(state: RememberState, services: Services) -> Json:
    """Other notes call for the gate again; rewritten sources, for the whole window."""
    with services.store.rows(services.owner(state)) as ledger:
        if same_sources(state, ledger.scope):
            return {"draft": None}
        ids = source_ids(state["window"] + state["queue"])
        sources = ledger.sources(ids)
    queue = [whole(sources[id]) for id in ids if id in sources]
    relink = state["link_window"] + state["link_queue"]
    return {"draft": None, "window": [], "link_window": [], "queue": queue, "link_queue": relink}
