"""From the recommender's replies to a ranking in which every candidate stands once."""

from collections.abc import Sequence

from memorist.agents.recommender import (
    REASON_CHARS,
    TOP_SCORE,
    Candidate,
    Judgement,
    Judgements,
    Shortlist,
    described,
)
from memorist.domain.results import Recommendation
from memorist.services import Services
from memorist.text.terms import terms
from memorist.workflows.common.state import Json
from memorist.workflows.common.synthesis import Line
from memorist.workflows.recommend.agent_inputs import grade, next_batch
from memorist.workflows.recommend.recall import dumped
from memorist.workflows.recommend.state import RecommendState, recommendations_of

# What the recommender never saw passes only what it advises against.
_UNSEEN_GRADE = 3


def read_scores(state: RecommendState, services: Services) -> Json:
    """Record the recommender's score and reason for each candidate of the batch."""
    task, reply = Shortlist.model_validate(state["task"]), Judgements.model_validate(state["reply"])
    lines = [Line.model_validate(line) for line in state["batch_lines"]]
    judgements = sorted(reply.scores, key=lambda each: each.candidate)
    judged = [
        _judged(prior, judgement, task, lines, services.languages)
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


def _judged(
    prior: Recommendation,
    judgement: Judgement,
    task: Shortlist,
    lines: Sequence[Line],
    languages: Sequence[str],
) -> Recommendation:
    update: Json = {"score": _score(judgement.score, prior), "generated": True}
    if _is_about_its_candidate(judgement, task, languages):
        reason = " ".join(judgement.reason.split())
        if len(judgement.reason) == REASON_CHARS:
            # The schema's bound stopped it, perhaps within a word.
            reason = f"{reason.rpartition(' ')[0] or reason} …"
        evidence = {hit.id: hit for n in judgement.memories for hit in lines[n - 1].hits}
        update |= {"reason": reason, "evidence": list(evidence.values())}
    return prior.model_copy(update=update)


def _is_about_its_candidate(
    judgement: Judgement, task: Shortlist, languages: Sequence[str]
) -> bool:
    """Small models copy the prompt's example, and slip from one candidate to the next."""
    reason, own = judgement.reason, task.candidates[judgement.candidate - 1]
    cited = [task.memories[number - 1] for number in judgement.memories]
    shown = " ".join([described(own), task.request, *cited])
    named = [name for each in task.candidates if (name := _name(each)) and name in reason]
    if _name(own) not in named and any(name not in shown for name in named):
        return False
    return not set(terms(reason, languages)).isdisjoint(terms(shown, languages))


def _name(candidate: Candidate) -> str:
    """The title without a year or the like."""
    return candidate.title.partition(" (")[0]
