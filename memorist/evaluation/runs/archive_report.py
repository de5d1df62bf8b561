"""Averaging an archive's outcomes into a report."""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

from pydantic import BaseModel

from memorist.domain.settings import Settings
from memorist.evaluation.answers.accuracy import Accuracy
from memorist.evaluation.datasets.archives import OPEN, Archive
from memorist.evaluation.runs.archive_runner import ArchiveOutcome, ArchiveRun
from memorist.evaluation.runs.outcomes import ALL, by_category
from memorist.evaluation.runs.report import (
    MAIN_DEPTH,
    AgentRow,
    Gain,
    RecallRow,
    agent_rows,
    gains,
    judge_rows,
    recall_rows,
)
from memorist.workflows.tune.metrics import recall_at


class ScoreRow(BaseModel):
    """`joint` is the mean of each question's score times its recall, where it has evidence."""

    system: str
    category: str
    questions: int
    qs: float
    joint: float | None
    abstained: int
    unjudged: int


class ArchiveReport(BaseModel):
    dataset: str
    records: int
    embedder: str
    policy: dict[str, Any]
    remarks: list[str]
    recall: list[RecallRow]
    gains: list[Gain]
    scores: list[ScoreRow]
    accuracy: Accuracy | None
    agents: dict[str, AgentRow]
    cached_replies: int


def summarise_archive(
    archive: Archive,
    run: ArchiveRun,
    settings: Settings,
    accuracy: Accuracy | None,
    cached_replies: int = 0,
) -> ArchiveReport:
    ranked = [outcome for outcome in run.outcomes if outcome.rankings]
    answered = [outcome for outcome in run.outcomes if outcome.replies]
    has_model = "responder" in run.models
    is_whole = has_model and (accuracy is None or accuracy.judge is not None)
    return ArchiveReport(
        dataset=archive.name,
        records=len(archive.records),
        embedder=settings.embedder,
        policy=settings.policy,
        remarks=[*archive.remarks, *_remarks(run, len(ranked), len(answered), has_model)],
        recall=recall_rows(ALL, ranked),
        gains=gains(ranked),
        scores=[
            _score_row(system, category, group)
            for category, group in by_category(answered)
            # With no judge, "all" would pass some questions' score off as the whole.
            if is_whole or category not in (ALL, OPEN)
            for system in group[0].replies
        ],
        accuracy=accuracy,
        agents=agent_rows(run.usage, run.models) | judge_rows(accuracy),
        cached_replies=cached_replies,
    )


def _remarks(run: ArchiveRun, ranked: int, answered: int, has_model: bool) -> Iterator[str]:
    total = len(run.outcomes)
    if ranked < total:
        yield f"Recall leaves out {total - ranked} of {total} questions, which list no evidence."
    if has_model and answered < total:
        yield f"QS leaves out {total - answered} of {total} questions, which give no answer."
    elif answered < sum(outcome.question.answer is not None for outcome in run.outcomes):
        yield "QS and Joint@10 need --model, except for list questions."
    if run.failed_records:
        yield f"The model failed to distil {run.failed_records:,} records, which stay searchable."


def _score_row(system: str, category: str, outcomes: Sequence[ArchiveOutcome]) -> ScoreRow:
    replies = [outcome.replies[system] for outcome in outcomes]
    joint = [
        (reply.score or 0) * recall_at(MAIN_DEPTH, one.rankings[system], one.question.evidence)
        for one, reply in zip(outcomes, replies, strict=True)
        if one.rankings
    ]
    return ScoreRow(
        system=system,
        category=category,
        questions=len(replies),
        qs=fmean(reply.score or 0 for reply in replies),
        joint=fmean(joint) if joint else None,
        abstained=sum(reply.abstained for reply in replies),
        unjudged=sum(reply.score is None for reply in replies),
    )
