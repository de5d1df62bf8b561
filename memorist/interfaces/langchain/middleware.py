"""Memory for an agent made by `create_agent`."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, Unpack, cast

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain_core.messages import AnyMessage
from langgraph.runtime import Runtime

from memorist.interfaces.langchain.binding import Binding, Options
from memorist.interfaces.langchain.conversation import Conversations, OpenTurn, with_context
from memorist.memory import Memory

Request = ModelRequest[Any]
Response = ModelResponse[Any]


class MemoryMiddleware(AgentMiddleware[AgentState[Any], Any]):
    """Shows the model what is remembered of the run's user, and remembers each finished turn."""

    def __init__(
        self,
        memory: Memory,
        *,
        max_tokens: int = 1500,
        wait: bool = False,
        **options: Unpack[Options],
    ) -> None:
        super().__init__()
        self._conversations = Conversations(Binding(memory, options), max_tokens, wait)

    def wrap_model_call(self, request: Request, handler: Callable[[Request], Response]) -> Response:
        turn = self._conversations.recall(request.messages)
        response = handler(_informed(request, turn))
        self._conversations.hold(turn, response.result)
        return response

    async def awrap_model_call(
        self, request: Request, handler: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        turn = await asyncio.to_thread(self._conversations.recall, request.messages)
        response = await handler(_informed(request, turn))
        self._conversations.hold(turn, response.result)
        return response

    def after_agent(self, state: AgentState[Any], runtime: Runtime[Any]) -> None:
        self._conversations.remember(state["messages"])

    async def aafter_agent(self, state: AgentState[Any], runtime: Runtime[Any]) -> None:
        await asyncio.to_thread(self._conversations.remember, state["messages"])


def _informed(request: Request, turn: OpenTurn | None) -> Request:
    return request.override(messages=cast(list[AnyMessage], with_context(request.messages, turn)))
