"""The describe graph: pictures in; a caption, entities and tags out. It stores nothing."""

from langgraph.graph import END, START, StateGraph
from pydantic import ValidationError
from typing_extensions import TypedDict

from memorist.agents.describer import Describer, Viewing
from memorist.domain.errors import InvalidInputError, explain
from memorist.domain.results import Usage
from memorist.services import Services
from memorist.workflows.common.agent_node import (
    AgentFault,
    AgentState,
    add_agent,
    prompt_context,
    set_agent_task,
)
from memorist.workflows.common.builder import GetServices, Graph, compile_graph, with_services
from memorist.workflows.common.state import Json


class DescribeInput(TypedDict, total=False):
    user_id: str
    namespace: str | None
    kind: str | None
    pictures: list[str] | None


class DescribeOutput(TypedDict, total=False):
    description: Json | None
    fault: AgentFault | None
    usage: Json


class DescribeState(DescribeInput, AgentState, total=False):
    description: Json | None


def build_describe(services: GetServices, *, studio: bool = False) -> Graph:
    context = prompt_context("describer")
    bind = with_services(services)
    graph = StateGraph(
        DescribeState,
        context_schema=context,
        input_schema=DescribeInput,
        output_schema=DescribeOutput,
    )
    graph.add_node(bind(read_pictures))
    graph.add_node(bind(report))
    add_agent(graph, services, Describer(), then="report", keep_state=report)
    graph.add_edge(START, "read_pictures")
    graph.add_edge("read_pictures", "describer")
    graph.add_edge("report", END)
    graph.add_edge("describer_keep_state", END)
    return compile_graph(graph, "describe", studio=studio)


def read_pictures(state: DescribeState, services: Services) -> Json:
    services.owner(state)
    if "describer" not in services.chats:
        raise InvalidInputError(
            "No model is named for pictures. Set vision_model (MEMORIST_VISION_MODEL)."
        )
    given = {"kind": state.get("kind") or "photo", "pictures": state.get("pictures")}
    try:
        task = Viewing.model_validate(given)
    except ValidationError as error:
        raise InvalidInputError(f"Cannot read the input ({explain(error)}). Correct it.") from None
    # A Studio thread keeps its state, and the next run must not read this one's input.
    return set_agent_task(task) | {"kind": None, "pictures": None, "usage": Usage().model_dump()}


def report(state: DescribeState, services: Services) -> Json:
    return {"description": state["reply"], "task": None}
