"""Running an archive through Memorist, with its fields and as free text, and the baselines."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from pydantic import Field

from memorist.domain.results import Usage
from memorist.domain.settings import Settings
from memorist.evaluation.datasets.archives import LIST, Archive, description
from memorist.evaluation.judging import side_by_side
from memorist.evaluation.runs import scratch
from memorist.evaluation.runs.baselines import Baselines
from memorist.evaluation.runs.contexts import score_context
from memorist.evaluation.runs.outcomes import (
    DEPTHS,
    DESCRIPTIVE,
    PLAIN,
    GivenAnswer,
    Ranked,
    Verdict,
)
from memorist.evaluation.runs.scoring import Scored, score_of, scored
from memorist.evaluation.runs.vectors import SharedVectors
from memorist.memory import Memory
from memorist.prompt_tests.progress import Advance, Progress, counting
from memorist.stores.embedder import Embedder

_BATCH = 200


class ArchiveOutcome(Ranked):
    replies: dict[str, Scored] = Field(default_factory=dict)

    def answers(self) -> Mapping[str, GivenAnswer]:
        return self.replies

    def mark(self, system: str, verdict: Verdict | None) -> None:
        super().mark(system, verdict)
        self.replies[system].score = score_of(self.replies[system], self.question)


@dataclass
class ArchiveRun:
    """`models` names the model of each agent."""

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
        workers: int = 1,
    ) -> None:
        self._archive, self._settings, self._dense = archive, settings, dense
        self._vectors = SharedVectors(settings.embedder, settings)
        self._texts = {record.id: description(record) for record in archive.records}
        self._models = scratch.model_names(settings)
        self._workers, self._watch = workers, scratch.UsageWatch()
        self._systems = {PLAIN: [r.model_dump(exclude={"recorded_at"}) for r in archive.records]}
        if ablation:
            self._systems[DESCRIPTIVE] = [{"id": i, "text": t} for i, t in self._texts.items()]

    def run(self, progress: Progress | None = None) -> ArchiveRun:
        questions = self._archive.questions
        run = ArchiveRun([ArchiveOutcome(question=asked) for asked in questions], self._models)
        each_pass = len(self._batches(self._systems[PLAIN])) + len(questions)
        advance = counting(progress, each_pass * len(self._systems) + 1)
        for system, records in self._systems.items():
            with scratch.scratch_memory(
                self._settings, self._vectors, callbacks=[self._watch]
            ) as memory:
                for batch in self._batches(records):
                    receipt = memory.add_records(batch, user_id=scratch.USER)
                    run.usage += receipt.usage
                    run.failed_records += len(receipt.failed)
                    advance()
                self._ask(memory, system, run, advance)
        self._by_baselines(run.outcomes)
        advance()
        return run

    def _batches(self, records: list[dict[str, Any]]) -> list[list[dict[str, Any]]]:
        size = min(_BATCH, self._settings.max_batch)
        return [records[start : start + size] for start in range(0, len(records), size)]

    def _ask(self, memory: Memory, system: str, run: ArchiveRun, advance: Advance) -> None:
        today = _last_time(self._systems[system])
        texts = {r.id: r.text or r.ocr or r.title or "" for r in self._archive.records}

        def ask(outcome: ArchiveOutcome) -> Usage:
            asked, usage = outcome.question, Usage()
            if asked.evidence:
                outcome.rankings[system] = scratch.recall_sources(memory, asked, max(DEPTHS))
                outcome.contexts[system] = score_context(memory, asked, texts)
            if asked.answer is not None and (has_model or asked.category == LIST):
                answer = memory.answer(asked.text, user_id=scratch.USER, as_of=today, learn=False)
                estimated, usage = self._watch.estimated, answer.usage
                outcome.replies[system] = scored(answer, asked, tokens_estimated=estimated)
            advance()
            return usage

        has_model = "responder" in self._models
        usages = side_by_side(ask, run.outcomes, self._workers if has_model else 1)
        run.usage = sum(usages, run.usage)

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
