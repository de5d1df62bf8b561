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
    """Shows the model what is remembered of the run's user, and remembers each finished turn.

    Give it to `create_agent`, first in the list. The user is the `user_id` in the run's context or
    config. If memory is down, the model is called without it.

    Args:
        memory: A `Memory` or a `RemoteMemory`.
        max_tokens: The most that the memories may take in a prompt.
        wait: Whether to distil a turn before the run returns, rather than in the background.
        **options: `user_id`, `namespace`, `mode` and `on_error`. See `Options`.

    Raises:
        InvalidInputError: An argument or option cannot be used.
    """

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
        """Call `handler` with memories put into `request`. The agent's state never holds them."""
        turn = self._conversations.recall(request.messages)
        response = handler(_informed(request, turn))
        self._conversations.hold(turn, response.result)
        return response

    async def awrap_model_call(
        self, request: Request, handler: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        """Await `handler` with memories put into `request`, as `wrap_model_call` does."""
        turn = await asyncio.to_thread(self._conversations.recall, request.messages)
        response = await handler(_informed(request, turn))
        self._conversations.hold(turn, response.result)
        return response

    def after_agent(self, state: AgentState[Any], runtime: Runtime[Any]) -> None:
        """Store the finished turn from `state`. `runtime` is not used."""
        self._conversations.remember(state["messages"])

    async def aafter_agent(self, state: AgentState[Any], runtime: Runtime[Any]) -> None:
        """Store the finished turn from `state`, in a thread. `runtime` is not used."""
        await asyncio.to_thread(self._conversations.remember, state["messages"])


def _informed(request: Request, turn: OpenTurn | None) -> Request:
    return request.override(messages=cast(list[AnyMessage], with_context(request.messages, turn)))
