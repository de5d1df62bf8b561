"""Dates as people and their programs spell them. A missing part is never filled in."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta, tzinfo
from functools import cache
from itertools import pairwise

from memorist.domain.errors import InvalidInputError
from memorist.domain.times import EPOCH
from memorist.importers.base import DateOrder
from memorist.importers.spelled_clocks import take_clock

# What a text means under each order of day, month and year in which it is a date at all.
Readings = dict[DateOrder, datetime]

_ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")
_BLANKS = frozenset({"", "-", "--", "–", "—", "n/a", "na", "nan", "nat", "null", "none", "unknown"})
_MARKS = re.compile("[\u061c\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069\ufeff]")
_LONGEST = 100
# Outside these, a year is of another calendar, or is no year.
_YEARS = range(1700, 2200)
_FIRST_OF_LAST_CENTURY = 69
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d.*)?|\d{8}(?:T\d{4}.*)?|\d{4}-W\d\d-\d")
_COMPACT = re.compile(r"((?:19|20)\d{6})[ _-]?(\d{4}(?:\d\d)?)")
_UNIX = re.compile(r"(\d{9,10})((?:\d{3}){0,3})(?:\.(\d+))?")
_CHINESE_NUMBER = re.compile("[〇零一二三四五六七八九十]+(?=[年月日号點点时時分])")
_CHINESE_DIGITS = str.maketrans("〇零一二三四五六七八九", "00123456789")
_EASTERN_DATE = re.compile(r"(\d{2,4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日号號일]?")
_EASTERN_WEEKDAY = re.compile(
    r"(?:星期|周|週|礼拜)[一二三四五六日天]|\(\w\)|\w曜日|\w요일",
)
_FILLERS = frozenset(
    {"t", "at", "of", "the", "on", "st", "nd", "rd", "th", "er", "de", "del", "um", "uhr"}
    | {"à", "às", "a", "las", "alle", "om", "kl", "klo", "г", "в", "feira"}
)
_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july", "august", "september"),
    *("october", "november", "december"),
)
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_LANGUAGES = ("en", "de", "fr", "es", "pt", "it", "nl", "sv", "da", "tr", "id", "ru")


def is_blank(text: str) -> bool:
    """Whether it gives no time at all, as against one that cannot be read."""
    return _plain(text).lower() in _BLANKS


def read_times(
    texts: Sequence[str],
    zone: tzinfo,
    date_order: DateOrder | None,
    *,
    in_sequence: bool = False,
) -> list[datetime | None]:
    """One file's times. None is blank or unreadable, and `is_blank` tells which.

    The order of day and month comes from the dates that can be read only one way, then from
    `date_order`, then, for texts `in_sequence`, from the one order in which time runs forward.
    """
    readings = {text: _readings(_plain(text), zone) for text in dict.fromkeys(texts)}
    column = [readings[text] for text in texts if readings[text]]
    orders = _possible_orders(column, date_order, in_sequence)
    times: dict[str, datetime | None] = {}
    for text, found in readings.items():
        meant = {found[order] for order in orders if order in found} or set(found.values())
        if len(meant) > 1 and date_order not in found:
            raise _ambiguous(text, found, orders)
        times[text] = (
            found[date_order] if date_order and len(meant) > 1 else min(meant, default=None)
        )
    return [times[text] for text in texts]


def _possible_orders(
    column: list[Readings], given: DateOrder | None, in_sequence: bool
) -> list[DateOrder]:
    fitting = [order for order in _ORDERS if all(order in found for found in column)]
    if given in fitting:
        return [given]
    # Nearly any date with a two-digit year could start with the year, and few do. Those that do
    # lie years apart when read otherwise.
    others: list[DateOrder] = [order for order in fitting if order != "ymd"]
    if others and others != fitting:
        is_closest = in_sequence and all(_span(column, "ymd") < _span(column, o) for o in others)
        fitting = fitting if is_closest else others
    forward = [o for o in fitting if in_sequence and _runs_forward(found[o] for found in column)]
    return forward or fitting or ["dmy", "mdy"]


def _span(column: list[Readings], order: DateOrder) -> timedelta:
    times = [found[order] for found in column]
    return max(times) - min(times) if times else timedelta()


def _runs_forward(times: Iterable[datetime]) -> bool:
    # Late delivery and travel set a chat's clock back by hours.
    return all(earlier - later <= timedelta(days=1) for earlier, later in pairwise(times))


def _ambiguous(text: str, found: Readings, orders: list[DateOrder]) -> InvalidInputError:
    meanings = {order: found[order] for order in orders if order in found}
    days = (f"{at.day} {_MONTHS[at.month - 1].title()} {at.year}" for at in meanings.values())
    return InvalidInputError(
        f"The order of day and month is ambiguous: {_plain(text)!r} may be {' or '.join(days)}, "
        f"and no other date settles it. Give date_order (--date-order {'|'.join(meanings)})."
    )


def without_marks(text: str) -> str:
    """Less the invisible marks of writing direction."""
    return _MARKS.sub("", text)


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", without_marks(text)).split()).strip("'\"")


def _readings(text: str, zone: tzinfo) -> Readings:
    if len(text) > _LONGEST:
        return {}
    if moment := _machine_time(text, zone):
        return dict.fromkeys(_ORDERS, moment) if moment.year in _YEARS else {}
    spelled = _CHINESE_NUMBER.sub(_in_digits, _EASTERN_WEEKDAY.sub(" ", text.lower()))
    try:
        clock, rest = take_clock(spelled.replace("点半", "点30分"))
    except ValueError:
        return {}
    return {order: at for order, day in _days(rest).items() if (at := clock.on(day, zone))}


def _machine_time(text: str, zone: tzinfo) -> datetime | None:
    compact = _COMPACT.fullmatch(text)
    if compact or _ISO.fullmatch(text):
        with suppress(ValueError):
            moment = datetime.fromisoformat("T".join(compact.groups()) if compact else text)
            return moment if moment.tzinfo else moment.replace(tzinfo=zone)
    if unix := _UNIX.fullmatch(text):
        micros = (unix[2] + (unix[3] or "")).ljust(6, "0")[:6]
        return (EPOCH + timedelta(seconds=int(unix[1]), microseconds=int(micros))).astimezone(zone)
    return None


def _in_digits(number: re.Match[str]) -> str:
    tens, ten, units = number[0].translate(_CHINESE_DIGITS).partition("十")
    return f"{tens or 1}{units or 0}" if ten else tens


def _days(text: str) -> dict[DateOrder, date]:
    if eastern := _EASTERN_DATE.fullmatch(text.strip(" ,")):
        return _in_any_order(_day(*eastern.groups()))
    numbers = re.findall(r"\d+", text)
    words = [word for word in re.findall(r"[^\W\d_]+", text) if word not in _FILLERS]
    months = _months_named(words) if len(numbers) in (2, 3) else None
    if months is None or len(numbers) + len(months) != 3:
        return {}
    if months:
        day, year = reversed(numbers) if len(numbers[0]) == 4 else numbers
        return _in_any_order(_day(year, str(months[0]), day))
    first, second, third = numbers
    if len(first) == 4:
        return _in_any_order(_day(first, second, third))
    days = (_day(third, second, first), _day(third, first, second), _day(first, second, third))
    return {order: found for order, found in zip(_ORDERS, days, strict=True) if found}


def _in_any_order(day: date | None) -> dict[DateOrder, date]:
    return dict.fromkeys(_ORDERS, day) if day else {}


def _day(year: str, month: str, day: str) -> date | None:
    number = int(year)
    if len(year) == 2:
        number += 1900 if number >= _FIRST_OF_LAST_CENTURY else 2000
    if number in _YEARS and len(month) <= 2 and len(day) <= 2:
        with suppress(ValueError):
            return date(number, int(month), int(day))
    return None


def _months_named(words: list[str]) -> list[int] | None:
    """None unless all the words are one language's months and weekdays."""
    for language in _LANGUAGES:
        months, weekdays = _calendar_words(language)
        if all(word in months or word in weekdays for word in words):
            # "mar" is both Tuesday and March, and the weekday comes first.
            named = words[1:] if words[1:] and words[0] in weekdays else words
            return [months[word] for word in named if word in months]
    return None


@cache
def _calendar_words(language: str) -> tuple[dict[str, int], set[str]]:
    if language == "en":
        names = {name: [name, name[:3], name[:4], name[:5]] for name in _MONTHS + _WEEKDAYS}
    else:
        from dateparser.languages.loader import default_loader

        names = default_loader.get_locale(language).info
    months = {word: number for number, name in enumerate(_MONTHS, 1) for word in names[name]}
    return months, {word for name in _WEEKDAYS for word in names[name]}
