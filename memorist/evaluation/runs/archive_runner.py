"""Running an archive through Memorist, with its fields and as free text, and the baselines."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from pydantic import Field

from memorist.agents.chat import Chat
from memorist.domain.errors import InvalidInputError
from memorist.domain.results import Usage
from memorist.domain.settings import Settings
from memorist.evaluation.datasets.archives import LIST, Archive, description
from memorist.evaluation.datasets.common import BenchmarkQuestion
from memorist.evaluation.runs import scratch
from memorist.evaluation.runs.baselines import Baselines
from memorist.evaluation.runs.contexts import score_context
from memorist.evaluation.runs.outcomes import DEPTHS, DESCRIPTIVE, PLAIN, Ranked
from memorist.evaluation.runs.scoring import JUDGE, Judge, Scored, scored
from memorist.evaluation.runs.vectors import SharedVectors
from memorist.memory import Memory
from memorist.prompt_tests.progress import Advance, Progress, counting
from memorist.stores.embedder import Embedder

_BATCH = 200


class ArchiveOutcome(Ranked):
    replies: dict[str, Scored] = Field(default_factory=dict)


@dataclass
class ArchiveRun:
    """`models` names the model of each agent, and the judge's."""

    outcomes: list[ArchiveOutcome]
    models: dict[str, str]
    usage: Usage = field(default_factory=Usage)
    failed_records: int = 0


class ArchiveRunner:
    """With no model only list questions are answered, as citations need none."""

    def __init__(
        self,
        archive: Archive,
        settings: Settings,
        *,
        ablation: bool = True,
        dense: bool = True,
        judge_model: str | None = None,
    ) -> None:
        self._archive, self._settings, self._dense = archive, settings, dense
        self._vectors = SharedVectors(settings.embedder)
        self._texts = {record.id: description(record) for record in archive.records}
        self._models = scratch.model_names(settings)
        responder = settings.agent_models.get("responder", settings.model)
        if judge_model and not responder:
            raise InvalidInputError("There are no answers to judge without a model. Pass --model.")
        self._judge = Judge(Chat(judge_model or responder, settings)) if responder else None
        self._systems = {PLAIN: [r.model_dump(exclude={"recorded_at"}) for r in archive.records]}
        if ablation:
            self._systems[DESCRIPTIVE] = [{"id": i, "text": t} for i, t in self._texts.items()]

    def run(self, progress: Progress | None = None) -> ArchiveRun:
        questions = self._archive.questions
        run = ArchiveRun([ArchiveOutcome(question=asked) for asked in questions], self._models)
        each_pass = len(self._batches(self._systems[PLAIN])) + len(questions)
        advance = counting(progress, each_pass * len(self._systems) + 1)
        for system, records in self._systems.items():
            with scratch.scratch_memory(self._settings, self._vectors) as memory:
                for batch in self._batches(records):
                    receipt = memory.add_records(batch, user_id=scratch.USER)
                    run.usage += receipt.usage
                    run.failed_records += len(receipt.failed)
                    advance()
                self._ask(memory, system, run, advance)
        self._by_baselines(run.outcomes)
        advance()
        if self._judge:
            run.usage += self._judge.usage
            run.models = {**run.models, JUDGE: self._judge.name}
        return run

    def _batches(self, records: list[dict[str, Any]]) -> list[list[dict[str, Any]]]:
        size = min(_BATCH, self._settings.max_batch)
        return [records[start : start + size] for start in range(0, len(records), size)]

    def _ask(self, memory: Memory, system: str, run: ArchiveRun, advance: Advance) -> None:
        today = _last_time(self._systems[system])
        texts = {r.id: r.text or r.ocr or r.title or "" for r in self._archive.records}
        for outcome in run.outcomes:
            asked = outcome.question
            if asked.evidence:
                outcome.rankings[system] = scratch.recall_sources(memory, asked, max(DEPTHS))
                outcome.contexts[system] = score_context(memory, asked, texts)
            if self._answers(asked):
                answer = memory.answer(asked.text, user_id=scratch.USER, as_of=today, learn=False)
                outcome.replies[system] = scored(answer, asked, self._judge)
                run.usage += answer.usage
            advance()

    def _answers(self, asked: BenchmarkQuestion) -> bool:
        return asked.answer is not None and (self._judge is not None or asked.category == LIST)

    def _by_baselines(self, outcomes: Sequence[ArchiveOutcome]) -> None:
        embedder = Embedder(self._vectors) if self._dense else None
        baselines = Baselines(self._texts, embedder, self._settings.languages)
        for outcome in outcomes:
            if outcome.question.evidence:
                outcome.rankings |= baselines.rank(outcome.question.text, max(DEPTHS))


def _last_time(records: Sequence[dict[str, Any]]) -> datetime | None:
    """A fixed "today" keeps cached replies valid on any day, but would hide undated records."""
    times: list[datetime] = [record["at"] for record in records if record.get("at")]
    return max(times) if len(times) == len(records) else None
