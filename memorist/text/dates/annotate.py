"""Pinning relative dates in a text to the day on which it was said."""

import re
from collections.abc import Sequence
from datetime import date
from itertools import pairwise

from memorist.text.dates import Period, find_periods

_OFFSET = re.compile(
    r"\b(?:(?:hour|day|week|fortnight|month|year)s? (?:from|on|after|before) "
    r"|(?<!this )(?<!per )(?:week|fortnight)s? )$",
    re.IGNORECASE,
)
_TRAILING_OFFSET = re.compile(r" (?:week|fortnight)\b", re.IGNORECASE)
# What joins two periods into one phrase: "in two weeks from tomorrow", "去年的今天".
_JOINED = re.compile(r"\s*(?:from|的|算?起)?\s*", re.IGNORECASE)


def with_dates(text: str, said_on: date, languages: Sequence[str]) -> str:
    """ "I ran yesterday" becomes "I ran yesterday [2023-05-06]". Doing it twice changes nothing."""
    pieces, start = [], 0
    for period in whole_periods(text, said_on, languages):
        end = period.span[1]
        if period.relative and not _is_pinned(text[end : end + 8]):
            pieces += [text[start:end], f" [{period.label}]"]
            start = end
    return "".join([*pieces, text[start:]])


def whole_periods(text: str, said_on: date, languages: Sequence[str]) -> list[Period]:
    """Its periods, less those that may be only part of a phrase: "two weeks from tomorrow"."""
    periods = find_periods(text, said_on, languages)
    parts = {p.span for p in periods if _OFFSET.search(text, max(p.span[0] - 40, 0), p.span[0])}
    parts |= {p.span for p in periods if _TRAILING_OFFSET.match(text, p.span[1])}
    for first, second in pairwise(periods):
        touch = _JOINED.fullmatch(text, first.span[1], second.span[0])
        if touch and first.relative and second.relative and first.label != second.label:
            parts |= {first.span, second.span}
    return [period for period in periods if not (period.relative and period.span in parts)]


def _is_pinned(following: str) -> bool:
    return re.match(r" [\[(]\d{4}|,? \d{4}-\d", following) is not None
