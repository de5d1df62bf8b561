"""A host app's model on the scripted server, and a memory that tells what it was asked."""

import json
from uuid import uuid4

from langchain_openai import ChatOpenAI

from tests.support.scripted import MODEL, Raw

# The scripted server's name for a request that none of our agents sent.
HOST = "unknown"
FACT, QUESTION = "I moved to Porto last week.", "Where do I live?"


def host_model(server):
    server.always(HOST, "Noted.")
    return ChatOpenAI(model=MODEL, base_url=server.url, api_key="none", max_retries=0)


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
