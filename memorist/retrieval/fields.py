"""How well each unit's place, people and kind fit those that the question names."""

from collections.abc import Sequence
from datetime import date

import numpy as np

from memorist.domain.arrays import Floats, Ints, Mask
from memorist.retrieval import facets
from memorist.retrieval.filters import SearchScope
from memorist.retrieval.query.cues import Name, longest
from memorist.retrieval.query.parse import Days, ParsedQuery
from memorist.stores.indexes.columns import Columns
from memorist.stores.indexes.search_cache import SearchCache
from memorist.text import places
from memorist.text.terms import terms, tokens

# A booking has no place of its own, and must not sink under the photos taken there.
_BY_TEXT = 0.8
_USUALLY_LOCATED = 0.25
_LEAST_TOWN_KM = 3
_LEAST_KM_FOR_A_DEGREE = 110
_BY_FIRST_NAME = 0.5
_NEAR_MISS = 0.6
_HALF_LIFE_DAYS = 5
_LONGEST_VAGUE_DAYS = 31
_AHEAD = 0.2


def place_fit(reach: SearchScope, question: ParsedQuery, languages: Sequence[str]) -> Floats:
    """1 for what fits the most of the places named. A place counts only if a source is there."""
    cache = reach.cache
    fit = np.zeros(cache.units.size)
    if not question.proper_names:
        return fit
    located = reach.visible & cache.having([facets.LOCATED])
    if not located.any():
        return fit
    there = {name: mask for name in question.proper_names if (mask := _there(reach, name)).any()}
    if not there:
        return fit
    for name in longest(list(there)):
        by_text = _BY_TEXT * naming(cache, name.spelling, languages)
        if name.within_km is not None:
            by_text *= np.isnan(cache.units["lat"])
        fit += np.maximum(there[name], by_text)
    scaled: Floats = fit / max(fit.max(where=reach.visible, initial=0), 1)
    if any(name.within_km is not None for name in there):
        return scaled
    return scaled * _coverage(reach, question, located)


def _coverage(reach: SearchScope, question: ParsedQuery, located: Mask) -> float:
    """Where few sources have a place, lacking it says little. Unless their kind is asked for."""
    asked = reach.visible_sources & (kind_fit(reach.cache, question) == 1)
    if (asked & located).any():
        return 1.0
    share = np.count_nonzero(located & reach.visible_sources) / max(reach.source_count, 1)
    return min(float(share) / _USUALLY_LOCATED, 1.0)


def people_fit(reach: SearchScope, question: ParsedQuery) -> Floats:
    """1 if one of its people is named in full, and less for a first name."""
    cache = reach.cache
    in_full = cache.facets.any_of(facets.PERSON + name for name in question.names)
    if reach.visible[in_full].any():
        # The Ana of "Ana Silva" is no other Ana.
        known = [n for n in question.names if len(cache.facets.occurrences(facets.PERSON + n))]
        taken = {word for name in known if " " in name for word in name.split()}
    else:
        taken = set()
    words = {word for name in question.proper_names for word in tokens(name.spelling)[:1]}
    fit = np.zeros(cache.units.size)
    fit[cache.facets.any_of(facets.FIRST_NAME + word for word in words - taken)] = _BY_FIRST_NAME
    fit[in_full] = 1
    return fit


def kind_fit(cache: SearchCache, question: ParsedQuery) -> Floats:
    fit = np.zeros(cache.units.size)
    for kind, strength in question.kinds.items():
        if kind in cache.kinds:
            fit[(cache.units["kind"] == cache.kinds[kind]) & ~cache.units["is_note"]] = strength
    return fit


def naming(cache: SearchCache, name: str, languages: Sequence[str]) -> Mask:
    """Which units hold every word of a name."""
    words = set(terms(name, languages))
    holding = np.full(cache.units.size, bool(words))
    for word in words:
        has_word = np.zeros_like(holding)
        has_word[cache.passages["unit"][cache.keywords.occurrences(word)]] = True
        holding &= has_word
    return holding


def _there(reach: SearchScope, name: Name) -> Mask:
    """What is labelled with the name, or lies in or near a town of that name."""
    units = reach.cache.units
    labelled = reach.visible & reach.cache.having([facets.PLACE + name.plain])
    if not name.placed or (name.within_km is None and labelled.any()):
        return labelled
    lats, lons = units["lat"], units["lon"]
    has_point: Mask = reach.visible & ~np.isnan(lats)
    is_proper = name.spelling[0].isupper() or name.within_km is not None
    if not is_proper or not has_point.any() or (labelled.any() and places.is_area(name.plain)):
        return labelled
    # Of the towns that share a name, the largest that the user has been near.
    towns = places.towns_called(name.plain)
    circles = [(t.lat, t.lon, max(t.radius_km, _LEAST_TOWN_KM)) for t in towns]
    if not towns:
        # A place that only the user's records know, such as "the cabin".
        circles = [(lats[u], lons[u], 0) for u in np.flatnonzero(labelled & has_point)[:1]]
    for lat, lon, own_radius in circles:
        radius = own_radius if name.within_km is None else name.within_km
        # Only what lies at about that latitude is measured.
        inside: Mask = has_point & (np.abs(lats - lat) <= (radius + 1) / _LEAST_KM_FOR_A_DEGREE)
        inside[inside] = places.distance_km(lat, lon, lats[inside], lons[inside]) <= radius
        if inside.any():
            return inside | (labelled & ~has_point)
    return labelled & ~has_point


def period_fit(question: ParsedQuery, units: Columns, rows: Ints) -> Floats:
    """1 if it was said in a period or speaks of days within one; less, the further off it is."""
    if not question.periods and not question.southern_periods:
        return np.zeros(len(rows))
    fit = _fit(question.periods, units, rows)
    if question.southern_periods == question.periods:
        return fit
    return np.where(units["lat"][rows] < 0, _fit(question.southern_periods, units, rows), fit)


def within(question: ParsedQuery, units: Columns) -> Mask:
    """Which units were said in a period, or speak of days that begin in one."""
    inside = _within(question.periods, units)
    if question.southern_periods == question.periods:
        return inside
    return np.where(units["lat"] < 0, _within(question.southern_periods, units), inside)


def _fit(periods: Sequence[Days], units: Columns, rows: Ints) -> Floats:
    said, first, last = (units[name][rows] for name in ("day", "about_first", "about_last"))
    fit = np.zeros(len(rows))
    for period in periods:
        start, end = _occurrence(period, said)
        away = np.maximum(np.maximum(start - said, said - end), 0)
        by_saying = np.where(away == 0, 1.0, _NEAR_MISS * 0.5 ** (away / _HALF_LIFE_DAYS))
        start, end = _occurrence(period, np.where(np.isnan(first), said, first))
        overlaps = (first <= end) & (last >= start) & (last - first < _LONGEST_VAGUE_DAYS)
        by_content = np.where((first >= start) & (last <= end), 1.0, _NEAR_MISS * overlaps)
        fit = np.fmax.reduce([fit, by_content, by_saying * (_AHEAD if period.ahead else 1)])
    return fit


def _within(periods: Sequence[Days], units: Columns) -> Mask:
    inside = np.zeros(units.size, np.bool_)
    for period in periods:
        for days in (units["day"], units["about_first"]):
            for start, end in _occurrences(period, days):
                inside |= (days >= start) & (days <= end)
    return inside


def _occurrences(period: Days, days: Floats) -> list[tuple[int, int]]:
    """The period in each year that could hold one of those days."""
    if not period.any_year or np.isnan(earliest := np.fmin.reduce(days)):
        return [(period.first, period.last)]
    latest = np.fmax.reduce(days)
    first_year, last_year = (date.fromordinal(int(day)).year for day in (earliest, latest))
    years = range(max(first_year - 1, 1), min(last_year + 1, 9998) + 1)
    start, end = date.fromordinal(period.first), date.fromordinal(period.last)
    return [(_in_year(start, year), _in_year(end, year + end.year - start.year)) for year in years]


def _occurrence(period: Days, days: Floats) -> tuple[Floats, Floats]:
    """The first and last day of the period's occurrence that is nearest to each of `days`."""
    spans = np.array(_occurrences(period, days), np.float64)
    middles = spans.mean(axis=1)
    nearest = spans[np.searchsorted((middles[1:] + middles[:-1]) / 2, days)]
    return nearest[:, 0], nearest[:, 1]


def _in_year(day: date, year: int) -> int:
    try:
        return day.replace(year=year).toordinal()
    except ValueError:
        return date(min(year, 9999), 2, 28).toordinal()
