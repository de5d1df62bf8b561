"""How well the time of a source fits the periods that a question names."""

from collections.abc import Sequence
from datetime import date

import numpy as np

from memorist.retrieval.question import Days, Question
from memorist.stores.columns import Columns
from memorist.stores.passages import Floats, Ints, Mask

_NEAR_MISS = 0.6
_HALF_LIFE_DAYS = 5
_LONGEST_VAGUE_DAYS = 31
_AHEAD = 0.2


def period_fit(question: Question, units: Columns, rows: Ints) -> Floats:
    """1 if it was said in a period or speaks of days within one; less, the further off it is."""
    if not question.periods and not question.southern_periods:
        return np.zeros(len(rows))
    fit = _fit(question.periods, units, rows)
    if question.southern_periods == question.periods:
        return fit
    return np.where(units["lat"][rows] < 0, _fit(question.southern_periods, units, rows), fit)


def within(question: Question, units: Columns) -> Mask:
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
