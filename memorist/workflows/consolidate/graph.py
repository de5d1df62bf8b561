"""The consolidate graph: merge duplicates, decay, reinforce. It needs no model."""

from collections.abc import Callable
from datetime import datetime
from typing import Annotated

from langgraph.graph import END, START, StateGraph
from pydantic import Field
from typing_extensions import TypedDict

from memorist.domain.notes import Note
from memorist.domain.results import Receipt
from memorist.domain.times import now, read_optional_time
from memorist.services import Services
from memorist.workflows.common.builder import GetServices, Graph, compile_graph, with_services
from memorist.workflows.common.state import Json, UserInput, dump_of
from memorist.workflows.consolidate.steps import Consolidation
from memorist.writes.notes.draft import Draft, commit_draft, open_draft
from memorist.writes.sources.commit import fill_index


class ConsolidateInput(UserInput, total=False):
    """Whose notes to consolidate, and as of when."""

    at: Annotated[str | None, Field(description="The ISO time to run as of. The default is now.")]
    dry_run: Annotated[bool, Field(description="Show the changes, but store nothing.")]


class ConsolidateOutput(TypedDict, total=False):
    """What changed."""

    receipt: Annotated[
        Annotated[Json, dump_of(Receipt)] | None,
        Field(description="The notes that were merged. Null until the commit."),
    ]
    notes: Annotated[
        list[Annotated[Json, dump_of(Note)]], Field(description="Every new version of a note.")
    ]


class ConsolidateState(ConsolidateInput, ConsolidateOutput, total=False):
    """The consolidate graph's state."""

    effective_at: Annotated[
        str, Field(description="The ISO time at which the changes take effect.")
    ]
    draft: Annotated[
        Annotated[Json, dump_of(Draft)] | None,
        Field(description="The changes that are decided but not yet committed."),
    ]


def build_consolidate(services: GetServices, *, studio: bool = False) -> Graph:
    """Build and compile the consolidate graph."""
    bind = with_services(services)
    graph = StateGraph(
        ConsolidateState, input_schema=ConsolidateInput, output_schema=ConsolidateOutput
    )
    graph.add_edge(START, "read_time")
    graph.add_sequence([bind(node) for node in (read_time, merge, decay, reinforce, commit_notes)])
    graph.add_conditional_edges("commit_notes", after_commit, ["merge", END])
    return compile_graph(graph, "consolidate", studio=studio)


def read_time(state: ConsolidateState, services: Services) -> Json:
    """Fix the time that the run is as of."""
    at = read_optional_time(state.get("at"), services.zone(state.get("timezone")), "at")
    # A Studio thread keeps its state, and the next run must not read this one's input.
    return {"effective_at": (at or now()).isoformat(), "at": None, "draft": None, "receipt": None}


def merge(state: ConsolidateState, services: Services) -> Json:
    """Draft the merging of notes that say the same."""
    return _add_to_draft(state, services, Consolidation.merge)


def decay(state: ConsolidateState, services: Services) -> Json:
    """Draft a lower importance for notes that have aged."""
    return _add_to_draft(state, services, Consolidation.decay)


def reinforce(state: ConsolidateState, services: Services) -> Json:
    """Draft more reinforcement for notes whose entities later facts name again."""
    return _add_to_draft(state, services, Consolidation.reinforce)


def commit_notes(state: ConsolidateState, services: Services) -> Json:
    """Store the draft, unless this is a dry run. Drop it if the notes changed meanwhile."""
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


def after_commit(state: ConsolidateState) -> str:
    """End, or start again if another writer changed the notes first."""
    return END if state["receipt"] else "merge"


def _add_to_draft(
    state: ConsolidateState, services: Services, step: Callable[[Consolidation], None]
) -> Json:
    with open_draft(services, services.owner(state), state["draft"]) as draft_view:
        if not draft_view.is_stale:
            step(Consolidation(draft_view, datetime.fromisoformat(state["effective_at"])))
    return {"draft": draft_view.draft.model_dump(mode="json")}
