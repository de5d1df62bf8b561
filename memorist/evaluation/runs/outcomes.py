"""What a run observed, question by question, before anything is averaged."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeVar

from pydantic import BaseModel, Field

from memorist.domain.results import Answer, Usage
from memorist.evaluation.datasets.common import BenchmarkQuestion
from memorist.evaluation.runs.contexts import ContextScore
from memorist.prompt_tests.reading import FileEntry
from memorist.workflows.tune.metrics import list_f1, token_f1

ALL = "all"
DEPTHS = (5, 10, 30)
PLAIN, WITH_NOTES = "Memorist", "Memorist with notes"
DESCRIPTIVE = "Memorist on descriptions"


Grade = Literal["correct", "partial", "wrong"]


class Verdict(BaseModel):
    grade: Grade
    reason: str


class GivenAnswer(BaseModel):
    """An answer that the model failed to give is neither generated nor an abstention."""

    text: str
    generated: bool
    abstained: bool
    cited: list[str]
    usage: Usage
    tokens_estimated: bool = False
    verdict: Verdict | None = None


class Reply(GivenAnswer):
    f1: float | None

    @classmethod
    def of(cls, answer: Answer, question: BenchmarkQuestion, *, tokens_estimated: bool) -> "Reply":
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
            usage=answer.usage,
            tokens_estimated=tokens_estimated,
            f1=f1,
        )


class Ranked(FileEntry):
    """`rankings` holds each system's source ids, best first, and `contexts` what it would show."""

    question: BenchmarkQuestion
    rankings: dict[str, list[str]] = Field(default_factory=dict)
    contexts: dict[str, ContextScore] = Field(default_factory=dict)

    def answers(self) -> Mapping[str, GivenAnswer]:
        """Return each system's answer to the question."""
        return {}

    def mark(self, system: str, verdict: Verdict | None) -> None:
        self.answers()[system].verdict = verdict


SomeOutcome = TypeVar("SomeOutcome", bound=Ranked)


def by_category(outcomes: Sequence[SomeOutcome]) -> Iterator[tuple[str, Sequence[SomeOutcome]]]:
    if outcomes:
        yield ALL, outcomes
    for category in sorted({outcome.question.category for outcome in outcomes}):
        yield category, [outcome for outcome in outcomes if outcome.question.category == category]


class QuestionResult(Ranked):
    conversation: str
    held_out: bool
    reply: Reply | None = None

    def answers(self) -> Mapping[str, GivenAnswer]:
        return {PLAIN: self.reply} if self.reply else {}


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
