"""Feedback as a key: a query like one that was judged gets the same verdicts, at once."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from math import log
from typing import Annotated

import numpy as np
from pydantic import Field
from typing_extensions import TypedDict

from memorist.domain.arrays import Floats, Ints, Vectors
from memorist.guards.differences import figures, names
from memorist.retrieval.search import Search
from memorist.retrieval.superseded import Succession
from memorist.stores.ledger import learning
from memorist.stores.ledger.learning import Feedback
from memorist.stores.view import View
from memorist.text.terms import terms

# Cosines from which two queries are one in other words, and all but the same.
_REWORDED, _SAME = 0.8, 0.92
# Short questions about one person are all close, so they must be so without the name too.
_WITHOUT_NAMES, _SURELY_ALIKE = 0.62, 0.88
_TWINS = 0.02
# Only this many, which share most words with the query, are embedded to be compared.
_COMPARED = 6
_TOP, _MARGIN = 5, 0.01


class Taught(TypedDict):
    """What feedback on such a query said."""

    first: Annotated[list[str], Field(description="Useful for this very query: they lead.")]
    useful: Annotated[list[str], Field(description="Useful for a like one: among the best five.")]
    useless: Annotated[list[str], Field(description="Of no use for it: they leave the best five.")]


class JudgedQueries:
    """One user's logged queries, found by their words."""

    def __init__(self, entries: Sequence[Feedback], languages: Sequence[str]) -> None:
        self._languages = languages
        self._entries: dict[str, list[tuple[int, Feedback]]] = defaultdict(list)
        for order, entry in enumerate(entries):
            if not entry.undone:
                self._entries[entry.query].append((order, entry))
        self._holders: dict[str, list[str]] = defaultdict(list)
        for query in self._entries:
            for term in set(terms(query, languages)):
                self._holders[term].append(query)

    @classmethod
    def of(cls, view: View, languages: Sequence[str]) -> "JudgedQueries":
        """The cache's own, read again only if the log has changed."""
        cache = view.cache
        mark = cache.memoize("judged", None, lambda: learning.log_mark(view.ledger))
        if cache.followers.get("judged", (None,))[0] != mark:
            cache.followers["judged"] = mark, cls(learning.read_log(view.ledger), languages)
        judged: JudgedQueries = cache.followers["judged"][1]
        return judged

    def taught(self, query: str, embed: Callable[[str], Vectors]) -> Taught:
        """Gather the verdicts on the closest like query, and on its twins. A later one wins."""
        near = sorted((float(embed(query) @ embed(one)), one) for one in self._sharing_words(query))
        like = [(c, one) for c, one in near if c >= _REWORDED and _is_alike(query, one, embed)]
        is_same = bool(like) and like[-1][0] >= _SAME
        twins = (one for cosine, one in like if cosine > like[-1][0] - _TWINS)
        verdicts: dict[str, str] = {}
        for _, entry in sorted(entry for one in twins for entry in self._entries[one]):
            # What was of no use for one question may well answer a like one.
            verdicts |= dict.fromkeys(entry.useless if is_same else (), "useless")
            verdicts |= dict.fromkeys(entry.useful, "first" if is_same else "useful")
        first, useful, useless = (
            [id for id in verdicts if verdicts[id] == kind] for kind in Taught.__annotations__
        )
        return Taught(first=first, useful=useful, useless=useless)

    def _sharing_words(self, query: str) -> list[str]:
        if len(self._entries) <= _COMPARED:
            return list(self._entries)
        shares: dict[str, float] = defaultdict(float)
        for term in sorted(set(terms(query, self._languages))):
            for holder in (holders := self._holders.get(term, ())):
                shares[holder] += log(1 + len(self._entries) / len(holders))
        if query in self._entries:
            shares[query] = np.inf
        return sorted(shares, key=lambda one: (-shares[one], len(one)))[:_COMPARED]


def _is_alike(first: str, second: str, embed: Callable[[str], Vectors]) -> bool:
    """Whether two close queries are about the same people and figures, and not close by those."""
    named = {text: _names(text) for text in (first, second)}

    def has_more(text: str, other: str) -> bool:
        unknown = any(name[:3].casefold() not in other.casefold() for name in named[text])
        return unknown or not figures(text) <= figures(other)

    if has_more(first, second) and has_more(second, first):
        return False
    shared = named[first] & named[second]
    if not shared or embed(first) @ embed(second) >= _SURELY_ALIKE:
        return True
    pattern = re.compile(rf"\b(?:{'|'.join(map(re.escape, shared))})(?:['’]s)?\b")
    return bool(embed(pattern.sub("", first)) @ embed(pattern.sub("", second)) >= _WITHOUT_NAMES)


def _names(query: str) -> set[str]:
    words = re.findall(r"\w{3,}", " ".join(names(query.partition(" ")[2])))
    return set(words)


def current_units(search: Search, ids: Sequence[str]) -> Ints:
    """Return the units of those ids that the search may lift: in reach, and not superseded."""
    cache, as_of = search.cache, search.filters.as_of
    found = (cache.source_unit.get(id, cache.resolve(id, as_of)) for id in ids)
    units = [unit for unit in found if unit is not None and search.reach.eligible[unit]]
    return np.array([unit for unit in units if not search.is_outdated(unit)], np.int64)


def taught_shares(search: Search, pool: Ints, totals: Floats, taught: Taught) -> Floats:
    """Return the least change to each score that carries out the verdicts."""
    first, useful, useless = (
        np.isin(pool, current_units(search, ids))
        for ids in (taught["first"], taught["useful"], taught["useless"])
    )
    # Lowering a current value would lift the one that it replaced.
    successors = Succession.of(search.reach).successors.values()
    useless &= ~np.isin(pool, [unit for units in successors for unit in units])
    others = np.sort(totals[search.reach.eligible[pool] & ~(first | useful | useless)])[::-1]
    shares = np.zeros(len(pool))
    if not len(others):
        others = totals[search.reach.eligible[pool] & useless]
    if not len(others):
        return shares

    def score_at(place: int) -> float:
        return float(others[np.clip(place, 0, len(others) - 1)])

    shares[first] = np.maximum(others.max() + 2 * _MARGIN - totals[first], _MARGIN)
    room = _TOP - int(np.count_nonzero(first | useful))
    shares[useful] = np.maximum(score_at(room) + _MARGIN - totals[useful], _MARGIN)
    shares[useless] = np.minimum(score_at(room) - _MARGIN - totals[useless], -_MARGIN)
    return shares
