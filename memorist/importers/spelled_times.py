"""Dates as people and their programs spell them. A missing part is never filled in."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta, timezone, tzinfo
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING

from memorist.domain.cells import BLANKS
from memorist.domain.errors import InvalidInputError
from memorist.domain.times import EPOCH
from memorist.importers.base import DateOrder

if TYPE_CHECKING:
    from dateparser.date import DateDataParser

# What a text means under each order of day, month and year in which it is a date at all.
Readings = dict[DateOrder, datetime]

_ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")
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
_LANGUAGES = "en de fr es pt it nl sv da tr id ru fi zh ja ko ar"
_NUMERIC_DATE = re.compile(
    r"(?<![\d:])(\d{1,4})(?:[-/.年년] ?| )(\d\d?)(?:[-/.月월] ?| )(\d{1,4})(?![\d:])[.日号號일]?"
)
_CLOCK = re.compile(r"(?<![\d:+-])(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d{1,6})\d*)?)?(?![\d:])")
_MORNING = r"a\. m\.|morgens|da manhã|da madrugada|in the morning|π\.μ\.|dop\.|ap\.|f\.m\."
_AFTERNOON = r"p\. m\.|in the afternoon|mittags|abends|da tarde|μ\.μ\.|odp\.|ip\.|e\.m\.|em$"
_NIGHT = "晚上|半夜|午夜|nachts|da noite|meia-noite|midnight"
# Spellings in lower case that dateparser lacks, and what it reads in their place.
_RESPELLINGS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"^(\d{4}):(\d\d):(\d\d)(?= |$)", r"\1-\2-\3"),
        (r"(?:星期|周|週|礼拜)[一二三四五六日天]|\(\w\)|\w曜日|\w요일|،", " "),
        (r"(?<=\d)点半", ":30"),
        (r"(?<=\d)[点點]$", ":00"),
        (r"(?<=\d) ?[h时時点點시] ?(\d\d)[分분]?", r":\1"),
        (r"(?<=:\d\d)(\d\d)[秒초]", r":\1"),
        # With dots a clock looks like a date, so it must come last.
        (r"^([^:\d]*\d[^:]*[^\d./:-]\d\d?)\.(\d\d)\.(\d\d)(?=\D*$)", r"\1:\2:\3"),
        (r"^([^:\d]*\d[^:]*[^\d./:-]\d\d?)\.(\d\d)(?=\D*$)", r"\1:\2"),
        # Phones word the half of the day in their own language; at night the hour tells which.
        (rf"(?:{_NIGHT})((?:0?[6-9]|1[013-9]|2\d):[\d:]+)", r" \1 pm"),
        (rf"\b((?:0?[6-9]|1[013-9]|2\d):[\d:]+) (?:{_NIGHT})", r"\1 pm"),
        (rf"(?:{_NIGHT}|清晨|中午(?=11))([\d:]+)", r" \1 am"),
        (rf"(?<=\d )(?:{_NIGHT}|{_MORNING})", "am"),
        (rf"(?<=\d )(?:{_AFTERNOON})", "pm"),
        (r"(?<!11:\d\d )(?:meio-dia|noon)$", "pm"),
        ("傍晚", "下午"),
    )
]
_ANY_DAY = "2000-01-01"
_LATE_MORNING = re.compile(r"\b(?:1[3-9]|2\d):[\d:]+ ?am\b")
_AMBIGUOUS_ZONES = ("IST", "BST")


def is_blank(text: str) -> bool:
    """Whether it gives no time at all, as against one that cannot be read."""
    return _plain(text).lower() in BLANKS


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
    parse = cache(_parse)
    readings = {text: _readings(_plain(text), zone, parse) for text in dict.fromkeys(texts)}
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
    days = (f"{at.day} {at:%B %Y}" for at in meanings.values())
    return InvalidInputError(
        f"The order of day and month is ambiguous: {_plain(text)!r} may be {' or '.join(days)}, "
        f"and no other date settles it. Give date_order (--date-order {'|'.join(meanings)})."
    )


def without_marks(text: str) -> str:
    """Less the invisible marks of writing direction."""
    return _MARKS.sub("", text)


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", without_marks(text)).split()).strip("'\"")


def _readings(text: str, zone: tzinfo, parse: Callable[[str], datetime | None]) -> Readings:
    if len(text) > _LONGEST:
        return {}
    if moment := _machine_time(text, zone):
        return dict.fromkeys(_ORDERS, moment) if moment.year in _YEARS else {}
    text = _CHINESE_NUMBER.sub(_in_digits, text.lower())
    for pattern, replacement in _RESPELLINGS:
        text = pattern.sub(replacement, text)
    # dateparser takes a millisecond a call. Days and full hours repeat, so it gets them apart.
    text, clock_start, past_the_hour = _take_minutes(text)
    if numeric := _NUMERIC_DATE.search(text):
        days, clock = _numeric_days(*numeric.groups()), text.replace(numeric[0], " ", 1)
        at = parse(f"{_ANY_DAY} {clock}") if days else None
    else:
        named = parse(text[:clock_start]) if clock_start else None
        at = parse(f"{_ANY_DAY} {text[clock_start:]}" if named else text)
        named = named or at
        days = dict.fromkeys(_ORDERS, named.date()) if named and named.year in _YEARS else {}
    if at is None:
        return {}
    times = {order: _on_day(day, at + past_the_hour, zone) for order, day in days.items()}
    return {order: moment for order, moment in times.items() if moment}


def _take_minutes(text: str) -> tuple[str, int, timedelta]:
    """The text with its clock set to the full hour, where that starts, and the time taken off."""
    clock = _CLOCK.search(text)
    if not clock or max(int(clock[2]), int(clock[3] or 0)) > 59:
        return text, 0, timedelta()
    taken = timedelta(minutes=int(clock[2]), seconds=float(f"{clock[3] or 0}.{clock[4] or 0}"))
    return text.replace(clock[0], f"{clock[1]}:00", 1), clock.start(), taken


def _parse(text: str) -> datetime | None:
    if not _LATE_MORNING.search(text):
        with suppress(ValueError, OverflowError):
            return _parser().get_date_data(text).date_obj
    return None


@cache
def _parser() -> "DateDataParser":
    from dateparser.date import DateDataParser

    return DateDataParser(
        languages=_LANGUAGES.split(),
        use_given_order=True,
        settings={"STRICT_PARSING": True, "PARSERS": ["absolute-time"], "DATE_ORDER": "DMY"},
    )


def _on_day(day: date, clock: datetime, zone: tzinfo) -> datetime | None:
    """That day at that time. CST and IST are each several zones; the user's own is meant."""
    moment, offset = datetime.combine(day, clock.time(), zone), clock.utcoffset()
    if offset is None or clock.tzname() == moment.tzname():
        return moment
    return None if clock.tzname() in _AMBIGUOUS_ZONES else moment.replace(tzinfo=timezone(offset))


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


def _numeric_days(first: str, second: str, third: str) -> dict[DateOrder, date]:
    """The day under each order that fits. dateparser would swap day and month without saying."""
    year_first = _day(first, second, third)
    days = [_day(third, second, first), _day(third, first, second), year_first]
    if len(first) == 4:
        days = [year_first] * 3
    return {order: day for order, day in zip(_ORDERS, days, strict=True) if day}


def _day(year: str, month: str, day: str) -> date | None:
    number = int(year)
    if len(year) == 2:
        number += 1900 if number >= _FIRST_OF_LAST_CENTURY else 2000
    if number in _YEARS and len(month) <= 2 and len(day) <= 2:
        with suppress(ValueError):
            return date(number, int(month), int(day))
    return None
