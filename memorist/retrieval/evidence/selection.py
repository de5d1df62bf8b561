"""Choosing what bears on a turn. Ranks cannot say that, since something always comes first.

A question about the past gets the search's hits. Any other turn gets what the user said of
themselves on its subject, and only hits that match it closely. Small talk gets nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from memorist.domain.arrays import Floats, Ints, Vectors
from memorist.domain.results import Hit
from memorist.retrieval.filters import SearchScope
from memorist.retrieval.hits import source_hit
from memorist.retrieval.profile.classifier import Classifier, Labels, word_keys
from memorist.retrieval.profile.statements import Statement, Statements, is_the_users
from memorist.retrieval.query.parse import ParsedQuery
from memorist.retrieval.superseded import Succession
from memorist.stores.indexes.search_cache import NONE
from memorist.stores.view import View, best

_SMALL_TALK, _ABOUT_THE_PAST, _WANTS_ADVICE, _IS_TASK = 0.5, 0.3, 0.1, 0.5
_MOST_STATEMENTS, _STATEMENTS_BESIDE_HITS = 12, 3
# What being surely about the user adds to a statement's cosine.
_SELF_WEIGHT = 0.15
# The least relevance of the best hit, for a question about the past to get any.
_ANSWERABLE = 0.1
# The least relevance of an earlier request or reply, which resembles every task of its kind.
_SAME_TASK, _MOST_EARLIER_TASKS = 0.75, 2
# For a question about the past, how many hits come before statements and the assistant's replies.
_LEADING_HITS = 5
_WORDS_WEIGHT = 0.3
# A turn with no more content words than this may lean on the turns before it.
_LEANING_TERMS, _BARE_TERMS = 4, 2


@dataclass(frozen=True)
class Query:
    """One of the searches for a turn."""

    parsed: ParsedQuery
    vector: Vectors
    """Centred."""
    labels: Labels

    @classmethod
    def of(cls, parsed: ParsedQuery, vector: Vectors, classifier: Classifier) -> "Query":
        labels = classifier.label(vector, word_keys(parsed.text))
        return cls(parsed, classifier.centred(vector), labels)

    def is_part_of(self, other: "Query") -> bool:
        return self.parsed.text in other.parsed.text

    @property
    def is_small_talk(self) -> bool:
        least = _SMALL_TALK / 3 if len(self.parsed.terms) <= 1 else _SMALL_TALK
        return self.labels["smalltalk"] >= least and not self.parsed.speakers

    @property
    def may_be_an_answer(self) -> bool:
        """Whether it is a lone word such as "Yes", which is small talk unless it was asked for."""
        return len(self.parsed.terms) <= 1 and self.labels["smalltalk"] < _SMALL_TALK

    @property
    def asks_about_the_past(self) -> bool:
        parsed, labels = self.parsed, self.labels
        if parsed.speakers or 1 in parsed.kinds.values() or parsed.role == "assistant":
            return True
        names_a_time = parsed.is_question and any(not days.ahead for days in parsed.periods)
        least = max(_ABOUT_THE_PAST, labels["task"] / 2, labels["advice"] / 2)
        return labels["recall"] >= (least / 5 if names_a_time else least)

    @property
    def floor(self) -> "Floor":
        """How close evidence must be, if the turn is not about the past."""
        is_task, is_personal = self.labels["task"] >= _IS_TASK, self.parsed.role == "user"
        asks_for_them = is_personal and self.parsed.is_question and not is_task
        if self.labels["advice"] >= _WANTS_ADVICE or asks_for_them:
            return _FOR_ADVICE
        return _FOR_TASKS if is_task and not is_personal else _FOR_OTHER_TURNS


class Floor(NamedTuple):
    """The least score of a statement, and the least relevance of a hit."""

    statement: float
    hit: float


# What should shape advice often shares little with the request: "I hate crowds", "Plan my Sunday".
_FOR_ADVICE, _FOR_OTHER_TURNS, _FOR_TASKS = Floor(0.22, 0.45), Floor(0.38, 0.35), Floor(0.42, 0.52)


@dataclass(frozen=True)
class Choice:
    """A hit to show."""

    hit: Hit
    unit: int
    statements: Sequence[Statement] = ()
    """The sentences that it was chosen for, if not for all of it."""
    is_background: bool = False
    """A reply of the assistant's that the turn does not ask about."""


def select_evidence(
    view: View,
    scope: SearchScope,
    statements: Statements,
    queries: Sequence[Query],
    turn: Query | None,
    hits: Sequence[Hit],
    user_id: str,
) -> list[Choice]:
    """Order what bears on the turn, best first.

    `queries` are the searches behind `hits`, the likelier reading first. `turn` is the turn's own
    words, or None if they only answer the assistant's question.
    """
    cache, filters = view.cache, scope.filters
    # Something may have been forgotten since the search.
    found = [(hit, cache.unit_at(hit.id, filters.as_of)) for hit in hits]
    present = [(hit, unit) for hit, unit in found if unit is not None]
    if not present or (turn and turn.is_small_talk):
        return []
    is_new_task = turn is queries[0] and queries[0].labels["task"] >= _IS_TASK
    if turn and (is_new_task or len(turn.parsed.terms) > _LEANING_TERMS):
        # It stands without the turns before it.
        queries = [turn, *(q for q in queries if q is not turn and q.is_part_of(turn))]
    units = np.array([unit for _, unit in present], np.int64)
    relevance = _relevance(view, statements.classifier, queries, _subjects(scope, units))
    # What a person called useful for such a turn passes every floor, and the useless none.
    told = np.array([hit.why.get("feedback", 0) for hit, _ in present])
    relevance = np.where(told, np.sign(told), relevance)
    by_assistant = cache.units["role"][units] == cache.roles.get("assistant", NONE - 1)
    is_background = by_assistant & (queries[0].parsed.role != "assistant")
    choices = [
        Choice(hit, unit, is_background=background)
        for (hit, unit), background in zip(present, is_background.tolist(), strict=True)
    ]
    is_narrowed = filters.kinds or filters.where or filters.session_id or filters.since is not None
    if is_narrowed or any(query.asks_about_the_past for query in queries):
        parsed = queries[0].parsed
        named = parsed.speakers or parsed.periods or parsed.kinds
        if not (is_narrowed or named or relevance.max() >= _ANSWERABLE):
            return []
        said = _statements(view, scope, statements, queries, user_id, _FOR_OTHER_TURNS.statement)
        # The reply that leads the search may be all that holds the answer.
        replies = [choice for choice in choices[1:] if choice.is_background]
        leading = [
            replace(choices[0], is_background=False),
            *(choice for choice in choices[1:] if not choice.is_background),
        ]
        whole = {choice.unit: choice for choice in leading}
        return _distinct(
            [
                *leading[:_LEADING_HITS],
                *(whole.get(choice.unit, choice) for choice in said[:_STATEMENTS_BESIDE_HITS]),
                *replies[:2],
                *leading[_LEADING_HITS:],
                *replies,
            ]
        )

    floor = min(query.floor for query in queries)
    said = _statements(view, scope, statements, queries, user_id, floor.statement)
    close, tasks = [], []
    for choice, value in zip(choices, relevance.tolist(), strict=True):
        if choice.is_background or choice.unit in statements.requests:
            tasks += [choice] if value >= _SAME_TASK else []
        elif value >= floor.hit:
            close.append(choice)
    whole = {choice.unit: choice for choice in close}
    return _distinct([*(whole.get(c.unit, c) for c in said), *close, *tasks[:_MOST_EARLIER_TASKS]])


def _subjects(scope: SearchScope, units: Ints) -> Ints:
    """The same units, but its question in place of a bare reply such as "Yes, badly"."""
    columns = scope.cache.units
    before = columns["previous"][units]
    answers = (before != NONE) & (columns["asks"][before] > 0) & scope.eligible[before]
    return np.where(answers & (columns["size"][units] <= _BARE_TERMS), before, units)


def _relevance(view: View, classifier: Classifier, queries: Sequence[Query], units: Ints) -> Floats:
    """Each unit's best cosine to a query, raised by the share of that query's terms that it has."""
    cache = view.cache
    passages, starts = cache.passages_of(units)
    vectors, values = classifier.centred(view.vectors(passages)), []
    for query in queries:
        terms = query.parsed.terms
        holders = cache.passages["unit"][cache.keywords.any_of(terms)]
        shared = np.bincount(holders, minlength=cache.units.size)[units] / max(len(terms), 1)
        cosines = np.maximum.reduceat(vectors @ query.vector, starts)
        values.append(cosines + _WORDS_WEIGHT * np.minimum(shared, 1))
    highest: Floats = np.max(values, axis=0)
    return highest


def _statements(
    view: View,
    scope: SearchScope,
    statements: Statements,
    queries: Sequence[Query],
    user_id: str,
    least: float,
) -> list[Choice]:
    """The messages in which the user says of themselves what is nearest to the turn in meaning."""
    units = statements.units
    scores = np.max([statements.vectors @ query.vector for query in queries], axis=0)
    scores += _SELF_WEIGHT * statements.certainty
    rows = np.flatnonzero((scores >= least) & scope.eligible[units])
    rows = rows[is_the_users(scope, units[rows], user_id)]
    by_unit: dict[int, list[Statement]] = {}
    for row in rows[best(scores[rows], _MOST_STATEMENTS)].tolist():
        # An instruction that still stands is in the profile.
        if (one := statements.all[row]).kinds.isdisjoint({"instruction", "withdrawal"}):
            by_unit.setdefault(one.unit, []).append(one)
    ids, outdated = view.cache.ids, Succession.of(scope).replaced
    sources, choices = view.ledger.sources(ids[unit] for unit in by_unit), []
    for unit, said in by_unit.items():
        score = float(scores[said[0].row])
        why, is_outdated = {"statement": score}, unit in outdated
        hit = source_hit(sources[ids[unit]], score=score, why=why, superseded=is_outdated)
        choices.append(Choice(hit, unit, said))
    return choices


def _distinct(choices: Sequence[Choice]) -> list[Choice]:
    first: dict[int, Choice] = {}
    for choice in choices:
        first.setdefault(choice.unit, choice)
    return list(first.values())
