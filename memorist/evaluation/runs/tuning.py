"""Measuring `Memory.tune` with no model, on questions that it never sees."""

from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Literal

from pydantic import BaseModel

from memorist.domain.policy import RANGES, Policy
from memorist.domain.settings import Settings
from memorist.domain.tuning import Round, TuningQuestion, TuningReport
from memorist.evaluation.datasets.archives import Archive
from memorist.evaluation.datasets.common import Conversation, Dataset
from memorist.evaluation.plots import line_chart
from memorist.evaluation.runs import scratch
from memorist.evaluation.runs.vectors import SharedVectors
from memorist.memory import Memory
from memorist.workflows.tune.metrics import paired_bootstrap, ranked_sources, recall_at
from memorist.workflows.tune.numeric_search import K

Start = Literal["default", "bm25"]
OnRound = Callable[[Round], None] | None


class Transfer(BaseModel):
    """Recall@10 for users who gave `tune` no question. The interval is of tuned less default."""

    questions: int
    start: float
    tuned: float
    default: float
    low: float
    high: float


class TuningResult(BaseModel):
    name: str
    start: Start
    report: TuningReport
    other_users: Transfer | None = None

    def chart(self) -> str:
        rounds = self.report.rounds
        series = {"tuning questions": [(float(one.number), one.score) for one in rounds]}
        if held_out := self.report.held_out:
            ends = [(0.0, held_out.before), (float(rounds[-1].number), held_out.after)]
            series["held-out questions (measured at the two ends only)"] = ends
        title = f"Tuning on {self.name}, from {self.start}"
        return line_chart(series, title=title, x_label="Round", y_label=f"Recall@{K}")


def starting_policy(start: Start) -> Policy:
    """BM25 starts with every other lever at its lowest, so that no default shows through."""
    if start == "default":
        return Policy()
    lowest = {name: one.choices[0] if one.choices else one.low for name, one in RANGES.items()}
    return Policy().changed(lowest | {"words": 1, "keyword_depth": K})


def tune_on_archive(
    archive: Archive, settings: Settings, start: Start, on_round: OnRound = None
) -> TuningResult:
    records = [record.model_dump(exclude={"recorded_at"}) for record in archive.records]
    questions = [
        {"question": asked.text, "evidence": list(asked.evidence)}
        for asked in archive.questions
        if asked.evidence
    ]
    with scratch.scratch_memory(_under(settings, start)) as memory:
        for first in range(0, len(records), settings.max_batch):
            memory.add_records(records[first : first + settings.max_batch], user_id=scratch.USER)
        report = memory.tune(questions, user_id=scratch.USER, progress=on_round)
    return TuningResult(name=archive.name, start=start, report=report)


def tune_on_conversations(
    dataset: Dataset, settings: Settings, start: Start, on_round: OnRound = None
) -> TuningResult:
    """The global policy is tuned on some users' questions, and tested on the held-out users'."""
    given = [q for one in dataset.conversations if not one.held_out for q in _questions(one)]
    held_out = [one for one in dataset.conversations if one.held_out]
    unseen = [q for one in held_out for q in _questions(one)]
    vectors = SharedVectors(settings.embedder, settings)
    with scratch.scratch_memory(_under(settings, start), vectors) as memory:
        _store(memory, dataset.conversations)
        before = default = _recalls(memory, unseen)
        report = memory.tune([q.model_dump() for q in given], progress=on_round)
        after = _recalls(memory, unseen) if report.promoted else before
    result = TuningResult(name=dataset.name, start=start, report=report)
    if not unseen:
        return result
    if start != "default":
        with scratch.scratch_memory(_under(settings, "default"), vectors) as memory:
            _store(memory, held_out)
            default = _recalls(memory, unseen)
    _, low, high = paired_bootstrap(after, default)
    result.other_users = Transfer(
        questions=len(unseen),
        start=fmean(before),
        tuned=fmean(after),
        default=fmean(default),
        low=low,
        high=high,
    )
    return result


def _store(memory: Memory, conversations: Sequence[Conversation]) -> None:
    for one in conversations:
        for session in one.sessions:
            turns = [
                {"id": turn.id, "role": turn.role, "name": turn.speaker, "content": turn.text}
                for turn in session.turns
            ]
            memory.remember(turns, user_id=one.id, session_id=session.id, at=session.at)


def _under(settings: Settings, start: Start) -> Settings:
    policy = starting_policy(start).model_dump()
    return scratch.without_models(settings).model_copy(update={"policy": policy})


def _questions(conversation: Conversation) -> list[TuningQuestion]:
    return [
        TuningQuestion(question=asked.text, evidence=list(asked.evidence), user_id=conversation.id)
        for asked in conversation.questions
        if asked.counts_for_recall
    ]


def _recalls(memory: Memory, questions: Sequence[TuningQuestion]) -> list[float]:
    """With no model there are no notes, so ten hits are ten sources."""
    hits = (memory.recall(q.question, user_id=q.user_id, k=K) for q in questions)
    pairs = zip(questions, hits, strict=True)
    return [recall_at(K, ranked_sources(found), q.evidence) for q, found in pairs]
