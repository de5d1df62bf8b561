"""Stored questions. A chat app keeps them all, and nothing matches a question like itself."""

import re

import numpy as np

from memorist.retrieval.question import opens_as_question
from memorist.retrieval.search import Search
from memorist.retrieval.terms import tokens
from memorist.stores.passages import Floats, Ints

_SENTENCE = re.compile(r"(?:[^.!?。！？\n]|\.(?=\w))+[.!?。！？]*")
_PLEASANTRIES = frozenset(
    ["hi", "hey", "hello", "ok", "okay", "so", "thanks", "thank", "you", "please", "sorry", "again"]
)
_LONGEST_CHARS = 1_000
# With no more content words of its own than this, a question tells nothing.
_FEW_WORDS = 3
_STATEMENTS_AHEAD = 10
_MARGIN = 0.01


def only_asks(text: str) -> bool:
    if len(text) > _LONGEST_CHARS:
        return False
    sentences = [s.strip() for s in _SENTENCE.findall(text) if set(tokens(s)) - _PLEASANTRIES]
    return bool(sentences) and all("?" in s or "？" in s or opens_as_question(s) for s in sentences)


def echo_drops(search: Search, pool: Ints, scores: Floats) -> Floats:
    """How far each message that only asks must fall to be behind the statements.

    A bare question goes behind many. One with details of its own may be the only record of them,
    so it goes behind the best alone, and only when the query is a question too.
    """
    units, question = search.catalog.units, search.question
    asking = units["only_asks"][pool] > 0
    statements = np.sort(scores[~asking & search.reach.eligible[pool]])[::-1][:_STATEMENTS_AHEAD]
    if question.about_asking or not asking.any() or not len(statements):
        return np.zeros(len(pool))
    shared = np.zeros(units.size)
    for term in question.terms:
        shared[search.catalog.passages["unit"][search.catalog.keywords.occurrences(term)]] += 1
    is_bare = units["size"][pool] - shared[pool] <= (_FEW_WORDS if question.is_question else 0)
    ceilings = np.where(is_bare, statements[-1], statements[0] if question.is_question else np.inf)
    over = np.maximum(scores - ceilings, 0) * asking
    # Those that fall keep their order.
    return np.where(over > 0, over + _MARGIN * (1 + 1 / (1 + over)), 0)
