"""Memory for a hand-built graph whose state has `messages`."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import Any, Unpack

from langchain_core.messages import BaseMessage, SystemMessage, convert_to_messages
from langchain_core.runnables import Runnable, RunnableLambda

from memorist.domain.errors import InvalidInputError
from memorist.interfaces.langchain.binding import Binding, Options
from memorist.interfaces.langchain.conversation import Conversations
from memorist.interfaces.langchain.prompting import Prompting, with_evidence, with_profile
from memorist.memory import Memory, SearchOptions

Update = dict[str, list[BaseMessage]]


class MemoryNodes:
    """Nodes that give memory to a hand-built graph whose state has `messages`.

    Recall is part of the model's node, since between nodes memories would be checkpointed.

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
        prompting = Prompting.read(max_tokens, profile, filters, template)
        self._conversations = Conversations(Binding(memory, options), prompting, wait, store_tools)

    def chat(
        self, model: Runnable[Any, Any], *, system_prompt: str | None = None
    ) -> Runnable[Any, Update]:
        """Make a node that calls a model with memories, and adds its reply to `messages`.

        Args:
            model: A LangChain chat model, or another `Runnable`.
            system_prompt: Put before the messages in each call.

        Returns:
            The node, for `add_node`.

        Raises:
            InvalidInputError: `model` is not a `Runnable`.
        """
        if not isinstance(model, Runnable):
            raise InvalidInputError("model must be a LangChain chat model, or another Runnable.")

        def chat(state: Any) -> Update:
            messages = self.prompt(state, system_prompt=system_prompt)
            with self._conversations.withholding(_messages(state)):
                return {"messages": [model.invoke(messages)]}

        async def achat(state: Any) -> Update:
            messages = await self.aprompt(state, system_prompt=system_prompt)
            with self._conversations.withholding(_messages(state)):
                return {"messages": [await model.ainvoke(messages)]}

        return RunnableLambda(chat, achat)

    def prompt(self, state: Any, *, system_prompt: str | None = None) -> list[BaseMessage]:
        """Add memories to the state's messages, for a model call in a node of your own.

        Args:
            state: The graph's state, with a list called `messages`.
            system_prompt: Put before the messages, in one system message with the profile.

        Returns:
            The messages to send. Return only the reply from your node, not these.

        Raises:
            InvalidInputError: The state has no `messages`, or the run has no `user_id`.
        """
        messages = _messages(state)
        turn = self._conversations.recall(messages)
        if system_prompt:
            messages = [SystemMessage(system_prompt), *messages]
        if not turn:
            return messages
        return with_profile(with_evidence(messages, turn.evidence), turn.profile)

    async def aprompt(self, state: Any, *, system_prompt: str | None = None) -> list[BaseMessage]:
        """Add memories to the messages of `state`, as `prompt` does, in a thread.

        It puts `system_prompt` first, in one system message with the profile.
        """
        return await asyncio.to_thread(self.prompt, state, system_prompt=system_prompt)

    def remember(self, state: Any) -> None:
        """Store the finished turn. Add this as a node after the last reply.

        Args:
            state: The graph's state, with a list called `messages`.

        Raises:
            InvalidInputError: The state has no `messages`, or the run has no `user_id`.
        """
        self._conversations.remember(_messages(state))


def _messages(state: object) -> list[BaseMessage]:
    found = (
        state.get("messages") if isinstance(state, Mapping) else getattr(state, "messages", None)
    )
    if not isinstance(found, list | tuple):
        raise InvalidInputError(
            "The graph's state has no list called 'messages'. Use MessagesState, or pass "
            '{"messages": your_list}.'
        )
    return convert_to_messages(found)
