"""The times of a WhatsApp export, which a phone writes in its region's order and calendar."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta

from memorist.domain.errors import InvalidInputError
from memorist.domain.times import now
from memorist.importers.base import Options
from memorist.importers.spelled_times import read_times

_FIRST_YEAR = 2009
_CLOCK_ERROR = timedelta(days=366)
# How far the years of Thailand's and Taiwan's calendars are ahead. Their months are Gregorian.
_BUDDHIST, _MINGUO = 543, -1911
_DATE = re.compile(r"(?<![\d:])(\d{1,4})([-/.年] ?\d\d?[-/.月] ?)(\d{1,4})(?![\d:])")
_CLOCK_FIRST = re.compile(r"(\D{0,8}\d\d?:\d\d(?::\d\d)?\D{0,12}?),? +(\d{1,4}[-/.].*)")
# Eras, and words for "year" and "o'clock".
_FILLERS = re.compile(r"\bBE\b|พ\.ศ\.|民國|(?<=\d) ?(?:น|г|ч|р)\.")
_HALVES = {
    "am": re.compile(r"\b(?:SA|ÖÖ|PG|de\.)(?!\w)"),
    "pm": re.compile(r"\b(?:CH|ÖS|PTG|du\.)(?!\w)"),
}
_HALF_FIRST = re.compile(r"\b([ap]m) ?(\d[\d:.]+)")
_OTHER_CALENDARS = {"Persian": range(1387, 1430), "Islamic": range(1430, 1500)}


def chat_times(stamps: Sequence[str], options: Options) -> list[datetime | None]:
    """Read a chat's times. One that is unreadable or impossible is None; most raise an error."""
    plain = list(map(plain_stamp, stamps))
    read = read_times(plain, options.zone, options.date_order, in_sequence=True)
    latest = now() + _CLOCK_ERROR
    times = [at if at and at.year >= _FIRST_YEAR and at <= latest else None for at in read]
    if 2 * times.count(None) > len(times):
        raise InvalidInputError(
            f"It is a chat whose times cannot be read: {_fault(stamps, read, times)}. Set the "
            "phone to the Gregorian calendar and a 24-hour clock, and export the chat again."
        )
    return times


def plain_stamp(stamp: str) -> str:
    """Rewrite a time with the date first, a Gregorian year, and am or pm last."""
    text = " ".join(_FILLERS.sub(" ", stamp).split())
    if turned := _CLOCK_FIRST.fullmatch(text):
        text = f"{turned[2]} {turned[1]}"
    for half, words in _HALVES.items():
        text = words.sub(half, text)
    return _DATE.sub(_gregorian, _HALF_FIRST.sub(r"\2 \1", text), 1)


def _gregorian(date: re.Match[str]) -> str:
    first, middle, last = date.groups()
    years = range(_FIRST_YEAR, now().year + 2)
    for ahead in (_BUDDHIST, _MINGUO):
        if int(first) - ahead in years and len(first) > 2:
            return f"{int(first) - ahead}{middle}{last}"
    # 67 is 2567, since no chat is from 1967 or 2067.
    year = int(last) + 2500 * (len(last) == 2) - _BUDDHIST
    return f"{first}{middle}{year}" if year in years else date[0]


def _fault(
    stamps: Sequence[str], read: Sequence[datetime | None], times: Sequence[datetime | None]
) -> str:
    index = times.index(None)
    stamp = stamps[index]
    for name, years in _OTHER_CALENDARS.items():
        if any(int(number) in years for number in re.findall(r"\d{4}", stamp)):
            return f"{stamp!r} is a date of the {name} calendar"
    if at := read[index]:
        return f"{stamp!r} would be in {at.year}, so it is of another calendar or date_order"
    return f"{stamp!r} is in a form or calendar that is not known"
