"""Walking the links between notes, as they stood at a time and within a search's filters."""

from collections.abc import Iterable, Mapping
from math import sqrt

from memorist.retrieval.filters import SearchScope
from memorist.stores.indexes.link_graph import SUPERSEDES, Edge

_KEPT_AT_A_HOP = 0.5


def linked(reach: SearchScope, note: int) -> dict[int, Edge]:
    """The notes one link away, in either direction. A merged note's links go to its heir.

    Supersession is no path: it would lead from a current value to the stale ones.
    """
    cache, as_of = reach.cache, reach.filters.as_of
    found: dict[int, Edge] = {}
    for id in cache.aliases(cache.ids[note], as_of):
        for edge in cache.links.around(id, as_of):
            other = None if edge.relation == SUPERSEDES else cache.resolve(edge.other(id), as_of)
            if other is not None and other != note and reach.passing[other]:
                found[other] = edge
    return found


def walk(reach: SearchScope, starts: Mapping[int, float], hops: int) -> dict[int, float]:
    """Each note within `hops` links of a start, with the most strength that any path brings it.

    A hop halves the strength, and a note with many links passes less along each of them.
    """
    reached: dict[int, float] = {}
    frontier = dict(starts)
    for _ in range(hops):
        arrivals: dict[int, float] = {}
        for note, strength in frontier.items():
            others = linked(reach, note)
            # The link that it was reached by is no way onward.
            ways = max(len(others) - (note in reached and strength > starts.get(note, 0)), 1)
            passed = strength * _KEPT_AT_A_HOP / sqrt(ways)
            for other in others:
                if passed > max(known.get(other, 0) for known in (starts, reached, arrivals)):
                    arrivals[other] = passed
        reached |= arrivals
        frontier = arrivals
    return reached


def links_among(reach: SearchScope, notes: Iterable[int]) -> list[tuple[int, int, Edge]]:
    """The links that join those notes to each other: from, to, and the link."""
    members, cache = dict.fromkeys(notes), reach.cache
    joined = {
        edge.key: (note, other, edge)
        for note in members
        for other, edge in linked(reach, note).items()
        if other in members and cache.resolve(edge.from_id, reach.filters.as_of) == note
    }
    return list(joined.values())
