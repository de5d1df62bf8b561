"""Scoring policies for one run, with every model call counted against its budget."""

import copy
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, cast

from memorist.agents.chat import Chat, Completion, Request
from memorist.agents.diagnoser import flattened
from memorist.domain.policy import RANGES, Policy
from memorist.domain.questions import Question
from memorist.domain.results import Usage
from memorist.retrieval.metrics import token_f1
from memorist.retrieval.tuning_guard import split
from memorist.workflows.agent_steps import Json
from memorist.workflows.services import Services
from memorist.workflows.tune_state import TuneState, calls_left, questions_in, usage_in
from memorist.workflows.tune_trials import Trials

_MOST_BENCHES = 8
# Caches, which graph state cannot hold. One that is lost is built again.
_benches: dict[str, "Bench"] = {}
_lock = threading.Lock()


class BudgetSpentError(Exception):
    """Not a `ModelError`, which a graph would take for an outage and work around."""


class Meter:
    def __init__(self) -> None:
        self.allowed, self.usage = 0.0, Usage()


class _MeteredChat:
    def __init__(self, chat: Chat, meter: Meter) -> None:
        self.name, self._chat, self._meter = chat.name, chat, meter

    def complete(self, request: Request) -> Completion:
        if self._meter.usage.calls + 1 > self._meter.allowed:
            raise BudgetSpentError
        self._meter.usage += Usage.of(request.agent, calls=1)
        reply = self._chat.complete(request)
        counts = {"input_tokens": reply.input_tokens, "output_tokens": reply.output_tokens}
        self._meter.usage += Usage.of(request.agent, **counts)
        return reply


class Bench:
    def __init__(self, services: Services, questions: Sequence[Question]) -> None:
        # Imported here because `Graphs` holds the tune graph too.
        from memorist.workflows.graphs import Graphs

        self._meter, self.services = Meter(), copy.copy(services)
        # With no linker, new notes wait for `flush`, so no worker spends calls on them unasked.
        self.services.chats = {
            agent: cast(Chat, _MeteredChat(chat, self._meter))
            for agent, chat in services.chats.items()
            if agent != "linker"
        }
        self.graphs = Graphs(lambda: self.services)
        self.tuning, self.held_out = split(questions, 0)
        self.start_afresh()

    def start_afresh(self) -> None:
        """Scores no longer hold once the notes have changed."""
        self.trials = Trials(self.services, self.graphs, self.tuning)
        self._held_out_trials = Trials(self.services, self.graphs, self.held_out)
        self._f1: dict[tuple[Policy, str], float] = {}
        self._answer_calls = 0

    @contextmanager
    def spending(self, state: TuneState, update: Json, reserve: float = 0) -> Iterator[None]:
        """The calls made within are added to `update`, even if the budget ends them."""
        self._meter.allowed, self._meter.usage = calls_left(state) - reserve, Usage()
        try:
            yield
        finally:
            update["usage"] = (usage_in(state) + self._meter.usage).model_dump()

    def reserve(self, answering: bool) -> float:
        """The calls that answering the held-out questions under two policies may take."""
        each = max(1.0, self._answer_calls / max(len(self._f1), 1))
        return 2 * each * sum(bool(one.answer) for one in self.held_out) if answering else 0

    def scores(
        self, policy: Policy, *, answering: bool, by_answers: bool = False, held_out: bool = False
    ) -> list[float]:
        """Evidence is scored by recall, unless `by_answers` puts a known answer first."""
        trials = self._held_out_trials if held_out else self.trials
        return [
            self.f1(policy, one.question)
            if answering and one.question.answer and (by_answers or not one.question.evidence)
            else one.score
            for one in trials.outcomes(policy)
        ]

    def f1(self, policy: Policy, question: Question) -> float:
        key = (policy, question.model_dump_json())
        if key not in self._f1:
            with self.services.trying(policy):
                asked = {"question": question.question, **question.owner._asdict()}
                answer = self.graphs.answer.invoke(asked | {"dry_run": True})["answer"]
            used = Usage.model_validate(answer["usage"])
            self._answer_calls += used.calls
            self.count_bad_replies(used)
            self._f1[key] = token_f1(answer["text"], question.answer or "")
        return self._f1[key]

    def count_bad_replies(self, used: Usage) -> None:
        """The meter sees each call, but only a graph knows which replies it refused."""
        for agent, own in used.by_agent.items():
            self._meter.usage += Usage.of(agent, bad_replies=own.bad_replies, failures=own.failures)

    def known_f1(self, policy: Policy, question: Question) -> float | None:
        return self._f1.get((policy, question.model_dump_json()))


def bench_of(state: TuneState, services: Services) -> Bench:
    with _lock:
        bench = _benches.pop(state["token"], None) or Bench(services, questions_in(state))
        _benches[state["token"]] = bench
        if len(_benches) > _MOST_BENCHES:
            del _benches[next(iter(_benches))]
        return bench


def drop_bench(token: str) -> None:
    with _lock:
        _benches.pop(token, None)


def differ_in_answers(first: Policy, second: Policy) -> bool:
    """Whether they differ in a lever that acts after recall, which Recall@10 cannot see."""
    return _answer_levers(first) != _answer_levers(second)


def _answer_levers(policy: Policy) -> tuple[dict[str, Any], list[object]]:
    late = {name for name, lever in RANGES.items() if not lever.in_recall}
    values = {k: v for k, v in flattened(policy).items() if k.rpartition(".")[2] in late}
    rules = (r for r in policy.rules if r.rewrite or any(o.field in late for o in r.overrides))
    return values, list(rules)
