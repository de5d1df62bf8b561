"""What a run observed, question by question, before anything is averaged."""

from dataclasses import dataclass, field

from pydantic import BaseModel

from memorist.domain.results import Answer, Usage
from memorist.evaluation.datasets.common import BenchmarkQuestion
from memorist.evaluation.runs.contexts import ContextScore
from memorist.workflows.tune.metrics import list_f1, token_f1

DEPTHS = (5, 10, 30)
PLAIN, WITH_NOTES = "Memorist", "Memorist with notes"
DESCRIPTIVE = "Memorist on descriptions"


class Reply(BaseModel):
    """An answer that the model failed to give is neither generated nor an abstention."""

    text: str
    generated: bool
    abstained: bool
    cited: list[str]
    f1: float | None

    @classmethod
    def judged(cls, answer: Answer, question: BenchmarkQuestion) -> "Reply":
        f1 = None
        if question.answer is not None:
            measure = list_f1 if question.answer_is_list else token_f1
            attempted = answer.generated and not answer.abstained
            f1 = measure(answer.text, question.answer) if attempted else 0.0
        cited = {source_id for hit in answer.citations for source_id in hit.source_ids}
        return cls(
            text=answer.text,
            generated=answer.generated,
            abstained=answer.abstained,
            cited=sorted(cited),
            f1=f1,
        )


class Ranked(BaseModel):
    """`rankings` holds each system's source ids, best first, and `contexts` what it would show."""

    question: BenchmarkQuestion
    rankings: dict[str, list[str]] = {}
    contexts: dict[str, ContextScore] = {}


class QuestionResult(Ranked):
    conversation: str
    held_out: bool
    reply: Reply | None = None


class NoteCounts(BaseModel):
    """`grounded` notes quote, word for word, a turn that they cite."""

    notes: int = 0
    grounded: int = 0
    refused_as_ungrounded: int = 0
    turns_not_distilled: int = 0


@dataclass
class Run:
    outcomes: list[QuestionResult] = field(default_factory=list)
    notes: NoteCounts | None = None
    usage: Usage = field(default_factory=Usage)
