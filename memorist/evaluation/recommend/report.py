"""Averaging users' results into a report on recommendations."""

from collections import Counter
from collections.abc import Sequence
from math import log2
from statistics import fmean

import numpy as np
from pydantic import BaseModel

from memorist.domain.errors import InvalidInputError
from memorist.domain.results import Usage
from memorist.evaluation.recommend.baselines import BASELINES, ITEM_KNN, RECENT_KNN, Draw
from memorist.evaluation.recommend.results import MODEL, MODEL_OR_KEPT, NO_MODEL, Trial, UserResult
from memorist.evaluation.recommend.runner import RecommendRunner
from memorist.evaluation.recommend.store import Loading
from memorist.evaluation.runs.report import AgentRow, agent_rows
from memorist.evaluation.runs.scratch import model_names
from memorist.workflows.tune.metrics import paired_bootstrap

MEASURES = ("Hit@1", "Hit@3", "Hit@5", "NDCG@3", "NDCG@5")
MAIN_MEASURE = "NDCG@5"


class SystemRow(BaseModel):
    """`low` and `high` bound the main measure's 95% bootstrap interval."""

    scores: dict[str, float]
    low: float
    high: float


class Difference(BaseModel):
    """In the main measure. `plain_targets` leaves out the targets that stand out."""

    system: str
    over: str
    plain_targets: bool
    users: int
    mean: float
    low: float
    high: float


class DrawReport(BaseModel):
    """A run with a model has a `failure_rate`, and no times: its store changes at every user."""

    candidates: int
    negatives: str
    users: int
    systems: dict[str, SystemRow]
    gains: list[Difference]
    failure_rate: float | None
    failures: dict[str, int]
    median_ms: float | None
    p95_ms: float | None


class RecommendReport(BaseModel):
    dataset: str
    users: int
    embedder: str
    seed: int
    ablations: list[str]
    remarks: list[str]
    loading: Loading
    draws: list[DrawReport]
    notes: int
    agents: dict[str, AgentRow]
    cached_replies: int


def score(measure: str, rank: int | None) -> float:
    """With one right answer, the ideal DCG is 1."""
    name, depth = measure.split("@")
    if rank is None or rank > int(depth):
        return 0.0
    return 1.0 if name == "Hit" else 1 / log2(rank + 1)


def summarise_recommendations(
    runner: RecommendRunner, results: Sequence[UserResult], loading: Loading, cached_replies: int
) -> RecommendReport:
    settings = runner.settings
    draws = [_draw_report(draw, results) for draw in runner.draws]
    usage = sum((result.usage for result in results), Usage())
    models = {
        agent: name for agent, name in model_names(settings).items() if agent in usage.by_agent
    }
    remarks = []
    if len(results) < len(runner.log.cases):
        remarks.append(f"A partial run: {len(results):,} of {len(runner.log.cases):,} users.")
    if any(draw.users < len(results) for draw in draws):
        remarks.append("A table leaves out users before whose target too few items were known.")
    if models:
        remarks.append(
            f"Each user's latest {settings.distilled_interactions} interactions were distilled."
        )
    return RecommendReport(
        dataset=runner.log.name,
        users=len(results),
        embedder=settings.embedder,
        seed=runner.seed,
        ablations=sorted(settings.ablations),
        remarks=remarks,
        loading=loading,
        draws=draws,
        notes=sum(result.notes for result in results),
        agents=agent_rows(usage, models),
        cached_replies=cached_replies,
    )


def _draw_report(draw: Draw, results: Sequence[UserResult]) -> DrawReport:
    trials = [one for result in results for one in result.trials if one.draw == draw]
    if not trials:
        raise InvalidInputError(
            f"No user has {draw.candidates - 1} negatives to draw from before their target. Give "
            "more data, or fewer --candidates."
        )
    systems = {system: _system_row(trials, system) for system in trials[0].ranks}
    best = max(BASELINES, key=lambda system: systems[system].scores[MAIN_MEASURE])
    gains = [_difference(trials, NO_MODEL, best)]
    if best == RECENT_KNN:
        gains.append(_difference(trials, NO_MODEL, ITEM_KNN))
    plain = [trial for trial in trials if not trial.target_stands_out]
    if 0 < len(plain) < len(trials):
        rival = max(BASELINES, key=lambda system: sum(_scores(plain, system)))
        gains.append(_difference(plain, NO_MODEL, rival, plain_targets=True))
    gains += [
        _difference(trials, one, NO_MODEL) for one in (MODEL, MODEL_OR_KEPT) if one in systems
    ]
    median, slow = np.percentile([1000 * trial.seconds for trial in trials], [50, 95])
    return DrawReport(
        **draw._asdict(),
        users=len(trials),
        systems=systems,
        gains=gains,
        failure_rate=fmean(bool(one.fault) for one in trials) if MODEL in systems else None,
        failures=Counter(one.fault.kind for one in trials if one.fault),
        median_ms=None if MODEL in systems else median,
        p95_ms=None if MODEL in systems else slow,
    )


def _scores(trials: Sequence[Trial], system: str, measure: str = MAIN_MEASURE) -> list[float]:
    return [score(measure, trial.ranks[system]) for trial in trials]


def _system_row(trials: Sequence[Trial], system: str) -> SystemRow:
    _, low, high = paired_bootstrap(_scores(trials, system), [0.0] * len(trials))
    means = {measure: fmean(_scores(trials, system, measure)) for measure in MEASURES}
    return SystemRow(scores=means, low=low, high=high)


def _difference(
    trials: Sequence[Trial], system: str, over: str, *, plain_targets: bool = False
) -> Difference:
    gain = paired_bootstrap(_scores(trials, system), _scores(trials, over))
    return Difference(
        system=system, over=over, plain_targets=plain_targets, users=len(trials), **gain._asdict()
    )
