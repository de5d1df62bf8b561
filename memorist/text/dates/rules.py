"""What a rule is, and what it makes of a phrase."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property

from .days import Days, days_from, month_days

YEARS = range(1900, 2101)
Match = re.Match[str]


@dataclass(frozen=True)
class Reading:
    """A phrase's meaning, as a function of the year so that a neighbour can supply that later."""

    days_in: Callable[[int], Days]
    year: int | None = None
    relative: bool = False
    doubtful: bool = False
    """Could be a name or a plain number, so it counts only with support from its context."""
    lends_year: bool = True

    def adjusted(self, change: Callable[[Days], Days]) -> "Reading":
        return replace(self, days_in=lambda year: change(self.days_in(year)), doubtful=False)


@dataclass(frozen=True)
class Mention:
    """A reading and where it stands in the text."""

    start: int
    end: int
    reading: Reading


@dataclass(frozen=True)
class Rule:
    """A pattern over lower-cased text, tried only when the text holds one of its triggers.

    Triggers are whole words, or the markers that ``finder`` adds for digits and for CJK text.
    A space in the pattern stands for a short run of white space.
    """

    triggers: str
    source: str
    read: Callable[[Match, date], Reading | None]

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return re.compile(self.source.replace(" ", r"(?:\s{1,3})"))


DIGITS, FOUR_DIGITS, CJK, ALWAYS = "<digits>", "<four-digits>", "<cjk>", "<always>"


def any_of(words: "dict[str, int] | dict[str, str] | list[str]") -> str:
    """A regex alternation of literal words that prefers the longest."""
    escaped = (re.escape(word).replace("\\ ", " ") for word in sorted(words, key=len, reverse=True))
    return "|".join(escaped) or "(?!)"


def numbered(names: str, start: int) -> dict[str, int]:
    """Number the space-separated entries; slashes separate spellings of one entry."""
    return {
        name: number
        for number, entry in enumerate(names.split(), start)
        for name in entry.split("/")
    }


def single_spaced(phrase: str) -> str:
    return " ".join(phrase.split())


def from_clock(days: Days) -> Reading:
    return Reading(lambda _: days, days.start.year, relative=True, lends_year=False)


def on_day(month: int, day: int, year: int | None = None) -> Reading:
    return Reading(lambda in_year: days_from(date(in_year, month, day)), year)


def in_months(month: int, count: int = 1, year: int | None = None) -> Reading:
    return Reading(lambda in_year: month_days(in_year, month, count), year)


def on_days(month: int, first: int, last: int) -> Reading:
    return Reading(lambda year: Days(date(year, month, first), date(year, month, last)))
