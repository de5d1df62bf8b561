"""The verifier: a second look wherever code has a doubt about what another agent wrote."""

from datetime import date
from typing import Annotated, Literal

from pydantic import BaseModel

from memorist.agents.agent import Agent, numbered, quoted
from memorist.agents.replies import BadReplyError, ForEach, OptionalText, Within

Verdict = Literal["supported", "unsupported"]


class Claim(BaseModel):
    """An answer, and the memories that it cites."""

    question: str
    answer: str
    memories: list[str]
    today: date
    inference: str = ""


class Ruling(BaseModel):
    # It comes first, so that the verdict follows from it.
    reason: OptionalText = ""
    verdict: Verdict
    instead: OptionalText = ""
    """What the user is told in place of an unsupported answer."""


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


class Doubt(BaseModel):
    """A note that may not follow from its quotes, or a change that may lose something."""

    kind: Literal["note", "taste", "repeat", "merge", "replace"]
    text: str = ""
    """The note, or the text that would result from the change."""
    quotes: list[str] = []
    stored: str = ""
    new: str = ""


class Doubts(BaseModel):
    """`evidence` is what the extractor was shown, if the doubts are about its notes."""

    doubts: list[Doubt]
    evidence: str = ""


class NumberedRuling(BaseModel):
    claim: Annotated[int, Within("claims")]
    reason: OptionalText = ""
    verdict: Verdict


class Rulings(BaseModel):
    rulings: Annotated[list[NumberedRuling], ForEach("claims", "claim")]


class NoteVerifier(Agent[Doubts, Rulings]):
    """The same agent, asked about a window's notes. It has its own section of the prompt."""

    name = "verifier"
    task_type = Doubts
    reply_type = Rulings

    def section(self, task: Doubts) -> str:
        return "notes"

    def show(self, task: Doubts) -> dict[str, str]:
        return {"evidence": task.evidence, "claims": numbered(list(map(_line, task.doubts)))}

    def bounds(self, task: Doubts) -> dict[str, int]:
        return {"claims": len(task.doubts)}

    def check(self, task: Doubts, reply: Rulings) -> None:
        if sorted(ruling.claim for ruling in reply.rulings) != [*range(1, len(task.doubts) + 1)]:
            raise BadReplyError(f"give exactly one ruling for each claim, 1 to {len(task.doubts)}")


def _line(doubt: Doubt) -> str:
    if doubt.kind in ("note", "taste"):
        label = "note" if doubt.kind == "note" else "taste (supported if the ratings suggest it)"
        return f"{label}: {quoted(doubt.text)} | quotes: {', '.join(map(quoted, doubt.quotes))}"
    result = f" | result: {quoted(doubt.text)}" if doubt.text else ""
    return f"{doubt.kind}: stored: {doubt.stored} | new: {doubt.new}{result}"
