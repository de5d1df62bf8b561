"""A `create_agent` app with long-term memory. Each run is a new thread; Ctrl-D ends it.

export MEMORIST_MODEL=gpt-4.1-mini MEMORIST_API_KEY=...  # MEMORIST_BASE_URL for another server
python examples/create_agent_app.py ana
"""

import os
import sys
from dataclasses import dataclass
from uuid import uuid4

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver

from memorist import Memory
from memorist.langchain import MemoryMiddleware


@dataclass
class Context:
    user_id: str


if len(sys.argv) != 2 or not os.getenv("MEMORIST_MODEL"):
    sys.exit(__doc__)

model = ChatOpenAI(
    model=os.environ["MEMORIST_MODEL"],
    base_url=os.getenv("MEMORIST_BASE_URL") or None,
    api_key=os.getenv("MEMORIST_API_KEY") or os.getenv("OPENAI_API_KEY") or "none",
)

with Memory() as memory:
    agent = create_agent(
        model,
        system_prompt="You are a helpful assistant. Answer briefly.",
        middleware=[MemoryMiddleware(memory)],
        context_schema=Context,
        checkpointer=InMemorySaver(),
    )
    thread = {"configurable": {"thread_id": str(uuid4())}}
    print("Say something.", file=sys.stderr)
    for line in filter(None, map(str.strip, sys.stdin)):
        result = agent.invoke({"messages": [line]}, thread, context=Context(user_id=sys.argv[1]))
        print(result["messages"][-1].text, flush=True)
    memory.flush()  # Distil now what would otherwise wait for the next run.
