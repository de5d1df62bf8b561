"""Each way in which a chat app's turn reaches a memory, behind one signature.

A door takes the messages that the app sends, its thread's id, and the model's reply, which is None
if the call fails. It returns what the model was shown.
"""

import asyncio
from contextlib import ExitStack, contextmanager, suppress

import httpx
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from mcp import Client

from memorist.interfaces.mcp.server import create_server
from memorist.interfaces.mcp.tools import Access
from memorist.langchain import MemoryMiddleware
from tests.support.serving import serving
from tests.support.upstream import Sent, Upstream, whole


class DownError(Exception):
    pass


class Host(BaseChatModel):
    reply: str | None = None
    shown: list = []  # noqa: RUF012
    _llm_type = property(lambda self: "host")

    def _generate(self, messages, stop=None, run_manager=None, **_):
        self.shown = [message.text for message in messages]
        if self.reply is None:
            raise DownError
        return ChatResult(generations=[ChatGeneration(message=AIMessage(self.reply))])


@contextmanager
def open_doors(open_memory):
    """Yield a memory and its doors by name."""
    with ExitStack() as stack:
        upstream = stack.enter_context(Upstream())
        memory = open_memory(base_url=upstream.url)
        url = stack.enter_context(serving(memory))
        http = stack.enter_context(httpx.Client(base_url=url, trust_env=False, timeout=60))
        agent = create_agent(host := Host(), middleware=[MemoryMiddleware(memory)])

        def remember(user_id, messages, thread, reply):
            if reply:
                chat = [*messages, {"role": "assistant", "content": reply}]
                memory.remember(chat, user_id=user_id, session_id=thread)

        def mcp(user_id, messages, thread, reply):
            async def call():
                server = create_server(lambda: memory, Access(user_id))
                chat = [*messages, {"role": "assistant", "content": reply}]
                async with Client(server) as session:
                    given = {"messages": chat, "session_id": thread}
                    assert not (await session.call_tool("remember", given)).is_error

            if reply:
                asyncio.run(call())

        def middleware(user_id, messages, thread, reply, mode="on"):
            host.reply, run = reply, {"user_id": user_id, "thread_id": thread, "memory_mode": mode}
            with suppress(DownError):
                agent.invoke({"messages": messages}, context=run)
            return "\n".join(host.shown)

        def proxy(user_id, messages, thread, reply, mode="on"):
            upstream.script = [whole(reply) if reply else Sent([b"{}"], status=429)]
            body = {"user": user_id, "messages": messages}
            body["memorist"] = {"session_id": thread, "mode": mode}
            assert "x-memorist-fault" not in http.post("/v1/chat/completions", json=body).headers
            return "\n".join(message["content"] for message in upstream.got[-1].body["messages"])

        yield memory, {door.__name__: door for door in (remember, mcp, middleware, proxy)}
