"""Events: records close in time and place, and the records that announce them."""

import numpy as np

from memorist.domain.arrays import Floats, Ints, Mask
from memorist.domain.sources import Source
from memorist.domain.times import DAY
from memorist.retrieval import facets
from memorist.retrieval.fields import naming
from memorist.retrieval.index import days_spoken_of
from memorist.retrieval.query.cues import read_names
from memorist.retrieval.search import Search
from memorist.stores.view import best
from memorist.text.places import distance_km, whereabouts

_SEEDS = 3
_MOST_MATES = 30
_CLOSE_KM, _CLOSE_TIME = 30, DAY
_READ_CHARS = 4_000


def events_around(search: Search, pool: Ints, scores: Floats) -> dict[int, Ints]:
    """For each of the best few sources, the others of its event. The filters bar no seed."""
    cache, reach = search.cache, search.reach
    located = reach.visible_sources & cache.having([facets.LOCATED])
    if not search.policy.event or not located.any():
        return {}
    is_source = reach.visible_sources[pool]
    seeds = pool[is_source][best(scores[is_source], _SEEDS)]
    sources, events = search.view.ledger.sources(search.ids(seeds)), {}
    for seed in seeds.tolist():
        source = sources[cache.ids[seed]]
        tied = _announced_by(search, source)
        if located[seed] and source.at:
            names = whereabouts(source).names
            tied |= _beside(search, seed, names) | _announcing(search, seed, names)
        tied[seed] = False
        if len(mates := np.flatnonzero(tied & reach.sources)):
            events[seed] = mates[best(_promise(search, mates), _MOST_MATES)]
    return events


def event_lifts(search: Search, events: dict[int, Ints], pool: Ints, scores: Floats) -> Floats:
    """How far each unit is behind its event's best seed. Half that, if of no kind asked for."""
    lifts = np.zeros(len(pool))
    for seed, mates in events.items():
        rows = pool.searchsorted(mates)
        lifts[rows] = np.maximum(lifts[rows], scores[pool.searchsorted(seed)] - scores[rows])
    return np.where(search.of_kind[pool] == 1, lifts, lifts / 2)


def _beside(search: Search, seed: int, names: list[str]) -> Mask:
    units = search.cache.units
    time, lats, lons = units["time"], units["lat"], units["lon"]
    beside: Mask = (time >= time[seed] - _CLOSE_TIME) & (time <= time[seed] + _CLOSE_TIME)
    soon = np.flatnonzero(beside)
    close = distance_km(lats[seed], lons[seed], lats[soon], lons[soon]) <= _CLOSE_KM
    unmeasured = np.isnan(lats[soon]) | np.isnan(lats[seed])
    close |= unmeasured & search.cache.having(facets.PLACE + name for name in names[:1])[soon]
    beside[soon] = close & ~np.isnan(units["day"][soon])
    return beside


def _announced_by(search: Search, source: Source) -> Mask:
    """What happened on the days that a record speaks of, at a place that it names."""
    cache, days = search.cache, days_spoken_of(source, search.languages)
    names = read_names(source.content[:_READ_CHARS], ()) if days else []
    there = cache.having(facets.PLACE + name.plain for name in names)
    there[there] = np.isin(cache.units["day"][there], days)
    return there


def _announcing(search: Search, seed: int, names: list[str]) -> Mask:
    """What speaks of the seed's day and names its place."""
    cache = search.cache
    of_day = cache.having([facets.day_facet(int(cache.units["day"][seed]))])
    if not of_day.any():
        return of_day
    of_place = np.zeros(cache.units.size, np.bool_)
    for name in names:
        of_place |= naming(cache, name, search.languages)
    return of_day & of_place


def _promise(search: Search, mates: Ints) -> Floats:
    """The kind asked for first, then the kinds that are rare in the event, then by words."""
    kinds = search.cache.units["kind"][mates]
    words = search.matches.words[mates]
    promise: Floats = 10 * search.of_kind[mates] + 1 / np.bincount(kinds)[kinds]
    return promise + words / (1 + words)
