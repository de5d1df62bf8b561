"""Retry once, then keep state: the nodes and edges that every agent gets."""

import threading
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from langgraph.runtime import Runtime
from pydantic import BaseModel, Field, create_model
from typing_extensions import TypedDict

from memorist.agents.agent import Agent, Rejection, attempt
from memorist.agents.client.faults import ContextOverflowError, RequestRefusedError
from memorist.agents.guidance import with_guidance
from memorist.domain.errors import ModelError, StoreError
from memorist.domain.results import Usage
from memorist.prompts import Prompt, parse_prompt, shipped_text
from memorist.services import Services
from memorist.stores.ledger import usage as counts
from memorist.workflows.common.builder import GetServices, GraphBuilder, Node
from memorist.workflows.common.state import Json, dump_of

FaultKind = Literal["bad_reply", "overflow", "refused", "outage"]
NO_TASK: Json = dict.fromkeys(("task", "reply", "rejection", "fault"))


class AgentFault(TypedDict):
    """Why an agent gave no usable reply."""

    kind: Annotated[FaultKind, Field(description="The class of failure.")]
    reason: Annotated[str, Field(description="Its cause and remedy.")]


class Author(TypedDict):
    """Who wrote a reply."""

    model: Annotated[str, Field(description="The model's name.")]
    prompt_hash: Annotated[str, Field(description="The hash of the prompt that it was given.")]


class AgentState(TypedDict, total=False):
    """The state that agents use. They run one at a time, so they share these keys."""

    task: Annotated[Json | None, Field(description="What the next agent is shown.")]
    reply: Annotated[Json | None, Field(description="Its reply, once that has passed the checks.")]
    rejection: Annotated[
        Annotated[Json, dump_of(Rejection)] | None,
        Field(description="Its bad reply and the error, which it sees on the retry."),
    ]
    fault: Annotated[AgentFault | None, Field(description="Set when the agent is given up on.")]
    author: Annotated[Author, Field(description="The model and prompt behind `reply`.")]
    usage: Annotated[Json, dump_of(Usage), Field(description="Calls and tokens so far.")]


class PromptContext(BaseModel):
    """Tells our own run context from that of a host graph."""


@dataclass(frozen=True)
class ReplyStream:
    """The context of a run in which one agent writes its growing reply to the custom stream.

    With any other context nothing is written, so a host graph's stream gets none of it.

    Attributes:
        agent: The agent's name.
        closed: Set by the reader, to end the model's stream.
    """

    agent: str
    closed: threading.Event = field(default_factory=threading.Event)


class _StreamClosedError(Exception):
    """Ends the model's stream once nobody is reading."""


def prompt_context(*agents: str) -> type[PromptContext]:
    """A context with each agent's prompt as a field that Studio lets one edit."""
    fields: dict[str, Any] = {
        f"{agent}_prompt": (
            str,
            Field(
                shipped_text(agent),
                description=f"The {agent}'s prompt.",
                json_schema_extra={"langgraph_nodes": [agent], "langgraph_type": "prompt"},
            ),
        )
        for agent in agents
    }
    return create_model("Prompts", __base__=PromptContext, **fields)


def set_agent_task(task: BaseModel) -> Json:
    """The state update that hands the next agent its task."""
    return NO_TASK | {"task": task.model_dump(mode="json")}


def add_agent(
    graph: GraphBuilder,
    services: GetServices,
    agent: Agent[Any, Any],
    *,
    then: str,
    keep_state: Node,
    survives_outage: bool = True,
    load_task: Callable[[Json, object], Json] | None = None,
) -> None:
    """Add an agent's node, its retry edge and its `{agent}_keep_state` node.

    Args:
        graph: The graph being built.
        services: Gives the models and prompts.
        agent: The agent. It reads `state["task"]` and writes `state["reply"]`.
        then: The node that a good reply leads to.
        keep_state: Runs after a second bad reply. The caller adds the edge out of it.
        survives_outage: Whether a model that is down also leads there, instead of raising.
        load_task: Completes the task from the run's context, with what state must not hold.
    """
    kept = f"{agent.name}_keep_state"

    def ask(state: Any, runtime: Runtime[Any]) -> Json:
        task = load_task(state["task"], runtime.context) if load_task else state["task"]
        try:
            return _ask(agent, agent.task_type.model_validate(task), state, services, runtime)
        except ModelError as error:
            if not survives_outage:
                raise
            return {"fault": AgentFault(kind=_fault_kind(error), reason=str(error))}

    def give_up(state: Any) -> Json:
        usage = _spent(state, Usage.of(agent.name, failures=1), services())
        return {"usage": usage, **keep_state(state, services())}

    def after_reply(state: Any) -> str:
        return kept if state["fault"] else agent.name if state["reply"] is None else then

    graph.add_node(agent.name, ask)
    graph.add_node(kept, give_up)
    graph.add_conditional_edges(agent.name, after_reply, [then, agent.name, kept])


def _ask(
    agent: Agent[Any, Any], task: BaseModel, state: Json, get: GetServices, runtime: Runtime[Any]
) -> Json:
    services = get()
    chat, prompt = services.chats[agent.name], _prompt(agent.name, runtime.context, services)
    earlier = Rejection(**state["rejection"]) if state["rejection"] else None
    owner = services.owner(state)._asdict()
    on_text = _reply_writer(agent.name, runtime)
    result = attempt(agent, task, chat, prompt, after=earlier, metadata=owner, on_text=on_text)
    # Got again, which raises if `close` has left this call behind.
    update: Json = {"usage": _spent(state, result.usage, get())}
    if not isinstance(result.outcome, Rejection):
        author = Author(model=chat.name, prompt_hash=agent.prompt_for(task, prompt).hash)
        return update | {"reply": result.outcome.model_dump(mode="json"), "author": author}
    if earlier:
        reason = (
            f"The {agent.name} ({chat.name}) gave two bad replies: {result.outcome.error}. "
            f"{result.outcome.remedy}"
        )
        update["fault"] = AgentFault(kind="bad_reply", reason=reason)
    return update | {"rejection": result.outcome.model_dump()}


def _reply_writer(agent: str, runtime: Runtime[Any]) -> Callable[[str], None] | None:
    stream = runtime.context
    if not isinstance(stream, ReplyStream) or stream.agent != agent:
        return None

    def write(reply_so_far: str) -> None:
        if stream.closed.is_set():
            raise _StreamClosedError
        runtime.stream_writer(reply_so_far)

    return write


def _prompt(agent: str, context: object, services: Services) -> Prompt:
    name = f"{agent}_prompt"
    text = getattr(context, name, None) if isinstance(context, PromptContext) else None
    if text is None or text == shipped_text(agent):
        return with_guidance(agent, services.prompts[agent], services.settings)
    return with_guidance(agent, parse_prompt(agent, text, name), services.settings)


def _spent(state: Mapping[str, Any], more: Usage, services: Services) -> Json:
    """Count it in the ledger, and return the run's usage with it. A reply outlives a full disk."""
    try:
        with services.store.database.write() as connection:
            counts.record(connection, services.owner(state), more)
    except StoreError as error:
        warnings.warn(
            f"A model call is missing from usage(). {error}", RuntimeWarning, stacklevel=2
        )
    return (Usage.model_validate(state.get("usage") or {}) + more).model_dump()


def _fault_kind(error: ModelError) -> FaultKind:
    if isinstance(error, ContextOverflowError):
        return "overflow"
    return "refused" if isinstance(error, RequestRefusedError) else "outage"
