"""The recommender: for each candidate a score, a reason, and the memories behind them."""

from datetime import date
from typing import Annotated

from pydantic import BaseModel, Field

from memorist.agents.agent import Agent, numbered, quoted
from memorist.agents.replies import BadReplyError, ForEach, OptionalText, Within

TOP_SCORE = 10
_CITED = 3


class Candidate(BaseModel):
    title: str
    tags: list[str] = []
    description: str = ""
    prior: int = TOP_SCORE // 2


class Shortlist(BaseModel):
    candidates: list[Candidate] = Field(min_length=1)
    memories: list[str] = []
    request: str = ""
    today: date | None = None


class Judgement(BaseModel):
    candidate: Annotated[int, Within("candidates")]
    memories: Annotated[list[Annotated[int, Within("memories")]], Within("cited")] = []
    reason: OptionalText = ""
    score: float = Field(ge=0, le=TOP_SCORE, json_schema_extra={"type": "integer"})


class Judgements(BaseModel):
    scores: Annotated[list[Judgement], ForEach("candidates", "candidate")]

    @property
    def best(self) -> list[int]:
        """The candidates with the highest score."""
        return self._scoring(max((each.score for each in self.scores), default=0))

    @property
    def worst(self) -> list[int]:
        return self._scoring(min((each.score for each in self.scores), default=0))

    def _scoring(self, score: float) -> list[int]:
        return [each.candidate for each in self.scores if each.score == score]


class Recommender(Agent[Shortlist, Judgements]):
    name = "recommender"
    task_type = Shortlist
    reply_type = Judgements

    def show(self, task: Shortlist) -> dict[str, str]:
        # In brackets, so that a memory's number is not taken for a candidate's.
        memories = [f"[{number}] {quoted(line)}" for number, line in enumerate(task.memories, 1)]
        today = f"\n\nToday: {task.today}" if task.today else ""
        return {
            "memories": ("\n".join(memories) or "(none)") + today,
            "candidates": numbered(
                [f"{quoted(described(each))} prior {each.prior}" for each in task.candidates]
            ),
            "request": quoted(task.request) if task.request else "(none)",
        }

    def bounds(self, task: Shortlist) -> dict[str, int]:
        memories = len(task.memories)
        return {
            "candidates": len(task.candidates),
            "memories": memories,
            "cited": min(_CITED, memories),
        }

    def check(self, task: Shortlist, reply: Judgements) -> None:
        given = [each.candidate for each in reply.scores]
        for number in range(1, len(task.candidates) + 1):
            if (count := given.count(number)) != 1:
                raise BadReplyError(
                    f"candidate {number} has {count} scores. Score each of the "
                    f"{len(task.candidates)} candidates once"
                )


def described(candidate: Candidate) -> str:
    return "; ".join(
        filter(None, [candidate.title, ", ".join(candidate.tags), candidate.description])
    )
