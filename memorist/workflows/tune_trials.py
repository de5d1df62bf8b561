"""Trying policies on questions, and the numeric search for a better one."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from memorist.domain.policy import SIGNALS, Policy
from memorist.domain.questions import Question
from memorist.domain.results import Hit
from memorist.retrieval import tuning_steps, views
from memorist.retrieval.filters import Filters
from memorist.retrieval.metrics import ranked_sources, recall_at
from memorist.retrieval.question import Question as Reading
from memorist.retrieval.ranking import candidates_of
from memorist.retrieval.search import Search
from memorist.retrieval.terms import terms, tokens
from memorist.retrieval.tuning_fit import Example, K, fit
from memorist.retrieval.tuning_steps import Proposal
from memorist.workflows.recall import read_question
from memorist.workflows.services import Services

if TYPE_CHECKING:
    from memorist.workflows.graphs import Graphs

__all__ = ["Outcome", "Proposal", "Trials"]

# A step is tried on this many questions before it costs a pass over them all.
_SCREENED = 80
_MOST_FITTED = 2_000


class Outcome(NamedTuple):
    """`found_ids` are the first ten sources, right or wrong; `missed_ids` the evidence left out.

    `score` is Recall@10. With only an answer to go by, it is the most of its terms in one hit.
    """

    question: Question
    score: float
    found_ids: list[str]
    missed_ids: list[str]


class Trials:
    """Give it the tuning questions alone if it is to propose: it learns from all that it has."""

    def __init__(self, services: Services, graphs: "Graphs", questions: Sequence[Question]) -> None:
        self._services, self._graphs, self._questions = services, graphs, list(questions)
        self._outcomes: dict[str, dict[int, Outcome]] = {}
        self._stepped: set[str] = set()
        self._has_fitted = False

    def outcomes(self, policy: Policy) -> list[Outcome]:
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
            return tuning_steps.shaken(policy, round)
        for step in tuning_steps.steps(policy):
            if (key := repr(step.changes)) not in self._stepped:
                self._stepped.add(key)
                if self._gains(policy.changed(step.changes), policy):
                    return step
        return None

    def _fitted(self, policy: Policy) -> Proposal | None:
        probe = policy.changed(tuning_steps.opened(policy))
        examples = [self._example(self._questions[n], probe) for n in self._sample(_MOST_FITTED)]
        fitted = fit(examples, tuning_steps.weights_of(policy))
        proposal = tuning_steps.refitted(policy, fitted) if fitted else None
        return proposal if proposal and proposal.changes else None

    def _gains(self, candidate: Policy, incumbent: Policy) -> bool:
        def scores(policy: Policy, most: int) -> list[float]:
            return [outcome.score for outcome in self._tried(policy, self._sample(most))]

        count = len(self._questions)
        if sum(scores(candidate, _SCREENED)) <= sum(scores(incumbent, _SCREENED)):
            return False
        return tuning_steps.is_clear_gain(scores(candidate, count), scores(incumbent, count))

    def _sample(self, most: int) -> range:
        count = len(self._questions)
        return range(0, count, max(-(-count // max(most, 1)), 1))

    def _tried(self, policy: Policy, numbers: range) -> list[Outcome]:
        known = self._outcomes.setdefault(policy.model_dump_json(exclude={"version"}), {})
        with self._services.trying(policy):
            for number in numbers:
                if number not in known:
                    known[number] = self._outcome(self._questions[number])
        return [known[number] for number in numbers]

    def _outcome(self, question: Question) -> Outcome:
        # Hits can share a source, so ten sources may take more than ten hits.
        for k in (K, 2 * K, 4 * K, 8 * K):
            asked = _request(question, min(k, self._services.settings.max_k))
            hits = [Hit.model_validate(hit) for hit in self._graphs.recall.invoke(asked)["hits"]]
            found = ranked_sources(hits)[:K]
            if len(found) == K or len(hits) < k:
                break
        if not question.evidence:
            shares = self._answer_shares(question, [hit.text for hit in hits[:K]])
            return Outcome(question, max(shares, default=0.0), found, [])
        missed = [id for id in dict.fromkeys(question.evidence) if id not in found]
        return Outcome(question, recall_at(K, found, question.evidence), found, missed)

    def _answer_shares(self, question: Question, texts: Sequence[str]) -> list[float]:
        answer, languages = question.answer or "", self._services.languages
        if wanted := set(terms(answer, languages)):
            return [len(wanted.intersection(terms(t, languages))) / len(wanted) for t in texts]
        wanted = set(tokens(answer))
        return [len(wanted.intersection(tokens(t))) / max(len(wanted), 1) for t in texts]

    def _example(self, question: Question, probe: Policy) -> Example:
        """The sources in the question's pool. Notes count through what they lend to them."""
        services = self._services
        with services.trying(probe):
            state = read_question(_request(question, min(K, services.settings.max_k)), services)
        reading, filters = Reading(**state["reading"]), Filters(**state["filters"])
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


def _request(question: Question, k: int) -> Any:
    owner = {"user_id": question.user_id, "namespace": question.namespace}
    return {"query": question.question, "k": k, **owner}
