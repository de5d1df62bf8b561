"""Rules for further languages, built on demand from dateparser's language data."""

import re
from datetime import date
from functools import lru_cache, partial
from typing import Any

from .days import days_from, nearest_weekday, unit_days
from .english_words import MONTHS, WEEKDAYS
from .rules import (
    ALWAYS,
    DIGITS,
    Match,
    Reading,
    Rule,
    any_of,
    from_clock,
    in_months,
    numbered,
    on_day,
    single_spaced,
)

_BUILT_IN = ("en", "zh", "ja")
_DAY_OFFSETS = numbered(
    "vorgestern/anteayer/anteontem/eergisteren/avant-hier/позавчера "
    "gestern/ayer/ontem/ieri/gisteren/вчера "
    "heute/hoy/hoje/oggi/vandaag/aujourd'hui/сегодня "
    "demain/amanhã/domani/завтра "
    "übermorgen/dopodomani/overmorgen/après-demain/послезавтра",
    -2,
)
# In these phrases the word for "tomorrow" means "morning".
_NOT_MORNING = "".join(
    rf"(?<!\b{word}\s)"
    for word in ("guten", "am", "jeden", "heute", "gestern", "der", "den", "goede", "la", "esta")
)
_MEANING = re.compile(r"(in )?(\d+|\\1) (day|week|month|year)(?: ago)?")
_NUMBER_GROUP = re.compile(r"\(\\d[^)]*\)")
_SHORTEST_SAFE_NAME = 4


def known_language(code: str) -> bool:
    """Whether ``find_periods`` can read this language, given as "de" or "pt-BR"."""
    return _base(code) in _BUILT_IN or _base(code) in _languages()


@lru_cache(maxsize=256)
def language_rules(code: str) -> tuple[Rule, ...]:
    """The extra rules for a language; none when it is built in or unknown."""
    if _base(code) in _BUILT_IN or not known_language(code):
        return ()
    from dateparser.languages.loader import default_loader

    info = default_loader.get_locale(_base(code)).info
    return (*_relative_rules(info), *_counted_rules(info), *_name_rules(info))


def _base(code: str) -> str:
    return code.lower().replace("_", "-").partition("-")[0]


def _languages() -> list[str]:
    from dateparser.data.languages_info import language_order

    return list(language_order)


def _relative_rules(info: dict[str, Any]) -> list[Rule]:
    return [
        Rule(
            ALWAYS,
            rf"\b{_NOT_MORNING}(?:{any_of([phrase.lower() for phrase in phrases])})\b",
            partial(_offset, parsed[3], int(parsed[2]) * (1 if parsed[1] else -1)),
        )
        for meaning, phrases in info.get("relative-type", {}).items()
        if (parsed := _MEANING.fullmatch(meaning))
    ]


def _counted_rules(info: dict[str, Any]) -> list[Rule]:
    numbers = {
        word: int(value)
        for entry in info.get("simplifications", [])
        for word, value in entry.items()
        if word.isalpha() and str(value).isdecimal()
    }
    count = rf"(\d{{1,3}}|{any_of(numbers)})"
    return [
        Rule(
            " ".join([DIGITS, *numbers]),
            r"\b(?:" + "|".join(count.join(_NUMBER_GROUP.split(p)) for p in patterns) + r")\b",
            partial(_counted, parsed[3], 1 if parsed[1] else -1, numbers),
        )
        for meaning, patterns in info.get("relative-type-regex", {}).items()
        if (parsed := _MEANING.fullmatch(meaning))
    ]


def _name_rules(info: dict[str, Any]) -> list[Rule]:
    months, weekdays = _translated(info, MONTHS), _translated(info, WEEKDAYS)
    month = rf"(?P<month>{any_of(months)})\b"
    year = r"(?:\.?,? (?:del? )?(?P<year>\d{4})\b)?"
    cue = any_of([word.lower() for word in info.get("in", [])] + ["в", "em", "seit", "desde"])
    # Short weekday abbreviations are ordinary words in most languages.
    weekday = any_of([name for name in weekdays if len(name) > _SHORTEST_SAFE_NAME])
    read = partial(_named_date, months)
    return [
        Rule(DIGITS, rf"\b(?P<day>\d\d?)(?:\.|er|º)? (?:de )?{month}{year}", read),
        Rule(ALWAYS, rf"\b(?:(?P<cue>{cue}) )?{month}{year}", read),
        Rule(ALWAYS, rf"\b{_past_weekday(weekday)}\b", partial(_last_weekday, weekdays)),
    ]


def _past_weekday(weekday: str) -> str:
    before, after = "letzten|vergangenen|afgelopen|vorige", "dernier|pasado|passad[oa]|scors[oa]"
    return rf"(?:(?:{before}) ({weekday})|({weekday}) (?:{after}))"


def _translated(info: dict[str, Any], english: dict[str, int]) -> dict[str, int]:
    return {name.lower(): number for key, number in english.items() for name in info.get(key, [])}


def _offset(unit: str, offset: int, match: Match, today: date) -> Reading:
    return from_clock(unit_days(today, unit, offset))


def _counted(unit: str, sign: int, numbers: dict[str, int], match: Match, today: date) -> Reading:
    count = match[match.lastindex or 0]
    return _offset(unit, sign * (numbers.get(count) or int(count)), match, today)


def _named_date(months: dict[str, int], match: Match, today: date) -> Reading | None:
    month = months[single_spaced(match["month"])]
    year = int(match["year"]) if match["year"] else None
    if day := match.groupdict().get("day"):
        return on_day(month, int(day), year)
    return in_months(month, year=year) if year or match["cue"] else None


def _last_weekday(weekdays: dict[str, int], match: Match, today: date) -> Reading:
    weekday = weekdays[single_spaced(match[1] or match[2])]
    return from_clock(days_from(nearest_weekday(today, weekday, -1)))


def _day_word(match: Match, today: date) -> Reading:
    return _offset("day", _DAY_OFFSETS[match[0]], match, today)


RULES = (
    Rule(
        " ".join(re.split("[-']", word)[-1] for word in _DAY_OFFSETS),
        rf"\b(?:{any_of(_DAY_OFFSETS)})\b",
        _day_word,
    ),
)
