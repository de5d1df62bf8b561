"""The describe graph: pictures in; a caption, entities and tags out. It stores nothing."""

from base64 import b64encode
from collections.abc import Sequence
from typing import Annotated, Required

from langgraph.graph import END, START, StateGraph
from langgraph.runtime import get_runtime
from pydantic import Field, ValidationError
from typing_extensions import TypedDict

from memorist.agents.describer import Describer, Sighting, Viewing
from memorist.domain.errors import InvalidInputError, explain
from memorist.domain.results import Usage
from memorist.services import Services
from memorist.workflows.common.agent_node import (
    NO_TASK,
    AgentFault,
    AgentState,
    add_agent,
    prompt_context,
)
from memorist.workflows.common.builder import GetServices, Graph, compile_graph, with_services
from memorist.workflows.common.state import Json, dump_of

_Description = Annotated[
    Annotated[Json, dump_of(Sighting)] | None,
    Field(description="The caption, entities and tags. Null if the describer failed."),
]


class DescribeInput(TypedDict, total=False):
    """The pictures of one photo or video."""

    user_id: Required[Annotated[str, Field(description="The user whose pictures these are.")]]
    namespace: Annotated[str | None, Field(description="One of that user's separate memories.")]
    kind: Annotated[str | None, Field(description='"photo", which is the default, or "video".')]
    pictures: Annotated[
        list[str] | None,
        Field(description="The photo, or up to 8 frames, each as data:image/jpeg;base64,..."),
    ]


class DescribeOutput(TypedDict, total=False):
    """What the pictures show, or why that is not known."""

    description: _Description
    fault: Annotated[AgentFault | None, Field(description="Why there is no description.")]
    usage: Annotated[Json, dump_of(Usage), Field(description="The run's calls and tokens.")]


class DescribeState(DescribeInput, AgentState, total=False):
    """The describe graph's state."""

    description: _Description


class Pictures:
    """A run's context that holds its pictures, so that state and checkpoints hold only names.

    Attributes:
        urls: Each picture's data URL, by the name that stands for it in the graph's input.
    """

    def __init__(self, jpegs: Sequence[bytes]) -> None:
        self.urls = {
            f"picture {number}": f"data:image/jpeg;base64,{b64encode(jpeg).decode()}"
            for number, jpeg in enumerate(jpegs, 1)
        }


def build_describe(services: GetServices, *, studio: bool = False) -> Graph:
    """Build and compile the describe graph."""
    bind = with_services(services)
    graph = StateGraph(
        DescribeState,
        context_schema=prompt_context("describer"),
        input_schema=DescribeInput,
        output_schema=DescribeOutput,
    )
    graph.add_edge(START, "read_pictures")
    graph.add_node(bind(read_pictures))
    graph.add_edge("read_pictures", "describer")
    add_agent(graph, services, Describer(), then="report", keep_state=report, load_task=_with_urls)
    graph.add_edge("describer_keep_state", END)
    graph.add_node(bind(report))
    graph.add_edge("report", END)
    return compile_graph(graph, "describe", studio=studio)


def read_pictures(state: DescribeState, services: Services) -> Json:
    """Check the input, and make it the describer's task."""
    services.owner(state)
    if "describer" not in services.chats:
        raise InvalidInputError(
            "No model is named for pictures. Set vision_model (MEMORIST_VISION_MODEL)."
        )
    task = {"kind": state.get("kind") or "photo", "pictures": state.get("pictures")}
    context = get_runtime().context
    try:
        checked = Viewing.model_validate(_with_urls(task, context))
    except ValidationError as error:
        raise InvalidInputError(f"Cannot read the input ({explain(error)}). Correct it.") from None
    return NO_TASK | {
        "task": task if isinstance(context, Pictures) else checked.model_dump(),
        "usage": Usage().model_dump(),
        # A Studio thread keeps its state, and the next run must not read this one's input.
        "kind": None,
        "pictures": None,
    }


def report(state: DescribeState, services: Services) -> Json:
    """Give the describer's reply, if there is one, as the description."""
    return {"description": state["reply"], "task": None}


def _with_urls(task: Json, context: object) -> Json:
    if not isinstance(context, Pictures):
        return task
    return task | {"pictures": [context.urls.get(name, name) for name in task["pictures"]]}
