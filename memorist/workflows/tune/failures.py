"""Sorting failed questions into clusters, and measuring which signals misled the search."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from statistics import fmean
from typing import NamedTuple

from memorist.agents.agent import quoted
from memorist.agents.diagnoser import Cluster
from memorist.domain.checks import Owner
from memorist.domain.errors import ModelError
from memorist.domain.notes import NoteRecord
from memorist.domain.policy import SIGNALS, Policy
from memorist.domain.results import Answer, Hit
from memorist.domain.times import now
from memorist.domain.tuning import Failure
from memorist.guards.differences import names
from memorist.retrieval.evidence.lines import excerpt
from memorist.retrieval.query.types import predict
from memorist.services import Services
from memorist.stores.ledger import work
from memorist.stores.ledger.notes import has_any_note
from memorist.stores.ledger.sources import message_roles
from memorist.text.dates import find_periods
from memorist.workflows.remember.run import distil
from memorist.workflows.tune.numeric_search import K
from memorist.workflows.tune.score import BudgetSpentError, PolicyScorer, TrialResult, recall_under

_MOST_STUDIED = 40
_DEEP = 100
_EXAMPLES, _WINNERS, _SIGNALS_OF_A_HIT = 4, 2, 4
_EXAMPLE_TOKENS = 80
_SIGNALS_SHOWN = 6
_GOOD_ANSWER = 0.5
_MOST_READ_AGAIN = 80


class Miss(NamedTuple):
    """A failed question, with its hits far past the tenth."""

    outcome: TrialResult
    hits: list[Hit]
    answer: Answer | None = None
    """What `answer` said, if it was asked."""

    @property
    def reached(self) -> list[Hit]:
        return [hit for hit in self.hits[K:] if set(hit.source_ids) & set(self.outcome.missed_ids)]


def misses(scorer: PolicyScorer, policy: Policy) -> list[Miss]:
    def has_failed(outcome: TrialResult) -> bool:
        was_asked = scorer.known_answer(policy, outcome.question) is not None
        return outcome.score < 1 or (
            was_asked and scorer.f1(policy, outcome.question) < _GOOD_ANSWER
        )

    found, k = [], min(_DEEP, scorer.services.settings.max_k)
    recall = recall_under(policy, scorer.services)
    for outcome in list(filter(has_failed, scorer.trials.outcomes(policy)))[:_MOST_STUDIED]:
        asked = {"query": outcome.question.question, "k": k, **outcome.question.owner._asdict()}
        hits = recall.invoke(asked)["hits"]
        answer = scorer.known_answer(policy, outcome.question)
        found.append(Miss(outcome, [Hit.model_validate(hit) for hit in hits], answer))
    return found


def clusters(
    scorer: PolicyScorer, failed: Sequence[Miss], gaps: Collection[str], *, anonymous: bool
) -> list[Cluster]:
    """Largest first. Anonymous ones hold counts alone."""
    languages, groups = scorer.services.languages, defaultdict[Failure, list[Miss]](list)
    for miss in failed:
        groups[failure_of(miss, gaps, languages)].append(miss)
    return [
        Cluster(
            failure=failure,
            types=Counter(predict(miss.outcome.question.question, languages) for miss in group),
            examples=[] if anonymous else [_example(scorer, miss) for miss in group[:_EXAMPLES]],
        )
        for failure, group in sorted(groups.items(), key=lambda item: -len(item[1]))
    ]


def failure_of(miss: Miss, gaps: Collection[str], languages: Sequence[str]) -> Failure:
    text, top = miss.outcome.question.question, miss.hits[:K]
    if miss.outcome.score == 1:
        return "answer_error"
    named = [name for name in names(text) if not text.startswith(name)]
    if find_periods(text, now().date(), languages) or predict(text, languages) == "time":
        return "time_confusion"
    about = sum(any(name in f"{hit.speaker} {hit.text}" for name in named) for hit in top)
    if named and about < len(top) / 2:
        return "wrong_entity"
    is_gap = any(id in gaps for id in miss.outcome.missed_ids)
    return "extraction_gap" if is_gap else "retrieval_miss"


def signal_leads(failed: Sequence[Miss]) -> dict[str, float]:
    """Each signal's share of the missed evidence's score, less its share of the wrong hits'."""
    leads = defaultdict[str, list[float]](list)
    for miss in failed:
        evidence = set(miss.outcome.question.evidence)
        wrong = [hit for hit in miss.hits[:K] if evidence.isdisjoint(hit.source_ids)]
        for name in SIGNALS if wrong and miss.reached else ():
            right, other = (
                fmean(_share(hit, name) for hit in side) for side in (miss.reached, wrong)
            )
            leads[name].append(right - other)
    means = {name: round(fmean(values), 2) for name, values in leads.items()}
    strongest = sorted(means, key=lambda name: -abs(means[name]))[:_SIGNALS_SHOWN]
    return {name: means[name] for name in strongest if means[name]}


def _share(hit: Hit, signal: str) -> float:
    """In plain points every signal would favour the wrong hits, since they ranked higher."""
    return hit.why.get(signal, 0) / (sum(map(abs, hit.why.values())) or 1)


def _example(scorer: PolicyScorer, miss: Miss) -> str:
    """Describe a failure: where its evidence ranked, which hits beat it, and on which signals."""
    question, languages = miss.outcome.question, scorer.services.languages

    def shown(text: str) -> str:
        return quoted(excerpt(text, question.question, _EXAMPLE_TOKENS, languages))

    def ranked(rank: int, hit: Hit) -> str:
        strongest = sorted(hit.why, key=lambda name: -abs(hit.why[name]))[:_SIGNALS_OF_A_HIT]
        signals = ", ".join(f"{name} {hit.why[name]:+.2f}" for name in strongest)
        return f"rank {rank} ({signals}): {shown(hit.text)}"

    with scorer.services.store.rows(question.owner) as ledger:
        missed = ledger.sources(miss.outcome.missed_ids[:_WINNERS]).values()
    lines, hits = [shown(question.question)], list(enumerate(miss.hits, 1))
    for source in missed:
        found = (ranked(rank, hit) for rank, hit in hits if source.id in hit.source_ids)
        lines.append(f"missed, {next(found, f'never reached: {shown(source.content)}')}")
    wrong = [(rank, hit) for rank, hit in hits if set(hit.source_ids).isdisjoint(question.evidence)]
    lines += (f"wrong, {ranked(*one)}" for one in wrong[: _WINNERS if missed else 0])
    if miss.answer:
        said = f"answered {shown(miss.answer.text)} in {miss.answer.usage.calls} calls"
        lines.append(f"{said}; expected {shown(question.answer or '')}")
    return "\n    ".join(lines)


def uncovered(services: Services, owner: Owner) -> list[str]:
    """People's messages that were distilled and gave no note. Pending ones are for `flush`."""
    with services.store.rows(owner) as ledger:
        records = ledger.stream(NoteRecord)
        cited = {id for one in records for id in (*one.note.source_ids, *one.replaced_sources)}
        cited |= {item.id for item in work.pending(ledger)}
        roles = message_roles(ledger)
    return [id for id, role in roles.items() if id not in cited and role != "assistant"]


def has_notes(services: Services, owner: Owner) -> bool:
    with services.store.rows(owner) as ledger:
        return has_any_note(ledger)


def re_extract(scorer: PolicyScorer, owner: Owner) -> int:
    """Those with the most names and numbers go first. It returns how many notes were added."""
    store = scorer.services.store
    with store.user_lock(owner):
        ids = uncovered(scorer.services, owner)
        with store.write(owner, create=False) as ledger:
            sources = ledger.sources(ids)
            richest = sorted(sources, key=lambda id: -_details(sources[id].content))
            chosen = set(richest[:_MOST_READ_AGAIN])
            ids = [id for id in ids if id in chosen]
            work.enqueue(ledger, ids, "extract", "waiting")
        try:
            outcome = distil(scorer.remember, owner, ids)
        finally:
            # They were distilled before, so what the budget did not reach is not left to do.
            with store.write(owner, create=False) as ledger:
                work.finish(ledger, ids)
    scorer.count_bad_replies(outcome.receipt.usage)
    if outcome.error and not isinstance(outcome.error, BudgetSpentError):
        raise outcome.error
    if outcome.model_is_down:
        raise ModelError("The model failed during re-extraction. Tune again to resume.")
    return len(outcome.receipt.added)


def _details(text: str) -> int:
    return len(names(text)) + sum(any(map(str.isdigit, word)) for word in text.split())
