"""What can be said for each unit in the pool, taken on its own or among its neighbours."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from memorist.domain.arrays import Floats, Ints
from memorist.domain.times import DAY
from memorist.retrieval.bm25 import LEAST_SOURCES, phrase_scores
from memorist.retrieval.fields import period_fit
from memorist.retrieval.pool import union
from memorist.retrieval.search import Search
from memorist.stores.indexes.search_cache import NONE
from memorist.stores.view import best

Signals = dict[str, Floats]

_LEAST_CONVERSATIONS = 10
# Habits of conversation say little about a handful of sources; they count in full from here on.
_SOURCES_FOR_PRIORS = 100
_USUAL_SIZE, _LONGEST_SIZE = 30, 300
_BEST_FEW = 5
_LEAST_SPREAD = 0.02
_MOST_FROM_CONTEXT = 5


@dataclass
class Rows:
    """The pool, the turns before it, and a sample that stands for all other sources."""

    search: Search
    pool: Ints

    @cached_property
    def before(self) -> Ints:
        return self.search.reach.beside(self.pool, "previous")

    @cached_property
    def units(self) -> Ints:
        return union(self.pool, self.before[self.before != NONE], self.search.reach.sample)

    @cached_property
    def pooled(self) -> Ints:
        """The pool's rows."""
        return self.at(self.pool)

    @cached_property
    def stands_for(self) -> Floats:
        """How many sources each row counts as, in a mean over the whole scope."""
        reach = self.search.reach
        is_source = reach.visible_sources[self.units]
        sampled = np.zeros(len(self.units), np.bool_)
        sampled[self.at(reach.sample)] = True
        sampled[self.pooled] = False
        counts = is_source.astype(np.float64)
        if sampled.any():
            counts[sampled] += (reach.source_count - counts.sum()) / np.count_nonzero(sampled)
        return counts

    def column(self, name: str) -> Floats:
        values: Floats = self.search.cache.units[name][self.units]
        return values

    def at(self, units: Ints) -> Ints:
        return self.units.searchsorted(units)


def measure(search: Search, pool: Ints) -> Signals:
    """Every signal but those of notes and succession, for each unit of the pool."""
    rows = Rows(search, pool)
    signals = _structure(search, rows) | _priors(search, rows)
    signals |= _text(search, rows, 4 * signals["period"] + 2 * signals["person"])
    match = match_of(signals)
    pooled = {name: values[rows.pooled] for name, values in signals.items()}
    return pooled | _conversation(search, rows, match)


def match_of(signals: Signals) -> Floats:
    """How well a unit's own text fits the question."""
    return (signals["words"] + signals["meaning"]) / 2


def standard(values: Floats, counts: Floats, least: int = 0) -> Floats:
    """Standard scores. If `counts` add up to less than `least`, zeros make up the number."""
    total = max(counts.sum(), least, 1)
    mean = counts @ values / total
    spread = math.sqrt(max(counts @ values**2 / total - mean**2, 0))
    scores: Floats = (values - mean) / max(spread, _LEAST_SPREAD)
    return scores


def _text(search: Search, rows: Rows, named: Floats) -> Signals:
    counts, units = rows.stands_for, rows.units
    words = _standard_words(search.matches.words[units], counts)
    passages, starts = search.cache.passages_of(units)
    vectors = search.view.vectors(passages)
    cosines = (vectors @ search.vector).astype(np.float64)
    meaning = standard(_best_passages(cosines, starts), counts)
    seeds = np.where(search.reach.sources[units], (words + meaning) / 2 + named, -np.inf)
    few = best(seeds, _BEST_FEW)
    # The filters may leave fewer sources than that, or none.
    few = few[seeds[few] > -np.inf]
    if len(passages) > len(units):
        ends = np.append(starts[1:], len(passages))
        few = np.array([starts[r] + cosines[starts[r] : ends[r]].argmax() for r in few], np.int64)
    centre = vectors[few].sum(axis=0) / max(len(few), 1)
    likeness = _best_passages((vectors @ centre).astype(np.float64), starts)
    return {
        "words": words,
        "meaning": meaning,
        "phrase": np.log1p(phrase_scores(search.reach, search.question.phrases, units)),
        "window": _eased(_standard_words(search.matches.windows(units), counts)),
        "like_best": _trust(search) * standard(likeness, counts),
    }


def _best_passages(scores: Floats, starts: Ints) -> Floats:
    """Each unit's highest. In a chat, most have only one passage."""
    return scores if len(scores) == len(starts) else np.maximum.reduceat(scores, starts)


def _standard_words(scores: Floats, counts: Floats) -> Floats:
    """A word that only notes hold leaves the sources no spread to measure them by."""
    measured = counts if counts @ scores > 0 else np.maximum(counts, 1)
    return standard(scores, measured, LEAST_SOURCES)


def _eased(scores: Floats) -> Floats:
    """One stray rare word must not lift all the turns around it over a match in meaning."""
    eased: Floats = _MOST_FROM_CONTEXT * np.tanh(scores / _MOST_FROM_CONTEXT)
    return eased


def _conversation(search: Search, rows: Rows, match: Floats) -> Signals:
    reach, pool, before = search.reach, rows.pool, rows.before
    replies = (before != NONE) & (search.cache.units["asks"][before] > 0)
    is_source = reach.visible_sources[pool]
    numbers = reach.conversations[0][pool[is_source]]
    scores = search.matches.conversations()
    session_words = np.zeros(len(pool))
    session_words[is_source] = standard(scores, np.ones(len(scores)), _LEAST_CONVERSATIONS)[numbers]
    return {
        "answers": np.where(replies, match[rows.at(before)], 0),
        "session_words": _eased(session_words),
    }


def _structure(search: Search, rows: Rows) -> Signals:
    question = search.question
    is_dated = np.isfinite(rows.column("about_first")).astype(np.float64)
    return {
        "person": search.of_person[rows.units].astype(np.float64),
        "people": search.of_people[rows.units],
        "place": search.of_place[rows.units],
        "kind": search.of_kind[rows.units],
        "entity": search.of_entity[rows.units].astype(np.float64),
        "period": period_fit(question, search.cache.units, rows.units),
        "when": is_dated * (question.asks_when * _trust(search)),
        "role": _role(search, rows),
    }


def _role(search: Search, rows: Rows) -> Floats:
    """The assistant's turns lose for a question about the user, and gain for one about them."""
    question = search.question
    if question.role is None or question.speakers:
        return np.zeros(len(rows.units))
    by_assistant = rows.column("role") == search.cache.roles.get("assistant", NONE - 1)
    signs: Floats = by_assistant * (1.0 if question.role == "assistant" else -1.0)
    return signs


def _priors(search: Search, rows: Rows) -> Signals:
    size, trust = rows.column("size"), _trust(search)
    age_days = (search.reach.latest - rows.column("time")) / DAY
    is_dated = np.isfinite(rows.column("day"))
    # The assistant's answers are long by nature.
    dislike_of_length = 0 if search.question.role == "assistant" else trust
    return {
        "opens": trust * (search.reach.beside(rows.units, "previous") == NONE),
        "asks": -trust * rows.column("asks"),
        "long": -dislike_of_length * np.log(size.clip(_USUAL_SIZE, _LONGEST_SIZE) / _USUAL_SIZE),
        "recency": is_dated * 0.5 ** (age_days / search.policy.recency_half_life_days),
    }


def _trust(search: Search) -> float:
    return min(search.reach.source_count / _SOURCES_FOR_PRIORS, 1.0)
