"""A streaming LangGraph chatbot with long-term memory. Each run is a new thread; Ctrl-D ends it.

export MEMORIST_MODEL=gpt-4.1-mini MEMORIST_API_KEY=...  # MEMORIST_BASE_URL for another server
python examples/langgraph_chatbot.py ana
"""

import os
import sys
from uuid import uuid4

from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph

from memorist import Memory
from memorist.langchain import MemoryNodes

if len(sys.argv) != 2 or not os.getenv("MEMORIST_MODEL"):
    sys.exit(__doc__)

model = ChatOpenAI(
    model=os.environ["MEMORIST_MODEL"],
    base_url=os.getenv("MEMORIST_BASE_URL") or None,
    api_key=os.getenv("MEMORIST_API_KEY") or os.getenv("OPENAI_API_KEY") or "none",
)

with Memory() as memory:
    nodes = MemoryNodes(memory)
    builder = StateGraph(MessagesState)
    builder.add_node("chat", nodes.chat(model, system_prompt="Be helpful and brief."))
    builder.add_node("remember", nodes.remember)
    builder.add_edge(START, "chat")
    builder.add_edge("chat", "remember")
    graph = builder.compile(checkpointer=InMemorySaver())

    config = {"configurable": {"thread_id": str(uuid4()), "user_id": sys.argv[1]}}
    print("Say something.", file=sys.stderr)
    for line in filter(None, map(str.strip, sys.stdin)):
        for piece, _ in graph.stream({"messages": [line]}, config, stream_mode="messages"):
            print(piece.text, end="", flush=True)
        print()
    memory.flush()  # Distil now what would otherwise wait for the next run.
