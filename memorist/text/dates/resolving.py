"""Turning a mention into days, which means choosing a year when the text gives none."""

import re
from datetime import date

from memorist.text.split import SENTENCE_END

from .days import IMPOSSIBLE, Days
from .period import Period
from .rules import YEARS, Mention, Reading

_REACH = 100
_LONGEST_LEAP_GAP = 8
_FUTURE = re.compile(
    r"\b(?:will|won't|shall|gonna|going to|plans? to|planning|upcoming|scheduled|due|hoping to"
    r"|looking forward|can't wait)\b|'ll\b|打算|计划|将要|将在|将于|准备|予定|つもり"
)
_PAST = re.compile(r"\b(?:was|were|did|had|went)\b")


def resolve(mention: Mention, text: str, today: date) -> Period | None:
    """The mention as a period, or None when its date is impossible."""
    reading = mention.reading
    if reading.year is None:
        days = _best_occurrence(reading, today, _is_about_future(mention, text))
    else:
        days = _occurrence(reading, reading.year)
    if days is None:
        return None
    span = mention.start, mention.end
    return Period(days.start, days.end, span, reading.relative, yearless=reading.year is None)


def _occurrence(reading: Reading, year: int) -> Days | None:
    try:
        days = reading.days_in(year)
    except IMPOSSIBLE:
        return None
    is_valid = days.start <= days.end and days.start.year in YEARS and days.end.year in YEARS
    return days if is_valid else None


def _best_occurrence(reading: Reading, today: date, future: bool) -> Days | None:
    # Start a year on the far side: a winter or a range can straddle the new year.
    for distance in range(-1, _LONGEST_LEAP_GAP + 1):
        days = _occurrence(reading, today.year + (distance if future else -distance))
        if days and (days.end >= today if future else days.start <= today):
            return days
    return None


def _is_about_future(mention: Mention, text: str) -> bool:
    before = SENTENCE_END.split(text[max(0, mention.start - _REACH) : mention.start])[-1]
    after = SENTENCE_END.split(text[mention.end : mention.end + _REACH])[0]
    sentence = f"{before} {after}"
    return _FUTURE.search(sentence) is not None and _PAST.search(sentence) is None
