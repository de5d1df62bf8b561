"""The remember graph's second half: from candidates to committed notes."""

from memorist.agents.router import Verdicts
from memorist.domain.notes import NoteRecord
from memorist.domain.results import Entry, Receipt
from memorist.stores import work
from memorist.stores.ledger import Scope
from memorist.workflows.agent_steps import NO_TASK, Json, assign
from memorist.workflows.draft import Draft, commit_draft, open_desk
from memorist.workflows.gating import Step, gate_candidates
from memorist.workflows.intake import fill_index
from memorist.workflows.remember_state import RememberState, reported
from memorist.workflows.routing import Routing, is_asked, pairs_of
from memorist.workflows.services import Services


def gate(state: RememberState, services: Services) -> Json:
    candidates = [NoteRecord.model_validate(record) for record in state["candidates"]]
    vectors = services.vectors([record.note.text for record in candidates])
    with open_desk(services, services.owner(state)) as desk:
        # The draft must fail if the window's sources were rewritten since they were read.
        read_at = Scope(*state["read_at"])
        desk.draft.basis = desk.draft.basis._replace(key=read_at.key, epoch=read_at.epoch)
        steps = [] if desk.is_stale else gate_candidates(desk, candidates, vectors, services)
    pairs = pairs_of(steps)
    return {
        **(assign(pairs) if pairs.pairs and "router" in services.chats else NO_TASK),
        "steps": [step.model_dump(mode="json") for step in steps],
        "draft": desk.draft.model_dump(mode="json"),
    }


def keep_apart(state: RememberState, services: Services) -> Json:
    """The router's keep-state: with no verdict, every stored note stays and the new ones join."""
    assert state["fault"]
    draft, reason = Draft.model_validate(state["draft"]), state["fault"]["reason"]
    asked = filter(is_asked, map(Step.model_validate, state["steps"]))
    draft.receipt.failed += [Entry(id=step.candidate.note.id, reason=reason) for step in asked]
    return {"draft": draft.model_dump(mode="json")}


def route(state: RememberState, services: Services) -> Json:
    steps = [Step.model_validate(step) for step in state["steps"]]
    verdicts = Verdicts.model_validate(state["reply"]).verdicts if state["reply"] else []
    with open_desk(services, services.owner(state), state["draft"]) as desk:
        if not desk.is_stale:
            Routing(desk, services.languages).apply(steps, verdicts, state.get("author", {}))
    return {"draft": desk.draft.model_dump(mode="json")}


def commit_notes(state: RememberState, services: Services) -> Json:
    owner, draft = services.owner(state), Draft.model_validate(state["draft"])
    receipt = draft.receipt
    if not state.get("dry_run"):
        unfinished = {piece[0] for piece in state["queue"][:1]}
        unfinished |= {entry["id"] for entry in state["receipt"]["pending"]}
        done = {piece[0] for piece in state["window"]} - unfinished
        added = commit_draft(services, owner, draft, lambda ledger: work.finish(ledger, done))
        if added is None:
            return _redo(state, services)
        receipt += fill_index(services, owner, added) if added else Receipt()
    return {
        "window": [],
        "draft": None,
        "receipt": reported(state, receipt),
        "notes": state["notes"] + [record.note.model_dump(mode="json") for record in draft.notes],
    }


def _redo(state: RememberState, services: Services) -> Json:
    """Other notes call for the gate again; rewritten sources, for the whole window."""
    read_at = Scope(*state["read_at"])
    with services.store.rows(services.owner(state)) as ledger:
        if (ledger.scope.key, ledger.scope.epoch) == (read_at.key, read_at.epoch):
            return {"draft": None}
        ids = dict.fromkeys(piece[0] for piece in state["window"] + state["queue"])
        sources = ledger.sources(ids)
    queue = [[id, 0, len(sources[id].content)] for id in ids if id in sources]
    return {"draft": None, "window": [], "queue": queue}
