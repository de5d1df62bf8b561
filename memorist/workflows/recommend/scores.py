"""From the recommender's replies to a ranking in which every candidate stands once."""

from collections.abc import Sequence

from memorist.agents.recommender import (
    TOP_SCORE,
    Judgement,
    Judgements,
)
from memorist.domain.results import Recommendation
from memorist.services import Services
from memorist.workflows.common.state import Json
from memorist.workflows.common.synthesis import Line
from memorist.workflows.recommend.agent_inputs import grade, next_batch
from memorist.workflows.recommend.recall import dumped
from memorist.workflows.recommend.state import RecommendState, recommendations_of

# What the recommender never saw passes only what it advises against.
_UNSEEN_GRADE = 3


def read_scores(state: RecommendState, services: Services) -> Json:
    """Record the recommender's score and reason for each candidate of the batch."""
    reply = Judgements.model_validate(state["reply"])
    lines = [Line.model_validate(line) for line in state["batch_lines"]]
    judgements = sorted(reply.scores, key=lambda each: each.candidate)
    judged = [
        _judged(prior, judgement, lines)
        for prior, judgement in zip(next_batch(state), judgements, strict=True)
    ]
    return {"scored": [*state["scored"], *dumped(judged)]}


def merge(state: RecommendState, services: Services) -> Json:
    """Rank the scored candidates together with the rest, and keep the best."""
    judged = recommendations_of(state["scored"])
    unseen = [
        each.model_copy(update={"score": _score(min(grade(each), _UNSEEN_GRADE), each)})
        for each in recommendations_of(state["prior"][len(judged) :])
    ]
    ranking = sorted([*judged, *unseen], key=lambda each: -each.score)
    return {"recommendations": dumped(ranking[: state["count"]])}


def _score(points: float, prior: Recommendation) -> float:
    """The prior decides between equal points."""
    return (points + prior.score) / (TOP_SCORE + 1)


def _judged(prior: Recommendation, judgement: Judgement, lines: Sequence[Line]) -> Recommendation:
    update: Json = {"score": _score(judgement.score, prior), "generated": True}
    if reason := " ".join(judgement.reason.split()):
        evidence = {hit.id: hit for n in judgement.memories for hit in lines[n - 1].hits}
        update |= {"reason": reason, "evidence": list(evidence.values())}
    return prior.model_copy(update=update)
