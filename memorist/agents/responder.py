"""The responder: an answer from numbered memories, or what it would take to give one."""

import re
from collections.abc import Iterator, Sequence
from datetime import date
from typing import Annotated, Literal

from pydantic import BaseModel

from memorist.agents.agent import Agent, quoted
from memorist.agents.replies import BadReplyError, OptionalText, Within

NO_ANSWER = "unknown"
"""What some models write in place of a sentence that says so."""
_NOTHING = re.compile(r"\W*(|none|no|nothing|null|n/a|false)\W*", re.IGNORECASE)
_STAMP = re.compile(r"\[[^\]]*\] ")
_STYLES = {
    "concise": "as few words as answer all of the question",
    "detailed": "full sentences, with the dates and details that matter",
}


class Evidence(BaseModel):
    line: str
    heading: str | None = None
    """Set on the first line of a group. A conversation's is empty."""


class ResponderTask(BaseModel):
    question: str
    memories: list[Evidence]
    history: list[tuple[str, str]] = []
    today: date
    style: str = "concise"
    searched: list[str] = []
    """What the planner has done so far, with the results."""


class Response(BaseModel):
    # These two come first, so that the answer follows from them.
    inference: OptionalText = ""
    missing: OptionalText = ""
    basis: Literal["memory", "general", "none"] = "memory"
    answer: str
    citations: Annotated[list[Annotated[int, Within("memories")]], Within("memories")]

    @property
    def abstains(self) -> bool:
        if self.basis == "none" or self.is_wordless:
            return True
        return self.basis == "memory" and not self.citations

    @property
    def is_wordless(self) -> bool:
        return self.answer.strip(" .\n").lower() in ("", NO_ANSWER)


def is_missing(missing: str) -> bool:
    """Whether a reply's `missing` names something, and is not just a word for nothing."""
    return not _NOTHING.fullmatch(missing)


class Responder(Agent[ResponderTask, Response]):
    name = "responder"
    task_type = ResponderTask
    reply_type = Response

    def show(self, task: ResponderTask) -> dict[str, str]:
        turns = "".join(f"{role}: {quoted(text)}\n" for role, text in task.history)
        searched = ["", "Further searches so far:", *(f"- {one}" for one in task.searched)]
        return {
            "memories": "\n".join([*_grouped(task.memories), *searched * bool(task.searched)]),
            "history": f"The conversation so far:\n{turns}" if turns else "",
            "today": task.today.isoformat(),
            "style": _STYLES[task.style],
            "question": quoted(task.question),
        }

    def bounds(self, task: ResponderTask) -> dict[str, int]:
        return {"memories": len(task.memories)}

    def check(self, task: ResponderTask, reply: Response) -> None:
        has_words = any(character.isalnum() for character in reply.answer)
        if reply.citations and reply.basis != "none" and not has_words:
            raise BadReplyError("the answer is empty")


def _grouped(memories: Sequence[Evidence]) -> Iterator[str]:
    """Number the lines. To save tokens, a date is not repeated within a group."""
    last = ""
    for number, memory in enumerate(memories, 1):
        if memory.heading is not None:
            yield from [""] * (number > 1) + [memory.heading] * bool(memory.heading)
            last = ""
        stamp = match[0] if (match := _STAMP.match(memory.line)) else ""
        is_repeated = stamp == last and "superseded" not in stamp
        yield f"{number}. {memory.line.removeprefix(stamp) if is_repeated else memory.line}"
        last = stamp
