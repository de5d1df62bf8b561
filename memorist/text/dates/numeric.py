"""Dates written in digits alone."""

from datetime import date

from .days import Days, month_days
from .rules import FOUR_DIGITS, Match, Reading, Rule, in_months, on_day

_START = r"(?<![\da-z])(?<!\d[-./])"
_END = r"(?!\d|[-./]\d)"
# ISO 8601 joins a range's ends with "/" or "--"; people also use "..", "~" and any dash.
_UNTIL = r"(?:--|\.\.|[-/~\u2013\u2014\u301c])"
_CLOCK = r"(?P<clock>t\d\d:[\d:.]{2,12}(?:z|[-+]\d\d:?\d\d)?)?"
_MONTH = r"(?:0\d|1[0-2])"


def _year_first(match: Match, today: date) -> Reading:
    return on_day(int(match["month"]), int(match["day"]), int(match["year"]))


def _year_last(match: Match, today: date) -> Reading | None:
    first, second, year = int(match["first"]), int(match["second"]), int(match["year"])
    if match["mark"] == "." or first > 12 or first == second:
        return on_day(second, first, year)
    return on_day(first, second, year) if second > 12 else None


def _year_and_month(match: Match, today: date) -> Reading:
    return in_months(int(match["month"]), year=int(match["year"]))


def _day_range(match: Match, today: date) -> Reading | None:
    """Read a range of days whose end may leave out the year, or the year and month."""
    # "2024-06-25-01" is a serial number, and "2024/06/25/26" a path.
    if match["until"] == match["mark"] and not match["last_year"]:
        return None
    first = date(int(match["year"]), int(match["month"]), int(match["day"]))
    month, day = int(match["last_month"] or first.month), int(match["last_day"])
    last = date(int(match["last_year"] or first.year + (month < first.month)), month, day)
    return _between(first, last)


def _month_range(match: Match, today: date) -> Reading | None:
    """Read a range of months whose end may leave out the year."""
    if match["until"] == "-" and not match["last_year"]:
        return None
    first = date(int(match["year"]), int(match["month"]), 1)
    last = month_days(int(match["last_year"] or first.year), int(match["last_month"])).end
    return _between(first, last)


def _between(first: date, last: date) -> Reading | None:
    return Reading(lambda _: Days(first, last), first.year) if first <= last else None


RULES = (
    Rule(
        FOUR_DIGITS,
        rf"{_START}(?P<year>\d{{4}})(?P<mark>[-./])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?){_CLOCK}"
        rf"(?P<until>{_UNTIL})(?:(?:(?P<last_year>\d{{4}})(?P=mark))?(?P<last_month>\d\d?)(?P=mark))?"
        rf"(?P<last_day>\d\d?){_END}(?(clock)(?=t\d)|(?!:\d|[a-su-z]))",
        _day_range,
    ),
    Rule(
        FOUR_DIGITS,
        rf"{_START}(?P<year>\d{{4}})-(?P<month>{_MONTH})(?P<until>{_UNTIL})"
        rf"(?:(?P<last_year>\d{{4}})-)?(?P<last_month>{_MONTH}){_END}",
        _month_range,
    ),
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
