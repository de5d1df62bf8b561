"""A shop's support bot with a memory of its own design. Each run is a ticket; Ctrl-D ends it.

export MEMORIST_MODEL=gpt-4.1-mini MEMORIST_API_KEY=...  # MEMORIST_BASE_URL for another server
python examples/support_bot.py ana
"""

import os
import sys
from typing import Literal
from uuid import uuid4

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import BaseModel, Field

from memorist import Memory
from memorist.langchain import MemoryMiddleware

INSTRUCTIONS = "Track orders, sizes and what went wrong. Ignore small talk."
CATEGORIES = {
    "orders": "Purchases, deliveries, returns and sizes",
    "account": "Their plan, billing and contact details",
    "health": "Allergies and medical conditions",
}


class Customer(BaseModel):
    plan: Literal["free", "plus", "pro"] | None = None
    language: str | None = Field(None, description="For replies, as a two-letter code")
    shoe_size: int | None = Field(None, description="Their own, in EU sizes")
    allergies: list[str] = []


def refund(order: str) -> str:
    """Refund an order."""
    return f"Order {order} was refunded to the original card."


if len(sys.argv) != 2 or not os.getenv("MEMORIST_MODEL"):
    sys.exit(__doc__)

user, ticket = sys.argv[1], str(uuid4())
model = ChatOpenAI(
    model=os.environ["MEMORIST_MODEL"],
    base_url=os.getenv("MEMORIST_BASE_URL") or None,
    api_key=os.getenv("MEMORIST_API_KEY") or os.getenv("OPENAI_API_KEY") or "none",
)

with Memory(instructions=INSTRUCTIONS, categories=CATEGORIES, profile_schema=Customer) as memory:
    if not memory.sources(user_id="team"):
        memory.add_facts("Refunds over 200 euros need a manager.", user_id="team")
        memory.add_facts("Returns are free in the sale.", user_id="team", expires_at="2099-01-31")
    agent = create_agent(
        model,
        [refund],
        system_prompt="You are a shoe shop's support agent. Answer briefly.",
        middleware=[MemoryMiddleware(memory, store_tools=["refund"])],
        checkpointer=InMemorySaver(),
    )
    thread = {"configurable": {"thread_id": ticket}}
    run = {
        "user_id": user,
        "also_read": [{"user_id": "team"}],
        "memory_metadata": {"channel": "chat", "priority": 2},
    }
    print("How can we help?", file=sys.stderr)
    for line in filter(None, map(str.strip, sys.stdin)):
        result = agent.invoke({"messages": [line]}, thread, context=run)
        print(result["messages"][-1].text, flush=True)
    memory.flush()  # Distil now what would otherwise wait for the next run.

    profile = memory.profile(user_id=user)
    print(f"Customer: {profile.data}")
    for field, notes in profile.fields.items():
        print(f"  {field}, from: {notes[-1].quotes[0].text}")
    for note in memory.notes(user_id=user, categories="orders", where={"priority": {"$gte": 2}}):
        print(f"Urgent: {note.text}")
    if memory.sources(user_id=user, session_id=ticket):
        preview = memory.redistil(user_id=user, session_id=ticket, dry_run=True)
        print(f"A second reading: {', '.join(change.action for change in preview.changes)}")
    print(f"Model calls for this customer's memory: {memory.usage(user_id=user).calls}")
