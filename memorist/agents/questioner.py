"""The questioner: questions that one user's own sources answer, to tune retrieval on."""

from typing import Annotated

from pydantic import BaseModel, Field

from memorist.agents.agent import Agent, numbered, quoted
from memorist.agents.replies import BadReplyError, Within
from memorist.text.terms import tokens

_QUESTION_CHARS = 300
_COPIED_WORDS = 6


class Excerpt(BaseModel):
    source_id: str
    text: str
    author: str = "user"
    day: str = "undated"


class Excerpts(BaseModel):
    records: list[Excerpt] = Field(min_length=1)


class Written(BaseModel):
    record: Annotated[int, Within("records")]
    question: str
    answer: str


class Quiz(BaseModel):
    questions: Annotated[list[Written], Within("records")]


class Questioner(Agent[Excerpts, Quiz]):
    name = "questioner"
    task_type = Excerpts
    reply_type = Quiz

    def show(self, task: Excerpts) -> dict[str, str]:
        lines = [f"[{one.day}] {quoted(one.author)}: {quoted(one.text)}" for one in task.records]
        return {"records": numbered(lines)}

    def bounds(self, task: Excerpts) -> dict[str, int]:
        return {"records": len(task.records)}

    def check(self, task: Excerpts, reply: Quiz) -> None:
        if reply.questions and not usable(task, reply):
            raise BadReplyError("ask in your own words, and take each answer from its record")


def usable(task: Excerpts, reply: Quiz) -> list[Written]:
    """One for each record. Its answer is in the record, and its question is no copy of it."""
    kept: dict[int, Written] = {}
    for written in reply.questions:
        record = task.records[written.record - 1]
        said, asked = list(tokens(record.text)), list(tokens(written.question))
        known = {*said, *tokens(f"{record.author} {record.day}")}
        is_answered = known.intersection(tokens(written.answer)).difference(asked)
        is_copy = asked == said or not _runs(asked).isdisjoint(_runs(said))
        if asked and is_answered and not is_copy and len(written.question) <= _QUESTION_CHARS:
            kept.setdefault(written.record, written)
    return list(kept.values())


def _runs(words: list[str]) -> set[tuple[str, ...]]:
    starts = range(len(words) - _COPIED_WORDS + 1)
    return {tuple(words[start : start + _COPIED_WORDS]) for start in starts}
