"""Host apps with a model on the scripted server, and a memory that tells what it was asked."""

import json
from uuid import uuid4

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from memorist.langchain import MemoryMiddleware, MemoryNodes
from tests.support.scripted import MODEL, Raw

# The scripted server's name for a request that none of our agents sent.
HOST = "unknown"
FACT, QUESTION = "I moved to Porto last week.", "Where do I live?"


def host_model(server):
    server.always(HOST, "Noted.")
    return ChatOpenAI(model=MODEL, base_url=server.url, api_key="none", max_retries=0)


def weather() -> str:
    """Today's weather."""
    return "Sunny"


def agent(server, memory, *others, schema=None, saved=True, **options):
    return create_agent(
        host_model(server),
        [weather],
        system_prompt="Be brief.",
        middleware=[MemoryMiddleware(memory, **options), *others],
        context_schema=schema,
        checkpointer=InMemorySaver() if saved else None,
    )


def graph(server, memory, **options):
    nodes, builder = MemoryNodes(memory, **options), StateGraph(MessagesState)
    builder.add_node("chat", nodes.chat(host_model(server), system_prompt="Be brief."))
    builder.add_node("tools", ToolNode([weather])).add_node("remember", nodes.remember)
    builder.add_edge(START, "chat").add_edge("tools", "chat")
    builder.add_conditional_edges(
        "chat", tools_condition, {"tools": "tools", "__end__": "remember"}
    )
    return builder.compile(checkpointer=InMemorySaver())


def calling(name, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    call = {"id": f"call_{uuid4().hex}", "type": "function", "function": function}
    message = {"role": "assistant", "content": None, "tool_calls": [call]}
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls"}
    return Raw(json.dumps({"id": uuid4().hex, "model": MODEL, "choices": [choice]}))


def shown(server):
    """What the host's model saw last."""
    return server.requests_of(HOST)[-1].text


def texts(memory, user_id, **where):
    return [source.text for source in memory.sources(user_id=user_id, **where)]


def thread(name, **configurable):
    return {"configurable": {"thread_id": name, **configurable}}


class Watched:
    def __init__(self, memory):
        self._memory, self.calls = memory, []

    def __getattr__(self, name):
        def call(*arguments, **keywords):
            self.calls.append((name, arguments))
            return getattr(self._memory, name)(*arguments, **keywords)

        return call

    def given(self, name):
        return [arguments[0] for called, arguments in self.calls if called == name]
