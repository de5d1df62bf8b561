"""Trying policies on questions, and the numeric search for a better one."""

import copy
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, cast

import numpy as np

from memorist.agents.client.chat import Chat, Completion, Request
from memorist.agents.diagnoser import flattened
from memorist.domain.policy import RANGES, SIGNALS, Policy
from memorist.domain.results import Answer, Usage
from memorist.domain.tuning import TuningQuestion
from memorist.retrieval import views
from memorist.retrieval.filters import Filters
from memorist.retrieval.query.parse import ParsedQuery
from memorist.retrieval.ranking.rank import candidates_of
from memorist.retrieval.search import Search
from memorist.services import Services
from memorist.text.terms import terms, tokens
from memorist.workflows.answer.graph import build_answer
from memorist.workflows.common.builder import Graph
from memorist.workflows.common.state import Json
from memorist.workflows.recall.conversation import recall_hits
from memorist.workflows.recall.graph import build_recall
from memorist.workflows.recall.steps import read_question
from memorist.workflows.remember.graph import build_remember
from memorist.workflows.tune import numeric_search
from memorist.workflows.tune.holdout import split
from memorist.workflows.tune.metrics import ranked_sources, recall_at, token_f1
from memorist.workflows.tune.numeric_search import Example, K, Proposal, fit
from memorist.workflows.tune.state import TuneState, calls_left, questions_in, usage_in

__all__ = ["Proposal", "TrialResult", "Trials"]

# A step is tried on this many questions before it costs a pass over them all.
_SCREENED = 80
_MOST_FITTED = 2_000
_MOST_SCORERS = 8
# Caches, which graph state cannot hold. One that is lost is built again.
_scorers: dict[str, "PolicyScorer"] = {}
_lock = threading.Lock()


class TrialResult(NamedTuple):
    """`found_ids` are the first ten sources, right or wrong; `missed_ids` the evidence left out.

    `score` is Recall@10. With only an answer to go by, it is the most of its terms in one hit.
    """

    question: TuningQuestion
    score: float
    found_ids: list[str]
    missed_ids: list[str]


class Trials:
    """Give it the tuning questions alone if it is to propose: it learns from all that it has."""

    def __init__(self, services: Services, questions: Sequence[TuningQuestion]) -> None:
        self._services, self._questions = services, list(questions)
        self._outcomes: dict[str, dict[int, TrialResult]] = {}
        self._stepped: set[str] = set()
        self._has_fitted = False

    def outcomes(self, policy: Policy) -> list[TrialResult]:
        """One for each question, in order, from the recall graph."""
        return self._tried(policy, range(len(self._questions)))

    def propose(self, policy: Policy, round: int, explore: bool = False) -> Proposal | None:
        """The fitted weights, then each step that gains clearly. None when they are used up."""
        if not self._has_fitted:
            # Once only: a second fit would be pulled towards weights that had seen every fold.
            self._has_fitted = True
            if proposal := self._fitted(policy):
                return proposal
        if explore:
            return numeric_search.shaken(policy, round)
        for step in numeric_search.steps(policy):
            if (key := repr(step.changes)) not in self._stepped:
                self._stepped.add(key)
                if self._gains(policy.changed(step.changes), policy):
                    return step
        return None

    def _fitted(self, policy: Policy) -> Proposal | None:
        probe = policy.changed(numeric_search.opened(policy))
        examples = [self._example(self._questions[n], probe) for n in self._sample(_MOST_FITTED)]
        fitted = fit(examples, numeric_search.weights_of(policy))
        proposal = numeric_search.refitted(policy, fitted) if fitted else None
        return proposal if proposal and proposal.changes else None

    def _gains(self, candidate: Policy, incumbent: Policy) -> bool:
        def scores(policy: Policy, most: int) -> list[float]:
            return [outcome.score for outcome in self._tried(policy, self._sample(most))]

        count = len(self._questions)
        if sum(scores(candidate, _SCREENED)) <= sum(scores(incumbent, _SCREENED)):
            return False
        return numeric_search.is_clear_gain(scores(candidate, count), scores(incumbent, count))

    def _sample(self, most: int) -> range:
        count = len(self._questions)
        return range(0, count, max(-(-count // max(most, 1)), 1))

    def _tried(self, policy: Policy, numbers: range) -> list[TrialResult]:
        known = self._outcomes.setdefault(policy.model_dump_json(exclude={"version"}), {})
        if untried := [number for number in numbers if number not in known]:
            recall = recall_under(policy, self._services)
            known |= {n: self._outcome(self._questions[n], recall) for n in untried}
        return [known[number] for number in numbers]

    def _outcome(self, question: TuningQuestion, recall: Graph) -> TrialResult:
        # Hits can share a source, so ten sources may take more than ten hits.
        for k in (K, 2 * K, 4 * K, 8 * K):
            asked = _request(question, min(k, self._services.settings.max_k))
            hits = recall_hits(recall, asked)
            found = ranked_sources(hits)[:K]
            if len(found) == K or len(hits) < k:
                break
        if not question.evidence:
            shares = self._answer_shares(question, [hit.text for hit in hits[:K]])
            return TrialResult(question, max(shares, default=0.0), found, [])
        missed = [id for id in dict.fromkeys(question.evidence) if id not in found]
        return TrialResult(question, recall_at(K, found, question.evidence), found, missed)

    def _answer_shares(self, question: TuningQuestion, texts: Sequence[str]) -> list[float]:
        answer, languages = question.answer or "", self._services.languages
        if wanted := set(terms(answer, languages)):
            return [len(wanted.intersection(terms(t, languages))) / len(wanted) for t in texts]
        wanted = set(tokens(answer))
        return [len(wanted.intersection(tokens(t))) / max(len(wanted), 1) for t in texts]

    def _example(self, question: TuningQuestion, probe: Policy) -> Example:
        """The sources in the question's pool. Notes count through the boost they give them."""
        services = self._services.with_trial_policy(probe)
        state = read_question(_request(question, min(K, services.settings.max_k)), services)
        reading, filters = ParsedQuery(**state["parsed_query"]), Filters()
        with services.store.read(question.owner) as view:
            search = Search(
                view, reading, filters, probe, K, services.query_vector, services.languages
            )
            every_view = (views.by_keywords, views.by_meaning, views.by_structure)
            nominated = [nominate(search) for nominate in every_view] if reading.text else []
            if not any(map(len, nominated)):
                return Example(np.empty((0, len(SIGNALS))), np.empty(0, np.bool_), 1)
            candidates = candidates_of(search, nominated)
            is_source = search.reach.sources[candidates.units]
            ids, values = search.ids(candidates.units[is_source]), candidates.values[is_source]
            if question.evidence:
                return Example(values, np.isin(ids, question.evidence), len(set(question.evidence)))
            sources = view.ledger.sources(ids)
        shares = np.array(self._answer_shares(question, [sources[id].text for id in ids]))
        holds_answer = (shares == shares.max(initial=0)) & (shares > 0.5)
        return Example(values, holds_answer, max(int(holds_answer.sum()), 1))


def recall_under(policy: Policy, services: Services) -> Graph:
    """Build a recall graph that searches by that policy."""
    trial = services.with_trial_policy(policy)
    return build_recall(lambda: trial)


def _request(question: TuningQuestion, k: int) -> Any:
    owner = {"user_id": question.user_id, "namespace": question.namespace}
    return {"query": question.question, "k": k, **owner}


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


class PolicyScorer:
    """Scores policies on one run's questions, caching the scores and metering model calls."""

    def __init__(self, services: Services, questions: Sequence[TuningQuestion]) -> None:
        self._meter, self.services = Meter(), copy.copy(services)
        # With no linker, new notes wait for `flush`, so no worker spends calls on them unasked.
        self.services.chats = {
            agent: cast(Chat, _MeteredChat(chat, self._meter))
            for agent, chat in services.chats.items()
            if agent != "linker"
        }
        self.remember = build_remember(lambda: self.services)
        self._answer_graphs: dict[Policy, Graph] = {}
        self.tuning, self.held_out = split(questions, 0)
        self.start_afresh()

    def start_afresh(self) -> None:
        """Scores no longer hold once the notes have changed."""
        self.trials = Trials(self.services, self.tuning)
        self._held_out_trials = Trials(self.services, self.held_out)
        self._answers: dict[tuple[Policy, str], Answer] = {}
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
        each = max(1.0, self._answer_calls / max(len(self._answers), 1))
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

    def f1(self, policy: Policy, question: TuningQuestion) -> float:
        key = (policy, question.model_dump_json())
        if key not in self._answers:
            asked = {"question": question.question, **question.owner._asdict(), "dry_run": True}
            answer = Answer.model_validate(self._answer_under(policy).invoke(asked)["answer"])
            self._answer_calls += answer.usage.calls
            self.count_bad_replies(answer.usage)
            self._answers[key] = answer
        return token_f1(self._answers[key].text, question.answer or "")

    def _answer_under(self, policy: Policy) -> Graph:
        if policy not in self._answer_graphs:
            trial = self.services.with_trial_policy(policy)
            self._answer_graphs[policy] = build_answer(lambda: trial)
        return self._answer_graphs[policy]

    def count_bad_replies(self, used: Usage) -> None:
        """The meter sees each call, but only a graph knows which replies it refused."""
        for agent, own in used.by_agent.items():
            self._meter.usage += Usage.of(agent, bad_replies=own.bad_replies, failures=own.failures)

    def known_answer(self, policy: Policy, question: TuningQuestion) -> Answer | None:
        """Return the answer that was given under the policy, if the question was asked."""
        return self._answers.get((policy, question.model_dump_json()))


def scorer_for(state: TuneState, services: Services) -> PolicyScorer:
    """Return the run's scorer, building it again if this process does not have it."""
    with _lock:
        scorer = _scorers.pop(state["scorer_id"], None) or PolicyScorer(
            services, questions_in(state)
        )
        _scorers[state["scorer_id"]] = scorer
        if len(_scorers) > _MOST_SCORERS:
            del _scorers[next(iter(_scorers))]
        return scorer


def drop_scorer(id: str) -> None:
    """Free a finished run's cached scores."""
    with _lock:
        _scorers.pop(id, None)


def differ_in_answers(first: Policy, second: Policy) -> bool:
    """Whether they differ in a lever that acts after recall, which Recall@10 cannot see."""
    return _answer_levers(first) != _answer_levers(second)


def _answer_levers(policy: Policy) -> tuple[dict[str, Any], list[object]]:
    late = {name for name, lever in RANGES.items() if not lever.in_recall}
    values = {k: v for k, v in flattened(policy).items() if k.rpartition(".")[2] in late}
    rules = (r for r in policy.rules if r.rewrite or any(o.field in late for o in r.overrides))
    return values, list(rules)
