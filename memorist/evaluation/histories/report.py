"""Counts and scores of a run on histories, in total and for each."""

from collections.abc import Sequence

from pydantic import BaseModel

from memorist.domain.results import Usage
from memorist.evaluation.histories.files import HistoryRun, LabelVerdict
from memorist.evaluation.judging import Share, wilson_share


class Scores(BaseModel):
    current_held: Share
    outdated_still_current: Share
    must_not_store_stored: Share
    false_notes: Share
    wrong_replacements: Share


class Counts(BaseModel):
    """`replacements` includes those of filler. `scores` is None if no judge was asked."""

    sessions: int
    notes: int
    replacements: int
    filler_replaced: int
    notes_refused: int
    changes_refused: int
    calls_per_session: float
    calls_per_session_by_agent: dict[str, float]
    usage: Usage
    scores: Scores | None


class HistoriesReport(BaseModel):
    models: list[str]
    judge: str | None
    judge_usage: Usage
    filler: int
    cached_replies: int
    total: Counts
    histories: dict[str, Counts]


def summarise_histories(runs: Sequence[HistoryRun], cached_replies: int) -> HistoriesReport:
    judgements = [run.judgement for run in runs if run.judgement]
    return HistoriesReport(
        models=sorted({model for run in runs for model in run.models.values()}),
        judge=judgements[0].judge if judgements else None,
        judge_usage=sum((judgement.usage for judgement in judgements), Usage()),
        filler=max(run.filler for run in runs),
        cached_replies=cached_replies,
        total=_counts(runs),
        histories={run.history.user: _counts([run]) for run in runs},
    )


def _counts(runs: Sequence[HistoryRun]) -> Counts:
    sessions = sum(len(run.history.sessions) for run in runs)
    usage = sum((run.usage for run in runs), Usage())
    notes = sum(len(run.notes) for run in runs)
    of_filler = sum(len(run.filler_replaced) for run in runs)
    replacements = of_filler + sum(len(run.replacements) for run in runs)
    judged, scores = [run.judgement for run in runs if run.judgement], None
    if len(judged) == len(runs):
        wrong = of_filler + sum(len(one.wrong_replacements) for one in judged)
        scores = Scores(
            current_held=_stated([one.current for one in judged]),
            outdated_still_current=_stated([one.superseded for one in judged]),
            must_not_store_stored=_stated([one.must_not_store for one in judged]),
            false_notes=wilson_share(sum(len(one.false_notes) for one in judged), notes),
            wrong_replacements=wilson_share(wrong, replacements),
        )
    return Counts(
        sessions=sessions,
        notes=notes,
        replacements=replacements,
        filler_replaced=of_filler,
        notes_refused=sum(len(run.refused_notes) for run in runs),
        changes_refused=sum(len(run.refused_changes) for run in runs),
        calls_per_session=round(usage.calls / sessions, 2),
        calls_per_session_by_agent={
            agent: round(used.calls / sessions, 2) for agent, used in usage.by_agent.items()
        },
        usage=usage,
        scores=scores,
    )


def _stated(by_history: Sequence[Sequence[LabelVerdict]]) -> Share:
    """The share of labels that some note states."""
    stated = [bool(verdict.notes) for verdicts in by_history for verdict in verdicts]
    return wilson_share(sum(stated), len(stated))
