"""The consolidate graph: merge duplicates, decay, reinforce. It needs no model."""

from collections.abc import Callable
from datetime import datetime
from typing import NotRequired

from langgraph.graph import END, START, StateGraph
from typing_extensions import TypedDict

from memorist.domain.results import Receipt
from memorist.domain.times import now, read_optional_time
from memorist.services import Services
from memorist.workflows.common.builder import GetServices, Graph, compile_graph, with_services
from memorist.workflows.common.state import Json
from memorist.workflows.consolidate.steps import Consolidation
from memorist.writes.notes.draft import Draft, commit_draft, open_draft
from memorist.writes.sources.commit import fill_index


class ConsolidateInput(TypedDict):
    """`at` is the time that it runs as of; the default is now."""

    user_id: str
    namespace: NotRequired[str | None]
    at: NotRequired[str | None]
    timezone: NotRequired[str | None]
    dry_run: NotRequired[bool]


class ConsolidateOutput(TypedDict, total=False):
    receipt: Json
    notes: list[Json]


class ConsolidateState(ConsolidateInput, ConsolidateOutput, total=False):
    moment: str
    draft: Json | None


def build_consolidate(services: GetServices, *, studio: bool = False) -> Graph:
    bind = with_services(services)
    graph = StateGraph(
        ConsolidateState, input_schema=ConsolidateInput, output_schema=ConsolidateOutput
    )
    graph.add_node(bind(read_time))
    graph.add_node(bind(merge))
    graph.add_node(bind(decay))
    graph.add_node(bind(reinforce))
    graph.add_node(bind(commit_notes))
    graph.add_edge(START, "read_time")
    graph.add_edge("read_time", "merge")
    graph.add_edge("merge", "decay")
    graph.add_edge("decay", "reinforce")
    graph.add_edge("reinforce", "commit_notes")
    graph.add_conditional_edges("commit_notes", bind(after_commit), ["merge", END])
    return compile_graph(graph, "consolidate", studio=studio)


def read_time(state: ConsolidateState, services: Services) -> Json:
    at = read_optional_time(state.get("at"), services.zone(state.get("timezone")), "at")
    # A Studio thread keeps its state, and the next run must not read this one's input.
    return {"moment": (at or now()).isoformat(), "at": None, "draft": None, "receipt": {}}


def merge(state: ConsolidateState, services: Services) -> Json:
    return _drafted(state, services, Consolidation.merge)


def decay(state: ConsolidateState, services: Services) -> Json:
    return _drafted(state, services, Consolidation.decay)


def reinforce(state: ConsolidateState, services: Services) -> Json:
    return _drafted(state, services, Consolidation.reinforce)


def commit_notes(state: ConsolidateState, services: Services) -> Json:
    owner, draft = services.owner(state), Draft.model_validate(state["draft"])
    receipt = draft.receipt
    with services.store.rows(owner) as ledger:
        holds = draft.holds(ledger.scope)
    if holds and draft.notes and not state.get("dry_run"):
        added = commit_draft(services, owner, draft)
        holds = added is not None
        receipt += fill_index(services, owner, added) if added else Receipt()
    if not holds:
        return {"draft": None}
    notes = [record.note.model_dump(mode="json") for record in draft.notes]
    return {"draft": None, "receipt": receipt.model_dump(), "notes": notes}


def after_commit(state: ConsolidateState, services: Services) -> str:
    """There is no receipt if another writer changed the notes first."""
    return END if state["receipt"] else "merge"


def _drafted(
    state: ConsolidateState, services: Services, step: Callable[[Consolidation], None]
) -> Json:
    with open_draft(services, services.owner(state), state["draft"]) as draft_view:
        if not draft_view.is_stale:
            step(
                Consolidation(
                    draft_view, datetime.fromisoformat(state["moment"]), services.languages
                )
            )
    return {"draft": draft_view.draft.model_dump(mode="json")}
