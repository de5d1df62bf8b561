"""The remember graph's last part: linking new notes, and evolving those they touch."""

from collections.abc import Sequence

from memorist.agents.agent import Dated
from memorist.agents.evolver import Revisions
from memorist.agents.linker import Connections, Neighbourhood
from memorist.agents.verifier import Doubts
from memorist.domain.notes import OBSERVED_KINDS, NoteRecord
from memorist.domain.results import ReceiptEntry
from memorist.services import Services
from memorist.workflows.common.agent_node import NO_TASK, set_agent_task
from memorist.workflows.common.state import Json
from memorist.workflows.remember import review
from memorist.workflows.remember.state import RememberState
from memorist.workflows.remember.windows import NOTES_FOR_A_CALL
from memorist.writes.notes.draft import Draft, open_draft
from memorist.writes.notes.evolve import apply_revisions, choose_cluster, cluster_task
from memorist.writes.notes.link import apply_connections, choose_others, proposed_replacements
from memorist.writes.notes.novelty import Near

_SHOWN_CHARS = 400
# New notes with nothing else near are worth a call only if they resemble each other.
_RELATED = 0.3


def find_neighbours(state: RememberState, services: Services) -> Json:
    """Set the linker the new notes, with the stored ones that they may relate to or replace."""
    owner = services.owner(state)
    ids, rest = state["unlinked"][:NOTES_FOR_A_CALL], state["unlinked"][NOTES_FOR_A_CALL:]
    with open_draft(services, owner, state["draft"]) as draft_view:
        if draft_view.is_stale:
            return NO_TASK | {"unlinked": []}
        new = [draft_view.record(id) for id in ids]
        drafted = dict.fromkeys(record.note.id for record in draft_view.draft.notes)
        earlier = [draft_view.record(id) for id in drafted if id not in state["unlinked"]]
    near = _embedded([*new, *earlier], services)
    with open_draft(services, owner, state["draft"]) as draft_view:
        fresh = near[: len(new)]
        others = (
            []
            if draft_view.is_stale
            else choose_others(draft_view, fresh, near[len(new) :], services.languages)
        )
        metadata = draft_view.metadata([*new, *others])
    pairs = ((a, b) for index, a in enumerate(fresh) for b in fresh[:index])
    # Tastes that were inferred together cannot replace each other, and are shown together anyway.
    only_tastes = all(record.note.kind == "taste" for record in new)
    if not others and (only_tastes or all(a.vector @ b.vector < _RELATED for a, b in pairs)):
        return NO_TASK | {"unlinked": rest}
    task = Neighbourhood(
        new=list(map(_shown, new)),
        others=list(map(_shown, others)),
        observed=sum(record.note.kind in OBSERVED_KINDS for record in new),
        metadata=metadata,
        wants_links="links" not in services.settings.ablations,
    )
    shown = [record.note.id for record in (*new, *others)]
    return set_agent_task(task) | {"unlinked": rest, "shown_notes": shown}


def link(state: RememberState, services: Services) -> Json:
    """Draft the linker's links and replacements, and set the evolver the notes they touch."""
    owner, task = services.owner(state), Neighbourhood.model_validate(state["task"])
    evolves = "evolver" in services.chats and "evolution" not in services.settings.ablations
    vectors = services.vectors([n.text for n in (*task.new, *task.others)]) if evolves else None
    with open_draft(services, owner, state["draft"]) as draft_view:
        if draft_view.is_stale:
            return NO_TASK | {"unlinked": [], "review": None}
        shown = [draft_view.record(id) for id in state["shown_notes"]]
        reply = Connections.model_validate(state["reply"])
        if not task.wants_links:
            reply.links = []
        doubtful = [one for one in proposed_replacements(draft_view, reply, shown) if one.doubt]
        if review.needs_review(state, doubts := [p.doubt for p in doubtful if p.doubt], services):
            return review.ask_verifier(state, "link", Doubts(doubts=doubts))
        apply_connections(draft_view, reply, shown, state["author"], review.supported(state))
        if reason := review.failure(state):
            ids = dict.fromkeys(one.new.note.id for one in doubtful)
            entries = [ReceiptEntry(id=id, reason=reason) for id in ids]
            draft_view.draft.receipt.failed += entries
            draft_view.draft.receipt.pending += entries
        shown = [draft_view.record(record.note.id) for record in shown]
        cluster = (
            [] if vectors is None else choose_cluster(draft_view, shown, len(task.new), vectors)
        )
        cluster = [record for record in cluster if len(record.note.text) <= 2 * _SHOWN_CHARS]
        return {
            **(set_agent_task(cluster_task(draft_view, cluster)) if len(cluster) > 1 else NO_TASK),
            "review": None,
            "shown_notes": [record.note.id for record in cluster],
            "draft": draft_view.draft.model_dump(mode="json"),
        }


def evolve(state: RememberState, services: Services) -> Json:
    """Draft the evolver's revisions."""
    with open_draft(services, services.owner(state), state["draft"]) as draft_view:
        if not draft_view.is_stale:
            cluster = [draft_view.record(id) for id in state["shown_notes"]]
            reply = Revisions.model_validate(state["reply"])
            if "atomic_fields" in services.settings.ablations:
                reply.notes = []
            apply_revisions(draft_view, reply, cluster, state["author"])
    return {"draft": draft_view.draft.model_dump(mode="json")}


def leave_unlinked(state: RememberState, services: Services) -> Json:
    """The linker's keep-state: the notes are committed as they are, with linking pending."""
    fault, draft = state["fault"], Draft.model_validate(state["draft"])
    assert fault
    ids = state["shown_notes"][: len(Neighbourhood.model_validate(state["task"]).new)]
    rest = state["unlinked"]
    if fault["kind"] == "outage":
        ids, rest = ids + rest, []
    entries = [ReceiptEntry(id=id, reason=fault["reason"]) for id in ids]
    draft.receipt.failed += entries
    draft.receipt.pending += entries
    return {"draft": draft.model_dump(mode="json"), "unlinked": rest}


def keep_labels(state: RememberState, services: Services) -> Json:
    """The evolver's keep-state: every note and link stays as it is."""
    fault, draft = state["fault"], Draft.model_validate(state["draft"])
    assert fault
    draft.receipt.failed.append(ReceiptEntry(id=state["shown_notes"][0], reason=fault["reason"]))
    return {"draft": draft.model_dump(mode="json")}


def _embedded(records: Sequence[NoteRecord], services: Services) -> list[Near]:
    return list(map(Near, records, services.vectors([record.note.text for record in records])))


def _shown(record: NoteRecord) -> Dated:
    return Dated.of(record.note, _SHOWN_CHARS)
