"""Measuring the novelty gate: what it settles alone, and what it loses."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import get_args

from pydantic import BaseModel

from memorist.domain.results import Receipt, Usage
from memorist.domain.settings import Settings
from memorist.evaluation.datasets.common import Conversation, Dataset
from memorist.evaluation.datasets.pairs import FactPair, Label
from memorist.evaluation.runs import scratch
from memorist.evaluation.runs.report import AgentRow, agent_rows
from memorist.memory import Memory
from memorist.prompt_tests.progress import Advance, Progress, counting
from memorist.writes.notes.verdicts import UNSETTLED

# At the same instant a fact would be a resend, which is skipped before it reaches the gate.
_REFEED_DELAY = timedelta(minutes=1)
_PAIR_TIME = datetime(2024, 1, 15, 9, tzinfo=UTC)


class Feed(BaseModel):
    """`unsettled` facts are those that the gate left for a model and that none decided."""

    facts: int
    added: int
    merged: int
    unsettled: int
    calls: int


class PairCounts(BaseModel):
    """A pair is `dropped` when its newer fact leaves no trace in the notes' text."""

    pairs: int
    asked: int
    added_unasked: int
    dropped: int


class GateRun(BaseModel):
    """`settled` is the share decided with no model, so a run with a model has none."""

    gate: str
    model: str | None
    settled: float | None
    first: Feed
    again: Feed
    pairs: dict[Label, PairCounts]
    agents: dict[str, AgentRow]


class GateReport(BaseModel):
    dataset: str
    conversations: int
    embedder: str
    remarks: list[str]
    runs: list[GateRun]


class GateRunner:
    """Both gates with no model; then, if the router has a model, the corrected gate with it."""

    def __init__(self, dataset: Dataset, pairs: Sequence[FactPair], settings: Settings) -> None:
        dataset.require_facts()
        self._dataset, self._pairs, self._embedder = dataset, pairs, settings.embedder
        alone = scratch.without_models(settings)
        variants = [(alone, "corrected"), (alone, "published")]
        if "router" in scratch.model_names(settings):
            variants.append((settings, "corrected"))
        self._variants = [base.model_copy(update={"gate": gate}) for base, gate in variants]

    def run(self, progress: Progress | None = None) -> GateReport:
        sessions = [s for one in self._dataset.conversations for s in one.sessions if s.facts]
        advance = counting(progress, (2 * len(sessions) + len(self._pairs)) * len(self._variants))
        return GateReport(
            dataset=self._dataset.name,
            conversations=len(self._dataset.conversations),
            embedder=self._embedder,
            remarks=list(self._dataset.remarks),
            runs=[self._run(settings, advance) for settings in self._variants],
        )

    def _run(self, settings: Settings, advance: Advance) -> GateRun:
        first, again = Receipt(), Receipt()
        for conversation in self._dataset.conversations:
            with scratch.scratch_memory(settings) as memory:
                first += _feed(memory, conversation, timedelta(), advance)
                again += _feed(memory, conversation, _REFEED_DELAY, advance)
        pairs, usage = self._try_pairs(settings, advance)
        facts = sum(len(conversation.facts) for conversation in self._dataset.conversations)
        model = scratch.model_names(settings).get("router")
        return GateRun(
            gate=settings.gate,
            model=model,
            settled=None if model else 1 - _unsettled(first) / facts,
            first=_counted(first, facts),
            again=_counted(again, facts),
            pairs=pairs,
            agents=agent_rows(
                first.usage + again.usage + usage, {"router": model} if model else {}
            ),
        )

    def _try_pairs(
        self, settings: Settings, advance: Advance
    ) -> tuple[dict[Label, PairCounts], Usage]:
        counts: dict[Label, Counter[str]] = {label: Counter() for label in get_args(Label)}
        usage = Usage()
        with scratch.scratch_memory(settings) as memory:
            for number, pair in enumerate(self._pairs):
                user = f"pair-{number}"
                memory.add_facts([pair.stored], user_id=user, at=_PAIR_TIME)
                receipt = memory.add_facts(
                    [pair.newer], user_id=user, at=_PAIR_TIME + _REFEED_DELAY
                )
                asked = bool(receipt.usage.calls or _unsettled(receipt) or receipt.failed)
                dropped = all(note.text == pair.stored for note in memory.notes(user_id=user))
                counts[pair.label].update(
                    pairs=1,
                    asked=int(asked),
                    added_unasked=int(bool(receipt.added) and not asked),
                    dropped=int(dropped and not receipt.added),
                )
                usage += receipt.usage
                advance()
        return {label: PairCounts(**count) for label, count in counts.items() if count}, usage


def _feed(
    memory: Memory, conversation: Conversation, delay: timedelta, advance: Advance
) -> Receipt:
    receipt = Receipt()
    for session in conversation.sessions:
        if texts := [fact.text for fact in session.facts]:
            receipt += memory.add_facts(texts, user_id=scratch.USER, at=session.at + delay)
            advance()
    return receipt


def _unsettled(receipt: Receipt) -> int:
    return sum(entry.reason == UNSETTLED for entry in receipt.added)


def _counted(receipt: Receipt, facts: int) -> Feed:
    return Feed(
        facts=facts,
        added=len(receipt.added),
        merged=len(receipt.merged),
        unsettled=_unsettled(receipt),
        calls=receipt.usage.calls,
    )
