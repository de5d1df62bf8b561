"""The remember graph: commit the sources, then distil them window by window."""

from langgraph.graph import END, START, StateGraph

from memorist.agents.evolver import Evolver
from memorist.agents.extractor import Extractor
from memorist.agents.labeller import Labeller
from memorist.agents.linker import Linker
from memorist.agents.router import Router
from memorist.agents.verifier import NoteVerifier
from memorist.workflows.common.agent_node import add_agent, prompt_context
from memorist.workflows.common.builder import GetServices, Graph, compile_graph, with_services
from memorist.workflows.common.state import Json
from memorist.workflows.remember.commit import commit_sources, load_pending
from memorist.workflows.remember.extract import ground, leave_pending, next_window
from memorist.workflows.remember.label import label, leave_unlabelled, next_to_label
from memorist.workflows.remember.link import (
    evolve,
    find_neighbours,
    keep_labels,
    leave_unlinked,
    link,
)
from memorist.workflows.remember.review import apply_review, leave_in_doubt
from memorist.workflows.remember.route import commit_notes, gate, keep_apart, route
from memorist.workflows.remember.state import RememberInput, RememberOutput, RememberState


def build_remember(services: GetServices, *, studio: bool = False) -> Graph:
    """Compile the remember graph. An agent is skipped when the step before sets it no task."""
    bind = with_services(services)
    graph = StateGraph(
        RememberState,
        context_schema=prompt_context(
            "extractor", "router", "linker", "evolver", "labeller", "verifier"
        ),
        input_schema=RememberInput,
        output_schema=RememberOutput,
    )
    graph.add_node(bind(commit_sources))
    graph.add_node(bind(load_pending))
    graph.add_node(bind(next_window))
    add_agent(graph, services, Extractor(), then="ground", keep_state=leave_pending)
    graph.add_node(bind(ground))
    graph.add_node(bind(gate))
    add_agent(graph, services, Router(), then="route", keep_state=keep_apart)
    graph.add_node(bind(route))
    graph.add_node(bind(find_neighbours))
    add_agent(graph, services, Linker(), then="link", keep_state=leave_unlinked)
    graph.add_node(bind(link))
    add_agent(graph, services, Evolver(), then="evolve", keep_state=keep_labels)
    graph.add_node(bind(evolve))
    graph.add_node(bind(next_to_label))
    add_agent(graph, services, Labeller(), then="label", keep_state=leave_unlabelled)
    graph.add_node(bind(label))
    add_agent(graph, services, NoteVerifier(), then="apply_review", keep_state=leave_in_doubt)
    graph.add_node(bind(apply_review))
    graph.add_node(bind(commit_notes))
    graph.add_node(report)

    linking = ["find_neighbours", "next_to_label", "commit_notes"]
    onward = ["gate", "next_window", "report"]
    graph.add_edge(START, "commit_sources")
    graph.add_conditional_edges("commit_sources", after_commit_sources, ["load_pending", END])
    graph.add_conditional_edges("load_pending", more_to_distil, ["next_window", "report"])
    graph.add_conditional_edges("next_window", after_next_window, ["extractor", "ground"])
    graph.add_conditional_edges("extractor_keep_state", after_window, onward)
    graph.add_conditional_edges("ground", after_ground, ["extractor", "gate"])
    graph.add_conditional_edges("gate", after_gate, ["verifier", "router", "route"])
    graph.add_edge("router_keep_state", "route")
    graph.add_conditional_edges("route", after_route, ["verifier", *linking])
    graph.add_conditional_edges("find_neighbours", after_neighbours, ["linker", *linking])
    graph.add_conditional_edges("linker_keep_state", more_to_link, linking)
    graph.add_conditional_edges("link", after_link, ["verifier", "evolver", *linking])
    graph.add_conditional_edges("evolver_keep_state", more_to_link, linking)
    graph.add_conditional_edges("evolve", more_to_link, linking)
    graph.add_conditional_edges("next_to_label", more_to_label, ["labeller", "commit_notes"])
    graph.add_edge("label", "next_to_label")
    graph.add_edge("labeller_keep_state", "next_to_label")
    graph.add_conditional_edges("apply_review", after_review, ["gate", "route", "link"])
    graph.add_conditional_edges("verifier_keep_state", after_review, ["gate", "route", "link"])
    graph.add_conditional_edges("commit_notes", after_window, onward)
    graph.add_edge("report", END)
    return compile_graph(graph, "remember", studio=studio)


def after_commit_sources(state: RememberState) -> str:
    """End at once if there is nothing to distil: the receipt is then complete."""
    return "load_pending" if state["pending_ids"] or state["dry_run_sources"] else END


def more_to_distil(state: RememberState) -> str:
    return "next_window" if state["queue"] or state["link_queue"] else "report"


def after_next_window(state: RememberState) -> str:
    """Stated facts need no extractor."""
    return "extractor" if state["task"] else "ground"


def after_ground(state: RememberState) -> str:
    """Extract again if the first pass missed names or numbers, or read only a window's items."""
    return "extractor" if state["task"] else "gate"


def after_gate(state: RememberState) -> str:
    return "verifier" if state["review"] else "router" if state["task"] else "route"


def after_route(state: RememberState) -> str:
    return "verifier" if state["review"] else more_to_link(state)


def after_review(state: RememberState) -> str:
    """Return to the step that had the doubts."""
    assert state["review"]
    return state["review"]["step"]


def more_to_link(state: RememberState) -> str:
    if state["unlinked"]:
        return "find_neighbours"
    return "next_to_label" if state["labels_notes"] else "commit_notes"


def more_to_label(state: RememberState) -> str:
    return "labeller" if state["task"] else "commit_notes"


def after_neighbours(state: RememberState) -> str:
    return "linker" if state["task"] else more_to_link(state)


def after_link(state: RememberState) -> str:
    if state["review"]:
        return "verifier"
    return "evolver" if state["task"] else more_to_link(state)


def after_window(state: RememberState) -> str:
    """Return to the novelty gate if this window is uncommitted; otherwise go on.

    It is uncommitted when the second extraction failed, or another writer changed the notes.
    """
    return "gate" if state["window"] or state["link_window"] else more_to_distil(state)


def report(state: RememberState) -> Json:
    """Add the run's model usage to its receipt."""
    return {"receipt": {**state["receipt"], "usage": state["usage"]}}
