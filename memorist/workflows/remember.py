"""The remember graph: commit the sources, then distil them window by window."""

from langgraph.graph import END, START

from memorist.agents.extractor import Extractor
from memorist.agents.router import Router
from memorist.workflows import remember_notes as notes
from memorist.workflows import remember_sources as sources
from memorist.workflows.agent_steps import Json, add_agent, prompt_context
from memorist.workflows.remember_state import RememberInput, RememberOutput, RememberState
from memorist.workflows.services import Services
from memorist.workflows.wiring import GetServices, Graph, Wiring


def build_remember(services: GetServices, *, studio: bool = False) -> Graph:
    wiring = Wiring(
        services,
        RememberState,
        takes=RememberInput,
        gives=RememberOutput,
        context=prompt_context("extractor", "router"),
    )
    wiring.nodes(sources.commit_sources, sources.next_window, sources.ground)
    wiring.nodes(notes.gate, notes.route, notes.commit_notes, report)
    add_agent(wiring, Extractor(), then="ground", keep_state=sources.leave_pending)
    add_agent(wiring, Router(), then="route", keep_state=notes.keep_apart)

    wiring.edges(START, "commit_sources")
    wiring.branch("commit_sources", more_to_distil, "next_window", "report")
    wiring.branch("next_window", first_step, "extractor", "ground", "report")
    wiring.branch("extractor_keep_state", more_to_distil, "next_window", "report")
    wiring.edges("ground", "gate")
    wiring.branch("gate", anything_uncertain, "router", "route")
    wiring.edges("router_keep_state", "route", "commit_notes")
    wiring.branch("commit_notes", after_commit, "gate", "next_window", "report")
    wiring.edges("report", END)
    return wiring.compile("remember", studio=studio)


def more_to_distil(state: RememberState, services: Services) -> str:
    return "next_window" if state["queue"] else "report"


def first_step(state: RememberState, services: Services) -> str:
    """Stated facts need no extractor."""
    if not state["window"]:
        return "report"
    return "extractor" if state["task"] else "ground"


def anything_uncertain(state: RememberState, services: Services) -> str:
    return "router" if state["task"] else "route"


def after_commit(state: RememberState, services: Services) -> str:
    """A window is still open if another writer changed the notes first."""
    return "gate" if state["window"] else more_to_distil(state, services)


def report(state: RememberState, services: Services) -> Json:
    return {"receipt": {**state["receipt"], "usage": state["usage"]}}
