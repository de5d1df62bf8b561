"""The planner: where to look for what a question needs and the memories so far lack."""

from datetime import date
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from memorist.agents.agent import Agent, numbered, quoted
from memorist.agents.replies import BadReplyError, OptionalText, Within

_QUERY_CHARS = 200

Surroundings = Literal["turns", "session", "day", "links", "history"]


class Gap(BaseModel):
    """With no memories, the task is to split the question into sub-questions."""

    question: str
    memories: list[str] = []
    missing: str = ""
    searched: list[str] = []
    today: date | None = None
    kinds: list[str] = []
    """The kinds of record that there are."""
    rewrites: list[str] = []
    """How the policy's rules want such a question reworded."""
    most: int = Field(3, ge=1)


class FilteredSearch(BaseModel):
    query: OptionalText = ""
    since: OptionalText = ""
    until: OptionalText = ""
    kinds: list[str] = []
    list_all: bool = False


class Opening(BaseModel):
    memory: Annotated[int, Within("memories")]
    what: Surroundings


class Plan(BaseModel):
    queries: Annotated[list[str], Within("actions")]
    filtered: Annotated[list[FilteredSearch], Within("actions")] = []
    open: Annotated[list[Opening], Within("actions")] = []


class Planner(Agent[Gap, Plan]):
    name = "planner"
    task_type = Gap
    reply_type = Plan

    def show(self, task: Gap) -> dict[str, str]:
        found = [numbered(task.memories) or "(nothing)", ""]
        found += [f"Today: {task.today}"] * bool(task.today)
        found += [f"Kinds: {', '.join(map(quoted, task.kinds))}"] * bool(task.kinds)
        return {
            "memories": "\n".join(found).strip(),
            "searched": "".join(f"\n- {one}" for one in task.searched) or "(nothing)",
            "missing": (quoted(task.missing) if task.missing else "(not stated)")
            + "".join(f"\nWord the queries like this: {quoted(how)}" for how in task.rewrites),
            "most": str(task.most),
            "question": quoted(task.question),
        }

    def bounds(self, task: Gap) -> dict[str, int]:
        return {"actions": task.most, "memories": len(task.memories)}

    def check(self, task: Gap, reply: Plan) -> None:
        queries = [*reply.queries, *(search.query for search in reply.filtered)]
        if any(len(query) > _QUERY_CHARS for query in queries):
            raise BadReplyError("a query is too long. Keep each to a few words")
        for search in reply.filtered:
            try:
                days = [date.fromisoformat(day) for day in (search.since, search.until) if day]
            except ValueError:
                raise BadReplyError('write since and until as YYYY-MM-DD, or as ""') from None
            if days != sorted(days):
                raise BadReplyError("since is after until")
