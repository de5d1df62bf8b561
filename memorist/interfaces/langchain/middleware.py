"""Memory for an agent made by `create_agent`."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import fields
from typing import Any, Unpack

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langgraph.runtime import Runtime

from memorist.interfaces.langchain.binding import Binding, Options
from memorist.interfaces.langchain.conversation import Conversations, OpenTurn
from memorist.interfaces.langchain.prompting import (
    Prompting,
    is_system,
    with_evidence,
    with_profile,
)
from memorist.memory import Memory, SearchOptions

Request = ModelRequest[Any]
Response = ModelResponse[Any]


class MemoryMiddleware(AgentMiddleware[AgentState[Any], Any]):
    """Shows the model what is remembered of the run's user, and remembers each finished turn.

    Give it to `create_agent`, first in the list. The user is the `user_id` in the run's context or
    config. If memory is down, the model is called without it.

    Args:
        memory: A `Memory` or a `RemoteMemory`.
        max_tokens: The most that the memories may take in a prompt.
        profile: Whether to put the user's profile in the system message.
        filters: What narrows the profile and the evidence, as for `context`.
        template: Your own words around the evidence, which takes the place of `{context}`.
        wait: Whether to distil a turn before the run returns, rather than in the background.
        store_tools: The names of tools whose results to store, as sources that are not the user's.
        **options: `user_id`, `namespace`, `mode`, `on_error` and others. See `Options`.

    Raises:
        InvalidInputError: An argument or option cannot be used.
    """

    def __init__(
        self,
        memory: Memory,
        *,
        max_tokens: int = 1500,
        profile: bool = True,
        filters: SearchOptions | None = None,
        template: str | None = None,
        wait: bool = False,
        store_tools: Sequence[str] = (),
        **options: Unpack[Options],
    ) -> None:
        super().__init__()
        prompting = Prompting.read(max_tokens, profile, filters, template)
        self._conversations = Conversations(Binding(memory, options), prompting, wait, store_tools)

    def wrap_model_call(self, request: Request, handler: Callable[[Request], Response]) -> Response:
        """Call `handler` with memories put into `request`. The agent's state never holds them."""
        turn = self._begin(request)
        with self._conversations.withholding(request.messages):
            response = handler(_informed(request, turn))
        self._conversations.hold(turn, response.result)
        return response

    async def awrap_model_call(
        self, request: Request, handler: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        """Await `handler` with memories put into `request`, as `wrap_model_call` does."""
        turn = await asyncio.to_thread(self._begin, request)
        with self._conversations.withholding(request.messages):
            response = await handler(_informed(request, turn))
        self._conversations.hold(turn, response.result)
        return response

    def after_agent(self, state: AgentState[Any], runtime: Runtime[Any]) -> None:
        """Store the finished turn from `state`. `runtime` is not used."""
        self._conversations.remember(state["messages"], only_models=True)

    async def aafter_agent(self, state: AgentState[Any], runtime: Runtime[Any]) -> None:
        """Store the finished turn from `state`, in a thread. `runtime` is not used."""
        await asyncio.to_thread(self.after_agent, state, runtime)

    def _begin(self, request: Request) -> OpenTurn | None:
        turn = self._conversations.recall(request.messages)
        self._conversations.remember_question(turn, request.messages)
        return turn


class _ProfiledRequest(ModelRequest[Any]):
    """A request that keeps the profile when later middleware replaces its system message."""

    profile: str

    def override(self, **overrides: Any) -> Request:
        return _profiled(super().override(**overrides), self.profile)


def _informed(request: Request, turn: OpenTurn | None) -> Request:
    if not turn:
        return request
    messages: list[Any] = with_evidence(request.messages, turn.evidence)
    request = request.override(messages=messages)
    return _profiled(request, turn.profile) if turn.profile else request


def _profiled(request: Request, profile: str) -> Request:
    given = {field.name: getattr(request, field.name) for field in fields(request)}
    system = request.system_message
    prompt = [*([system] if system else []), *request.messages]
    if not any(profile in m.text for m in prompt[:2] if is_system(m)):
        given["system_message"], *given["messages"] = with_profile(prompt, profile)
    profiled = _ProfiledRequest(**given)
    # A request warns of any plain assignment.
    object.__setattr__(profiled, "profile", profile)
    return profiled
