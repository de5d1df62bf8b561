"""The remember graph: commit the sources, then distil them window by window."""

from langgraph.graph import END, START

from memorist.agents.evolver import Evolver
from memorist.agents.extractor import Extractor
from memorist.agents.linker import Linker
from memorist.agents.router import Router
from memorist.services import Services
from memorist.workflows.common.agent_node import Json, add_agent, prompt_context
from memorist.workflows.common.builder import GetServices, Graph, Node, Wiring
from memorist.workflows.remember import extract as sources
from memorist.workflows.remember import link as links
from memorist.workflows.remember import route as notes
from memorist.workflows.remember.state import RememberInput, RememberOutput, RememberState


def build_remember(services: GetServices, *, studio: bool = False) -> Graph:
    wiring = Wiring(
        services,
        RememberState,
        takes=RememberInput,
        gives=RememberOutput,
        context=prompt_context("extractor", "router", "linker", "evolver"),
    )
    wiring.nodes(sources.commit_sources, sources.next_window, sources.ground)
    wiring.nodes(notes.gate, notes.route, links.find_neighbours, links.link, links.evolve)
    wiring.nodes(notes.commit_notes, report)
    add_agent(wiring, Extractor(), then="ground", keep_state=sources.leave_pending)
    add_agent(wiring, Router(), then="route", keep_state=notes.keep_apart)
    add_agent(wiring, Linker(), then="link", keep_state=links.leave_unlinked)
    add_agent(wiring, Evolver(), then="evolve", keep_state=links.keep_labels)

    wiring.edges(START, "commit_sources")
    wiring.branch("commit_sources", anything_to_distil, "next_window", END)
    wiring.branch("next_window", ask("extractor", otherwise=to("ground")), "extractor", "ground")
    # A second reading, if the first missed names or numbers, or was of a window's items.
    wiring.branch("ground", ask("extractor", otherwise=to("gate")), "extractor", "gate")
    wiring.branch("gate", ask("router", otherwise=to("route")), "router", "route")
    wiring.edges("router_keep_state", "route")
    linking = ("find_neighbours", "commit_notes")
    wiring.branch("find_neighbours", ask("linker", otherwise=more_to_link), "linker", *linking)
    wiring.branch("link", ask("evolver", otherwise=more_to_link), "evolver", *linking)
    for node in ("route", "evolve", "linker_keep_state", "evolver_keep_state"):
        wiring.branch(node, more_to_link, *linking)
    for node in ("extractor_keep_state", "commit_notes"):
        wiring.branch(node, window_still_open, "gate", "next_window", "report")
    wiring.edges("report", END)
    return wiring.compile("remember", studio=studio)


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
