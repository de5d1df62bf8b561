"""The share of answers that a judge marked correct, and what an answer cost."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from pydantic import BaseModel

from memorist.domain.results import AgentUsage
from memorist.evaluation.judging import Share, wilson_share
from memorist.evaluation.runs.outcomes import GivenAnswer, Ranked, by_category


class AccuracyRow(BaseModel):
    """All but `correct` are misses; it is None with no judge. The costs are means a question."""

    system: str
    category: str
    questions: int
    correct: Share | None
    partial: int
    wrong: int
    unjudged: int
    calls: float
    input_tokens: float


class Accuracy(BaseModel):
    """`tokens_estimated` is set if the endpoint left any call's tokens unreported."""

    judge: str | None
    judge_usage: AgentUsage
    tokens_estimated: bool
    rows: list[AccuracyRow]


def summarise_accuracy(
    outcomes: Sequence[Ranked], judge: str | None, judge_usage: AgentUsage
) -> Accuracy | None:
    """Return None if no question of a kind that a judge marks was answered."""
    answered = [one for one in outcomes if one.question.is_judged and one.answers()]
    if not answered:
        return None
    rows = [
        _row(system, category, [one.answers()[system] for one in group], is_judged=bool(judge))
        for system in dict.fromkeys(system for one in answered for system in one.answers())
        for category, group in by_category([one for one in answered if system in one.answers()])
    ]
    estimated = any(reply.tokens_estimated for one in answered for reply in one.answers().values())
    return Accuracy(judge=judge, judge_usage=judge_usage, tokens_estimated=estimated, rows=rows)


def _row(
    system: str, category: str, replies: Sequence[GivenAnswer], *, is_judged: bool
) -> AccuracyRow:
    grades = Counter(reply.verdict.grade if reply.verdict else None for reply in replies)
    return AccuracyRow(
        system=system,
        category=category,
        questions=len(replies),
        correct=wilson_share(grades["correct"], len(replies)) if is_judged else None,
        partial=grades["partial"],
        wrong=grades["wrong"],
        unjudged=grades[None],
        calls=fmean(reply.usage.calls for reply in replies),
        input_tokens=fmean(reply.usage.input_tokens for reply in replies),
    )
