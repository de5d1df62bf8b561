"""The three views. Each nominates its own candidates, best first; none can veto another's."""

from functools import reduce

import numpy as np

from memorist.domain.arrays import Ints, Mask
from memorist.retrieval.fields import within
from memorist.retrieval.search import Search
from memorist.stores.indexes.columns import Columns
from memorist.stores.view import best

_NOTHING: Ints = np.empty(0, np.int64)
# The structured view compares at most this many vectors for each place that it fills.
_COMPARED = 4
_FIRST_SPAN = 4_096


def by_keywords(search: Search) -> Ints:
    if not search.policy.keyword_depth:
        return _NOTHING
    reach, policy = search.reach, search.policy
    sources = _best_worded(search, reach.sources, _depth(search, policy.keyword_depth))
    notes = _best_worded(search, reach.notes, _depth(search, policy.note_depth))
    return np.concatenate([sources, notes])


def by_meaning(search: Search) -> Ints:
    if not search.policy.dense_depth:
        return _NOTHING
    reach, policy = search.reach, search.policy
    layers = (
        (reach.source_passages, _depth(search, policy.dense_depth)),
        (reach.note_passages, _depth(search, policy.note_depth)),
    )
    depth = max(search.view.index_depth(*layer) for layer in layers)
    return np.concatenate([_nearest(search, *layer, depth) for layer in layers])


def by_structure(search: Search) -> Ints:
    """The best sources of each field that the question names, and of the most at once."""
    depth, sources = search.policy.structured_depth, search.reach.sources
    if not depth or not sources.any():
        return _NOTHING
    there = search.of_place > 0
    named = (
        within(search.question, search.cache.units),
        there,
        search.of_kind == 1,
        search.of_person | (search.of_people > 0),
        search.of_entity,
    )
    groups = [group for mask in named if (group := mask & sources).any()]
    if len(groups) > 1:
        fields_met = reduce(np.add, (group.view(np.uint8) for group in groups))
        groups.insert(0, fields_met == fields_met.max())
    if groups and there.any() and np.ptp(fits := search.of_place[groups[0]]):
        # What is there, ahead of what only names the place.
        groups.insert(0, groups[0] & (search.of_place == fits.max()))
    share = -(-depth // max(len(groups), 1))
    return _distinct(np.concatenate([_NOTHING, *(_best_of(search, g, share) for g in groups)]))


def _best_of(search: Search, group: Mask, count: int) -> Ints:
    """Half by words and half by meaning, which in a large group only the latest are read for."""
    if np.count_nonzero(group) <= count:
        return np.flatnonzero(group)
    worded = _best_worded(search, group, count // 2)
    latest = _latest(search.cache.units, group, _COMPARED * count)
    vectors = search.view.vectors(search.cache.units["first_passage"][latest])
    return _distinct(np.concatenate([worded, latest[best(vectors @ search.vector, count)]]))[:count]


def _latest(units: Columns, group: Mask, count: int) -> Ints:
    """Time mostly follows arrival, so it looks back only until nothing earlier can be later."""
    span = _FIRST_SPAN
    while True:
        start = max(len(group) - span, 0)
        members = start + np.flatnonzero(group[start:])
        latest = members[best(units["time"][members], count)]
        if not start or (
            len(latest) == count and units["time"][latest[-1]] >= units["time_so_far"][start - 1]
        ):
            return latest
        span *= 4


def _depth(search: Search, depth: int) -> int:
    return max(depth, search.k) if depth else 0


def _best_worded(search: Search, allowed: Mask, count: int) -> Ints:
    matched = search.matches.units.compress(allowed[search.matches.units])
    return matched[best(search.matches.words[matched], count)]


def _nearest(search: Search, passages: Mask, count: int, depth: int) -> Ints:
    if not count or not passages.any():
        return _NOTHING
    asked = count
    while True:
        (found,) = search.view.nearest(search.vector[None], passages, asked, depth)
        units = _distinct(search.cache.passages["unit"][found])
        # One long document can take every place, and `k` must still be filled.
        if len(units) >= min(count, search.k) or len(found) < asked:
            return units[:count]
        asked *= 4


def _distinct(units: Ints) -> Ints:
    return units[np.sort(np.unique(units, return_index=True)[1])]
