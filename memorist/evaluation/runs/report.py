"""Averaging a run's outcomes into a report."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from pydantic import BaseModel

from memorist.domain.results import AgentUsage, Usage
from memorist.domain.settings import Settings
from memorist.evaluation.answers.accuracy import Accuracy
from memorist.evaluation.datasets.common import Dataset
from memorist.evaluation.judging import JUDGE
from memorist.evaluation.runs.contexts import ContextScore
from memorist.evaluation.runs.outcomes import (
    ALL,
    DEPTHS,
    DESCRIPTIVE,
    PLAIN,
    WITH_NOTES,
    NoteCounts,
    QuestionResult,
    Ranked,
    Run,
    by_category,
)
from memorist.evaluation.runs.scratch import model_names
from memorist.workflows.tune.metrics import paired_bootstrap, recall_at

MAIN_DEPTH = 10
REPLAY_REMARK = (
    "The notes are the data set's published observations, replayed as the extractor's output. "
    "No model extracted them in this run."
)


class RecallRow(BaseModel):
    """`recall` is by system, then by depth. `context` holds the means of each Memorist system."""

    scope: str
    category: str
    questions: int
    recall: dict[str, dict[int, float]]
    context: dict[str, ContextScore]


class Gain(BaseModel):
    """A difference in recall at `depth`, with its 95% paired bootstrap interval."""

    system: str
    over: str
    depth: int = MAIN_DEPTH
    mean: float
    low: float
    high: float


class AnswerRow(BaseModel):
    """`f1` is over the questions that have an answer. The rest are counts of questions."""

    category: str
    questions: int
    f1: float | None
    should_abstain: int
    rightly_abstained: int
    wrongly_abstained: int
    failed: int
    cited: int
    cited_evidence: int


class AgentRow(AgentUsage):
    """`failure_rate` is the share of tasks that were given up on, after the retry."""

    model: str
    failure_rate: float | None


class Report(BaseModel):
    dataset: str
    conversations: int
    embedder: str
    policy: dict[str, Any]
    replayed_observations: bool
    remarks: list[str]
    recall: list[RecallRow]
    gains: list[Gain]
    notes: NoteCounts | None
    answers: list[AnswerRow]
    accuracy: Accuracy | None
    agents: dict[str, AgentRow]
    cached_replies: int


def summarise(
    dataset: Dataset,
    run: Run,
    settings: Settings,
    accuracy: Accuracy | None,
    *,
    replay: bool = False,
    cached_replies: int = 0,
) -> Report:
    ranked = [outcome for outcome in run.outcomes if outcome.rankings]
    answered = [outcome for outcome in run.outcomes if outcome.reply]
    remarks = [*dataset.remarks, *([REPLAY_REMARK] if replay else [])]
    questions = [question for one in dataset.conversations for question in one.questions]
    if left_out := len(questions) - len(ranked):
        remarks.append(
            f"Recall leaves out {left_out} of {len(questions)} questions: those that have no "
            "answer, or no evidence among the turns."
        )
    models = model_names(settings)
    if replay:
        models.pop("extractor", None)
    return Report(
        dataset=dataset.name,
        conversations=sum(bool(one.questions) for one in dataset.conversations),
        embedder=settings.embedder,
        policy=settings.policy,
        replayed_observations=replay,
        remarks=remarks,
        recall=_scoped_rows(dataset, ranked),
        gains=gains(ranked),
        notes=run.notes,
        answers=[_answer_row(*group) for group in by_category(answered)],
        accuracy=accuracy,
        agents=agent_rows(run.usage, models) | judge_rows(accuracy),
        cached_replies=cached_replies,
    )


def agent_rows(usage: Usage, models: dict[str, str]) -> dict[str, AgentRow]:
    rows = {}
    for agent, model in models.items():
        used = usage.by_agent.get(agent, AgentUsage())
        # A task ends either in one good reply or in one failure.
        tasks = used.calls - used.bad_replies + used.failures
        rate = used.failures / tasks if tasks else None
        rows[agent] = AgentRow(**used.model_dump(), model=model, failure_rate=rate)
    return rows


def judge_rows(accuracy: Accuracy | None) -> dict[str, AgentRow]:
    if accuracy is None or accuracy.judge is None:
        return {}
    return agent_rows(Usage(by_agent={JUDGE: accuracy.judge_usage}), {JUDGE: accuracy.judge})


def recalls(outcomes: Sequence[Ranked], system: str, depth: int) -> list[float]:
    return [recall_at(depth, one.rankings[system], one.question.evidence) for one in outcomes]


def _scoped_rows(dataset: Dataset, ranked: list[QuestionResult]) -> list[RecallRow]:
    held_out = sum(conversation.held_out for conversation in dataset.conversations)
    scopes = {ALL: ranked}
    if held_out < len(dataset.conversations):
        scopes[f"last {held_out}"] = [outcome for outcome in ranked if outcome.held_out]
    return [row for scope, outcomes in scopes.items() for row in recall_rows(scope, outcomes)]


def recall_rows(scope: str, ranked: Sequence[Ranked]) -> list[RecallRow]:
    rows = []
    for category, group in by_category(ranked):
        recall = {
            system: {depth: fmean(recalls(group, system, depth)) for depth in DEPTHS}
            for system in group[0].rankings
        }
        context = {
            system: ContextScore.mean([outcome.contexts[system] for outcome in group])
            for system in group[0].contexts
        }
        rows.append(
            RecallRow(
                scope=scope, category=category, questions=len(group), recall=recall, context=context
            )
        )
    return rows


def gains(ranked: Sequence[Ranked]) -> list[Gain]:
    """Memorist over the best baseline, its notes over none, and fields over descriptions."""
    if not ranked:
        return []
    scores = {system: recalls(ranked, system, MAIN_DEPTH) for system in ranked[0].rankings}
    baselines = [system for system in scores if system not in (PLAIN, WITH_NOTES, DESCRIPTIVE)]
    best = max(baselines, key=lambda system: sum(scores[system]))
    pairs = [(PLAIN, best), (WITH_NOTES, PLAIN), (PLAIN, DESCRIPTIVE)]
    return [
        Gain(system=system, over=over, **paired_bootstrap(scores[system], scores[over])._asdict())
        for system, over in pairs
        if system in scores and over in scores
    ]


def _answer_row(category: str, outcomes: Sequence[QuestionResult]) -> AnswerRow:
    pairs = [(outcome.question, outcome.reply) for outcome in outcomes if outcome.reply]
    scores = [reply.f1 for _, reply in pairs if reply.f1 is not None]
    given = [(asked, reply) for asked, reply in pairs if reply.generated and not reply.abstained]
    return AnswerRow(
        category=category,
        questions=len(pairs),
        f1=fmean(scores) if scores else None,
        should_abstain=len(pairs) - len(scores),
        rightly_abstained=sum(reply.abstained and asked.answer is None for asked, reply in pairs),
        wrongly_abstained=sum(r.abstained and asked.answer is not None for asked, r in pairs),
        failed=sum(not reply.generated and not reply.abstained for _, reply in pairs),
        cited=sum(bool(reply.cited) for _, reply in given),
        cited_evidence=sum(not set(q.evidence).isdisjoint(reply.cited) for q, reply in given),
    )
