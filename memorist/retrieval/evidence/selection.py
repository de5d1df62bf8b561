"""Choosing what bears on a turn. Ranks cannot say that, since something always comes first.

A question about the past gets the search's hits. Any other turn gets what the user said of
themselves on its subject, and only hits that match it closely. Small talk gets nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass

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

_SMALL_TALK, _ABOUT_THE_PAST, _WANTS_ADVICE = 0.5, 0.3, 0.3
# The least centred cosine of a statement to a request for advice, and to any other turn.
_FOR_ADVICE, _FOR_OTHER_TURNS = 0.12, 0.3
_MOST_STATEMENTS, _STATEMENTS_BESIDE_HITS = 10, 3
# The least relevance of a hit: the best for a question about the past; any for another turn; and
# an earlier request or reply, which resembles every later task of its kind.
_ANSWERABLE, _RELEVANT, _SAME_TASK = 0.1, 0.35, 0.75
_MOST_EARLIER_TASKS = 2
_WORDS_WEIGHT = 0.3
# A turn with no more content words than this may lean on the turns before it.
_LEANING_TERMS = 4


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

    @property
    def is_small_talk(self) -> bool:
        return self.labels["smalltalk"] >= _SMALL_TALK

    @property
    def asks_about_the_past(self) -> bool:
        parsed = self.parsed
        names_a_field = parsed.speakers or 1 in parsed.kinds.values() or parsed.role == "assistant"
        names_a_time = parsed.is_question and any(not days.ahead for days in parsed.periods)
        return bool(
            names_a_field or self.labels["recall"] >= _ABOUT_THE_PAST * (1 - 0.8 * names_a_time)
        )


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

    `queries` are the searches behind `hits`, the likelier reading first. `turn` is the one of
    them that is the turn's own words, if it has any that can be searched for.
    """
    cache, filters = view.cache, scope.filters
    # Something may have been forgotten since the search.
    found = [(hit, cache.unit_at(hit.id, filters.as_of)) for hit in hits]
    present = [(hit, unit) for hit, unit in found if unit is not None]
    if not present or (turn and turn.is_small_talk and not turn.parsed.speakers):
        return []
    if turn and len(turn.parsed.terms) > _LEANING_TERMS:
        queries = [turn]
    units = np.array([unit for _, unit in present], np.int64)
    relevance = _relevance(view, statements.classifier, queries, units)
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
        said = _statements(view, scope, statements, queries, user_id, _FOR_OTHER_TURNS)
        # The reply that leads the search may be all that holds the answer.
        replies = [choice for choice in choices[1:] if choice.is_background]
        leading = [choices[0], *(choice for choice in choices[1:] if not choice.is_background)]
        return _distinct(
            [*leading[:5], *said[:_STATEMENTS_BESIDE_HITS], *replies[:2], *leading[5:], *replies]
        )

    is_advice = any(query.labels["advice"] >= _WANTS_ADVICE for query in queries)
    least = _FOR_ADVICE if is_advice else _FOR_OTHER_TURNS
    said = _statements(view, scope, statements, queries, user_id, least)
    close, tasks = [], []
    for choice, value in zip(choices, relevance.tolist(), strict=True):
        if choice.is_background or choice.unit in statements.requests:
            tasks += [choice] if value >= _SAME_TASK else []
        elif value >= _RELEVANT:
            close.append(choice)
    whole = {choice.unit: choice for choice in close}
    return _distinct([*(whole.get(c.unit, c) for c in said), *close, *tasks[:_MOST_EARLIER_TASKS]])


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
    cosines = np.max([statements.vectors @ query.vector for query in queries], axis=0)
    rows = np.flatnonzero((cosines >= least) & scope.eligible[units])
    rows = rows[is_the_users(scope, units[rows], user_id)]
    by_unit: dict[int, list[Statement]] = {}
    for row in rows[best(cosines[rows], _MOST_STATEMENTS)].tolist():
        # An instruction that still stands is in the profile.
        if (one := statements.all[row]).kinds.isdisjoint({"instruction", "withdrawal"}):
            by_unit.setdefault(one.unit, []).append(one)
    ids, outdated = view.cache.ids, Succession.of(scope).replaced
    sources, choices = view.ledger.sources(ids[unit] for unit in by_unit), []
    for unit, said in by_unit.items():
        score = float(cosines[said[0].row])
        why, is_outdated = {"statement": score}, unit in outdated
        hit = source_hit(sources[ids[unit]], score=score, why=why, superseded=is_outdated)
        choices.append(Choice(hit, unit, said))
    return choices


def _distinct(choices: Sequence[Choice]) -> list[Choice]:
    first: dict[int, Choice] = {}
    for choice in choices:
        first.setdefault(choice.unit, choice)
    return list(first.values())
