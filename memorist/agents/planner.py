"""The planner: a few searches for what a question needs and the memories so far lack."""

from typing import Annotated

from pydantic import BaseModel, Field

from memorist.agents.agent import Agent, numbered, quoted
from memorist.agents.replies import BadReplyError, Within
from memorist.text.terms import tokens

_QUERY_CHARS = 200


class Gap(BaseModel):
    """With no memories, the task is to split the question into sub-questions."""

    question: str
    memories: list[str] = []
    missing: str = ""
    searched: list[str] = []
    # How the policy's rules want such a question reworded.
    rewrites: list[str] = []
    most: int = Field(3, ge=1)


class Plan(BaseModel):
    queries: Annotated[list[str], Within("queries")]


class Planner(Agent[Gap, Plan]):
    name = "planner"
    task_type = Gap
    reply_type = Plan

    def show(self, task: Gap) -> dict[str, str]:
        return {
            "memories": numbered(task.memories) or "(nothing)",
            "searched": ", ".join(map(quoted, task.searched)) or "(nothing)",
            "missing": (quoted(task.missing) if task.missing else "(not stated)")
            + "".join(f"\nWord the queries like this: {quoted(how)}" for how in task.rewrites),
            "most": str(task.most),
            "question": quoted(task.question),
        }

    def bounds(self, task: Gap) -> dict[str, int]:
        return {"queries": task.most}

    def check(self, task: Gap, reply: Plan) -> None:
        if any(len(query) > _QUERY_CHARS for query in reply.queries):
            raise BadReplyError("a query is too long. Keep each to a few words")


def new_queries(task: Gap, reply: Plan) -> list[str]:
    """Those that have words and were not tried before, up to the task's limit."""
    seen, queries = {frozenset(tokens(query)) for query in ("", *task.searched)}, []
    for query in reply.queries:
        if (words := frozenset(tokens(query))) not in seen:
            seen.add(words)
            queries.append(query.strip())
    return queries[: task.most]
