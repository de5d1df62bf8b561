"""English phrases that name a place in the calendar: dates, months, seasons and years."""

import re
from dataclasses import replace
from datetime import date

from .days import year_days
from .english_words import (
    DIRECTION,
    DIRECTIONS,
    MONTH,
    MONTHS,
    NOT_A_QUANTITY,
    SEASON_STARTS,
    WEEKDAY,
)
from .rules import (
    FOUR_DIGITS,
    Match,
    Reading,
    Rule,
    any_of,
    in_months,
    numbered,
    on_day,
    on_days,
    single_spaced,
)

_HOLIDAYS = {
    "christmas": (12, 25),
    "christmas day": (12, 25),
    "christmas eve": (12, 24),
    "xmas": (12, 25),
    "boxing day": (12, 26),
    "new years eve": (12, 31),
    "new years day": (1, 1),
    "valentines day": (2, 14),
    "halloween": (10, 31),
    "fourth of july": (7, 4),
}
_QUARTERS = numbered("first/1st/q1 second/2nd/q2 third/3rd/q3 fourth/4th/q4", 0)

_YEAR = (
    r"(?:(?:,? (?:of |in )?|,)"
    rf"(?:(?P<year>\d{{4}})\b{NOT_A_QUANTITY}|(?P<near_year>last|this|next) year\b))?"
)
_WHICH = rf"(?:(?<!the\s)(?P<which>{DIRECTION}) )?"
_DAY = r"(?P<day>\d{1,2})(?P<ordinal>st|nd|rd|th)?"
_DAYS = (
    rf"{_DAY}(?:(?: ?[-\u2013] ?| (?:to|through|until|till|and) (?:the )?)"
    rf"(?P<last_day>\d{{1,2}})(?:st|nd|rd|th)?\b(?! (?:of )?(?:[ap]m\b)))?"
)
_DAY_LEAD = rf"\b(?:(?:{WEEKDAY}),? )?"
_MONTH = rf"(?P<month>{MONTH})\b"
# In "May 30 - 2 June" the 30 belongs to May.
_NOT_AFTER_MONTH = "".join(rf"(?<!\b{name}\s)" for name in MONTHS)
_MONTH_WORDS = " ".join(MONTHS)

_TIME_CUE = re.compile(
    r"\b(?:in|during|since|until|till|throughout|through|(?:month|as) of)\s+(?:the\s+)?$"
)
_DAY_CUE = re.compile(r"\b(?:on|since|until|by|from)\s+$")
_YEAR_CUE = re.compile(r"\b(?:year|before|after|from|by|around|of|for)\s+$")
# The verb "may" is followed by another verb; the month by a linking word or a new subject.
_VERB_NEXT = re.compile(
    r"\s(?!(?:i|we|you|he|she|it|they|my|our|the|a|an|at|in|on|to|for|with|from|and|or|but|of|is"
    r"|was|will|when|because|so|until|till|through|after|before|last|this|next)\b)[a-z]"
)
_ALSO_OTHER_WORDS = {"march", "april", "may", "june", "august", "spring", "fall"}


def _follows(cue: re.Pattern[str], match: Match) -> bool:
    return cue.search(match.string, max(0, match.start() - 16), match.start()) is not None


def _with_year(reading: Reading, match: Match, today: date) -> Reading:
    """Pin the reading to the year that the phrase gives: "2023", "next year" or "last ..."."""
    if match["year"]:
        return replace(reading, year=int(match["year"]))
    if match["near_year"]:
        return replace(reading, year=today.year + DIRECTIONS[match["near_year"]], relative=True)
    if which := match.groupdict().get("which"):
        year = _nearby_year(reading, DIRECTIONS[single_spaced(which)], today)
        return replace(reading, year=year, relative=True)
    return reading


def _nearby_year(reading: Reading, direction: int, today: date) -> int:
    years = range(today.year - 2, today.year + 2)
    if direction < 0:
        return max(year for year in years if reading.days_in(year).end < today)
    if direction > 0:
        return min(year for year in years if reading.days_in(year).start > today)
    # In January, "this winter" began last year.
    return today.year - 1 if reading.days_in(today.year - 1).end >= today else today.year


def _is_modal_may(match: Match) -> bool:
    """As in "these 2 may fail" or "this may hurt"."""
    is_bare = match[0].endswith("may") and not match.groupdict().get("ordinal")
    return is_bare and _VERB_NEXT.match(match.string, match.end()) is not None


def _day(match: Match, today: date) -> Reading | None:
    if _is_modal_may(match) and not _follows(_DAY_CUE, match):
        return None
    month, day = MONTHS[match["month"]], int(match["day"])
    last_day = match["last_day"]
    reading = on_days(month, day, int(last_day)) if last_day else on_day(month, day)
    return _with_year(reading, match, today)


def _month_or_season(match: Match, today: date) -> Reading | None:
    name = match["name"]
    named = in_months(MONTHS[name]) if name in MONTHS else in_months(SEASON_STARTS[name], 3)
    reading = _with_year(named, match, today)
    if match["which"] == "this" and _is_modal_may(match):
        return None
    if reading.year is not None or _follows(_TIME_CUE, match):
        return reading
    is_plain_month = name in MONTHS and len(name) > 3 and name not in _ALSO_OTHER_WORDS
    return replace(reading, doubtful=not is_plain_month)


def _quarter(match: Match, today: date) -> Reading:
    reading = in_months(_QUARTERS[match["short"] or match["nth"]] * 3 + 1, 3)
    reading = _with_year(reading, match, today)
    is_clear = reading.year is not None or (match["short"] and _follows(_TIME_CUE, match))
    return replace(reading, doubtful=not is_clear)


def _holiday(match: Match, today: date) -> Reading:
    name = single_spaced(re.sub("['\u2019]", "", match["name"]))
    return _with_year(on_day(*_HOLIDAYS[name]), match, today)


def _year(match: Match, today: date) -> Reading:
    year = int(match[0])
    # After a loose cue such as "of", round numbers are usually amounts.
    is_clear = _follows(_TIME_CUE, match) or (year % 100 != 0 and _follows(_YEAR_CUE, match))
    return Reading(year_days, year, doubtful=not is_clear)


_HOLIDAY = any_of(list(_HOLIDAYS)).replace("s ", "['\u2019]?s ")

RULES = (
    Rule(
        _MONTH_WORDS,
        rf"{_DAY_LEAD}(?:the )?(?<![.:$#]){_NOT_AFTER_MONTH}{_DAYS}(?: of | |-)?{_MONTH}{_YEAR}",
        _day,
    ),
    Rule(
        _MONTH_WORDS,
        rf"{_DAY_LEAD}{_MONTH}(?:(?<=\b\w{{3}})\.|(?<=sept)\.)? (?:the )?{_DAYS}\b"
        rf"(?(last_day)(?! (?:of )?(?:{MONTH})\b))(?(ordinal)|{NOT_A_QUANTITY}){_YEAR}",
        _day,
    ),
    Rule(
        " ".join(MONTHS | SEASON_STARTS),
        rf"\b{_WHICH}(?P<name>{any_of(MONTHS | SEASON_STARTS)})\b(?:\.(?= \d{{4}}))?"
        rf"(?!['\u2019]s| \d\d?(?:st|nd|rd|th)?\b{NOT_A_QUANTITY}){_YEAR}",
        _month_or_season,
    ),
    Rule(
        "q quarter",
        rf"\b(?:(?P<short>q[1-4])|(?P<nth>{any_of(_QUARTERS)}) quarter)\b{_YEAR}",
        _quarter,
    ),
    Rule(
        "christmas xmas boxing eve day halloween fourth",
        rf"\b{_WHICH}(?P<name>{_HOLIDAY})\b(?! (?:tree|light|song|movie|card|costume)s?\b){_YEAR}",
        _holiday,
    ),
    Rule(
        FOUR_DIGITS,
        rf"(?<![\w$€£#./])(?:19|20)\d\d\b(?![-/]\d\d?\b){NOT_A_QUANTITY}",
        _year,
    ),
)
