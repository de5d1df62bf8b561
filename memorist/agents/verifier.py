"""The verifier: a second look at whether the cited memories bear out a doubtful answer."""

from datetime import date
from typing import Literal

from pydantic import BaseModel

from memorist.agents.agent import Agent, numbered, quoted
from memorist.agents.replies import OptionalText


class Claim(BaseModel):
    question: str
    answer: str
    memories: list[str]
    today: date
    inference: str = ""


class Ruling(BaseModel):
    # It comes first, so that the verdict follows from it.
    reason: OptionalText = ""
    verdict: Literal["supported", "unsupported"]


class Verifier(Agent[Claim, Ruling]):
    name = "verifier"
    task_type = Claim
    reply_type = Ruling

    def show(self, task: Claim) -> dict[str, str]:
        return {
            "memories": numbered(task.memories),
            "today": task.today.isoformat(),
            "question": quoted(task.question),
            "answer": quoted(task.answer),
            "inference": quoted(task.inference) if task.inference else "(none)",
        }

    def bounds(self, task: Claim) -> dict[str, int]:
        return {}
