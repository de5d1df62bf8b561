"""Pinning relative dates in a text to the day on which it was said."""

import re
from collections.abc import Sequence
from datetime import date

from memorist.text.dates import find_periods


def with_dates(text: str, said_on: date, languages: Sequence[str]) -> str:
    """ "I ran yesterday" becomes "I ran yesterday [2023-05-06]". Doing it twice changes nothing."""
    pieces, start = [], 0
    for period in find_periods(text, said_on, languages):
        end = period.span[1]
        if period.relative and not _is_pinned(text[end : end + 8]):
            pieces += [text[start:end], f" [{period.label}]"]
            start = end
    return "".join([*pieces, text[start:]])


def _is_pinned(following: str) -> bool:
    return re.match(r" [\[(]\d{4}|,? \d{4}-\d", following) is not None
