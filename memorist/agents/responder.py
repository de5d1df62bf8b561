"""The responder: an answer from numbered memories, with citations that code checks."""

import re
from datetime import date
from typing import Annotated

from pydantic import BaseModel

from memorist.agents.agent import Agent, numbered, quoted
from memorist.agents.replies import BadReplyError, Within
from memorist.retrieval.dates import find_periods
from memorist.retrieval.differences import names
from memorist.retrieval.terms import terms

_UNKNOWN = re.compile(r"(unknown|i (do not|don.t) know)\.?", re.IGNORECASE)
_STYLES = {
    "concise": "as few words as answer the question",
    "detailed": "full sentences, with the dates and details that matter",
}


class Evidence(BaseModel):
    line: str
    # Whether it resembles the question at all; the model is not told.
    relevant: bool = True


class Question(BaseModel):
    question: str
    memories: list[Evidence]
    history: list[tuple[str, str]] = []
    today: date
    style: str = "concise"
    languages: list[str] = ["en"]


class Response(BaseModel):
    answer: str
    citations: Annotated[list[Annotated[int, Within("memories")]], Within("memories")]

    @property
    def abstains(self) -> bool:
        return not self.citations or _UNKNOWN.fullmatch(self.answer.strip()) is not None


class Responder(Agent[Question, Response]):
    name = "responder"
    task_type = Question
    reply_type = Response

    def show(self, task: Question) -> dict[str, str]:
        turns = "".join(f"{role}: {quoted(text)}\n" for role, text in task.history)
        return {
            "memories": numbered([memory.line for memory in task.memories]),
            "history": f"The conversation so far:\n{turns}" if turns else "",
            "today": task.today.isoformat(),
            "style": _STYLES[task.style],
            "question": quoted(task.question),
        }

    def bounds(self, task: Question) -> dict[str, int]:
        return {"memories": len(task.memories)}

    def check(self, task: Question, reply: Response) -> None:
        if reply.abstains:
            return
        if not any(character.isalnum() for character in reply.answer):
            raise BadReplyError("the answer is empty")
        if not upheld_citations(task, reply):
            raise BadReplyError(
                "the cited memories do not show that answer. Cite those that do and say what they "
                "state, or cite none"
            )


def upheld_citations(task: Question, reply: Response) -> list[int]:
    """Those that share the answer's words, or that an inferred answer could follow from."""

    def words(text: str) -> set[str]:
        return set(terms(text, task.languages))

    if reply.abstains:
        return []
    memories = dict(enumerate(task.memories, 1))
    cited = list(dict.fromkeys(reply.citations))
    asked = words(task.question)
    claimed = words(reply.answer) - asked
    echoed = {number for number in cited if claimed & words(memories[number].line)}
    if claimed and not echoed:
        # Small models miscount: the answer may stand, word for word, in another memory.
        holding = [n for n, m in memories.items() if m.relevant and claimed <= words(m.line)]
        if holding or words(" ".join(names(_undated(reply.answer, task)))) - asked:
            return holding[:1]
    return [number for number in cited if number in echoed or memories[number].relevant]


def _undated(answer: str, task: Question) -> str:
    """A date may be worked out, so its month is no unseen name."""
    for period in reversed(find_periods(answer, task.today, task.languages)):
        answer = answer[: period.span[0]] + answer[period.span[1] :]
    return answer
