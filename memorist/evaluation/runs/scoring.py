"""ATM-Bench's question-type score: figures by matching, lists by overlap, the rest by a judge."""

import re

from memorist.domain.results import Answer
from memorist.evaluation.datasets.archives import LIST, NUMBER
from memorist.evaluation.datasets.common import BenchmarkQuestion
from memorist.evaluation.runs.figures import same_figures
from memorist.evaluation.runs.outcomes import GivenAnswer
from memorist.workflows.tune.metrics import jaccard, ranked_sources

_UNANSWERABLE = re.compile(
    r"\W*(?:unknown|unanswerable|n/a|not (?:known|available|mentioned)|cannot be determined"
    r"|(?:no|insufficient|not enough) (?:information|evidence))\W*",
    re.IGNORECASE,
)


class Scored(GivenAnswer):
    """`score` is None while it waits for a judge's verdict."""

    score: float | None = None


def scored(answer: Answer, question: BenchmarkQuestion, *, tokens_estimated: bool) -> Scored:
    reply = Scored(
        **answer.model_dump(include={"text", "generated", "abstained", "usage"}),
        cited=ranked_sources(answer.citations),
        tokens_estimated=tokens_estimated,
    )
    reply.score = score_of(reply, question)
    return reply


def listed_ids(text: str) -> set[str]:
    parts = (part.strip(" .'\"[]") for part in re.split(r"[,;\n]|\sand\s", text))
    return set(filter(None, parts))


def score_of(answer: GivenAnswer, question: BenchmarkQuestion) -> float | None:
    gold = question.answer or ""
    if not gold or _UNANSWERABLE.fullmatch(gold):
        return float(answer.abstained)
    if question.category == LIST:
        return jaccard(answer.cited, listed_ids(gold))
    # Evidence that is quoted because the model failed is no answer, whatever it holds.
    if answer.abstained or not answer.generated:
        return 0.0
    if question.category == NUMBER:
        return float(same_figures(answer.text, gold))
    return None if answer.verdict is None else float(answer.verdict.grade == "correct")
