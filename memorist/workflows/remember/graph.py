"""The remember graph: commit the sources, then distil them window by window."""

from langgraph.graph import END, START, StateGraph

from memorist.agents.evolver import Evolver
from memorist.agents.extractor import Extractor
from memorist.agents.linker import Linker
from memorist.agents.router import Router
from memorist.services import Services
from memorist.workflows.common.agent_node import add_agent, prompt_context
from memorist.workflows.common.builder import GetServices, Graph, Node, compile_graph, with_services
from memorist.workflows.common.state import Json
from memorist.workflows.remember import extract as sources
from memorist.workflows.remember import link as links
from memorist.workflows.remember import route as notes
from memorist.workflows.remember.state import RememberInput, RememberOutput, RememberState


def build_remember(services: GetServices, *, studio: bool = False) -> Graph:
    bind = with_services(services)
    graph = StateGraph(
        RememberState,
        context_schema=prompt_context("extractor", "router", "linker", "evolver"),
        input_schema=RememberInput,
        output_schema=RememberOutput,
    )
    graph.add_node(bind(sources.commit_sources))
    graph.add_node(bind(sources.next_window))
    graph.add_node(bind(sources.ground))
    graph.add_node(bind(notes.gate))
    graph.add_node(bind(notes.route))
    graph.add_node(bind(links.find_neighbours))
    graph.add_node(bind(links.link))
    graph.add_node(bind(links.evolve))
    graph.add_node(bind(notes.commit_notes))
    graph.add_node(bind(report))
    add_agent(graph, services, Extractor(), then="ground", keep_state=sources.leave_pending)
    add_agent(graph, services, Router(), then="route", keep_state=notes.keep_apart)
    add_agent(graph, services, Linker(), then="link", keep_state=links.leave_unlinked)
    add_agent(graph, services, Evolver(), then="evolve", keep_state=links.keep_labels)

    graph.add_edge(START, "commit_sources")
    graph.add_conditional_edges("commit_sources", bind(anything_to_distil), ["next_window", END])
    graph.add_conditional_edges(
        "next_window", bind(ask("extractor", otherwise=to("ground"))), ["extractor", "ground"]
    )
    # A second reading, if the first missed names or numbers, or was of a window's items.
    graph.add_conditional_edges(
        "ground", bind(ask("extractor", otherwise=to("gate"))), ["extractor", "gate"]
    )
    graph.add_conditional_edges(
        "gate", bind(ask("router", otherwise=to("route"))), ["router", "route"]
    )
    graph.add_edge("router_keep_state", "route")
    linking = ("find_neighbours", "commit_notes")
    graph.add_conditional_edges(
        "find_neighbours", bind(ask("linker", otherwise=more_to_link)), ["linker", *linking]
    )
    graph.add_conditional_edges(
        "link", bind(ask("evolver", otherwise=more_to_link)), ["evolver", *linking]
    )
    graph.add_conditional_edges("route", bind(more_to_link), [*linking])
    graph.add_conditional_edges("evolve", bind(more_to_link), [*linking])
    graph.add_conditional_edges("linker_keep_state", bind(more_to_link), [*linking])
    graph.add_conditional_edges("evolver_keep_state", bind(more_to_link), [*linking])
    graph.add_conditional_edges(
        "extractor_keep_state", bind(window_still_open), ["gate", "next_window", "report"]
    )
    graph.add_conditional_edges(
        "commit_notes", bind(window_still_open), ["gate", "next_window", "report"]
    )
    graph.add_edge("report", END)
    return compile_graph(graph, "remember", studio=studio)


def ask(agent: str, *, otherwise: Node) -> Node:
    """To the agent, if the step before has set it a task."""

    def has_task(state: RememberState, services: Services) -> str:
        return agent if state["task"] else str(otherwise(state, services))

    return has_task


def to(node: str) -> Node:
    return lambda state, services: node


def anything_to_distil(state: RememberState, services: Services) -> str:
    """If not, the receipt is complete, and a write that needs no model is spared a step."""
    return "next_window" if state["queue"] or state["relink"] else END


def more_to_distil(state: RememberState, services: Services) -> str:
    return "next_window" if state["queue"] or state["relink"] else "report"


def more_to_link(state: RememberState, services: Services) -> str:
    return "find_neighbours" if state["unlinked"] else "commit_notes"


def window_still_open(state: RememberState, services: Services) -> str:
    """It is if only its second reading failed, or if another writer changed the notes first."""
    return "gate" if state["window"] or state["relinking"] else more_to_distil(state, services)


def report(state: RememberState, services: Services) -> Json:
    return {"receipt": {**state["receipt"], "usage": state["usage"]}}
