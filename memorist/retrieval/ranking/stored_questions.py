"""Stored questions. A chat app keeps them all, and nothing matches a question like itself."""

import re

import numpy as np

from memorist.domain.arrays import Floats, Ints, Mask
from memorist.retrieval.query.parse import opens_as_question
from memorist.retrieval.search import Search
from memorist.stores.indexes.search_cache import NONE
from memorist.text.split import sentences
from memorist.text.terms import tokens

_PLEASANTRIES = frozenset(
    ["hi", "hey", "hello", "ok", "okay", "so", "thanks", "thank", "you", "please", "sorry", "again"]
)
_LONGEST_CHARS = 1_000
# "I'm vegan, what should I cook?" and "Did I mention that...?" tell something.
_TELLS = re.compile(
    r"(?:^|[,;:(—] ?|\b(?:since|because|now that|given that) )(?:i|my|we|our)\b"
    r"(?! (?:wonder|forg[eo]t|was wondering|mean)\b)"
    r"|\b(?:mention(?:ed)?|t(?:ell|old) you|know|remember|note|believe) (?:that|i|we)\b"
    r"|^我[^，]{3,}，",
    re.IGNORECASE,
)
# How many statements go ahead of a question with no content words of its own, a few, or more.
_FEW_WORDS = 3
_AHEAD_OF_BARE, _AHEAD_OF_BRIEF, _AHEAD_OF_DETAILED = 10, 3, 1
_MARGIN = 0.01


def only_asks(text: str) -> bool:
    if len(text) > _LONGEST_CHARS:
        return False
    said = [s.strip() for s in sentences(text) if set(tokens(s)) - _PLEASANTRIES]
    return bool(said) and all(
        ("?" in s or "？" in s or opens_as_question(s)) and not _TELLS.search(s) for s in said
    )


def echo_drops(search: Search, pool: Ints, scores: Floats) -> Floats:
    """How far each message that only asks must fall to be behind the statements.

    One with words that the query lacks may be the only record of them, so it falls less, and only
    if the query is a question too.
    """
    question, asking = search.question, search.cache.units["only_asks"][pool] > 0
    replies = _replies_to_echoes(search, pool)
    statements = np.sort(scores[~asking & ~replies & search.reach.eligible[pool]])[::-1]
    if question.about_asking or not (asking | replies).any() or not len(statements):
        return np.zeros(len(pool))
    own = _own_words(search, pool)
    ahead = np.select(
        [own < 1, own <= _FEW_WORDS], [_AHEAD_OF_BARE, _AHEAD_OF_BRIEF], _AHEAD_OF_DETAILED
    )
    ahead[replies & ~asking] = 1
    over = scores - statements[np.minimum(ahead, len(statements)) - 1]
    falls = (over >= 0) & (replies | asking & (question.is_question | (own < 1)))
    # Those that fall keep their order.
    return np.where(falls, over + _MARGIN * (1 + 1 / (1 + np.abs(over))), 0)


def _replies_to_echoes(search: Search, pool: Ints) -> Mask:
    """What the assistant replied when asked this about the user. It may be "I don't know"."""
    cache, before = search.cache, search.reach.beside(pool, "previous")
    if search.question.role != "user" or not search.question.is_question:
        return np.zeros(len(pool), np.bool_)
    by_assistant = cache.units["role"][pool] == cache.roles.get("assistant", NONE - 1)
    echoed = (cache.units["only_asks"][before] > 0) & (_own_words(search, before) < 1)
    replies: Mask = by_assistant & (before != NONE) & echoed
    return replies


def _own_words(search: Search, pool: Ints) -> Floats:
    """About how many of each unit's content words are not in the query."""
    cache = search.cache
    holders = cache.passages["unit"][cache.keywords.any_of(search.question.terms)]
    shared = np.bincount(holders, minlength=cache.units.size)[pool]
    unshared = 1 - shared / np.maximum(cache.units["length"][pool], 1)
    own: Floats = (cache.units["size"][pool] * unshared).round()
    return own
