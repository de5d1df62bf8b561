"""Dates written in digits alone."""

from datetime import date

from .rules import FOUR_DIGITS, Match, Reading, Rule, in_months, on_day

_START = r"(?<![\da-z])(?<!\d[-./])"
_END = r"(?!\d|[-./]\d)"


def _year_first(match: Match, today: date) -> Reading:
    return on_day(int(match["month"]), int(match["day"]), int(match["year"]))


def _year_last(match: Match, today: date) -> Reading | None:
    first, second, year = int(match["first"]), int(match["second"]), int(match["year"])
    if match["mark"] == "." or first > 12 or first == second:
        return on_day(second, first, year)
    return on_day(first, second, year) if second > 12 else None


def _year_and_month(match: Match, today: date) -> Reading:
    return in_months(int(match["month"]), year=int(match["year"]))


RULES = (
    Rule(
        FOUR_DIGITS,
        rf"{_START}(?P<year>\d{{4}})(?P<mark>[-./])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?){_END}",
        _year_first,
    ),
    Rule(
        FOUR_DIGITS,
        rf"{_START}(?P<first>\d\d?)(?P<mark>[-./])(?P<second>\d\d?)(?P=mark)(?P<year>\d{{4}}){_END}",
        _year_last,
    ),
    Rule(FOUR_DIGITS, rf"{_START}(?P<year>\d{{4}})-(?P<month>0\d|1[0-2]){_END}", _year_and_month),
)
