"""Checking that a text restates some notes, and adds nothing to them."""

from collections.abc import Sequence
from datetime import date
from itertools import pairwise
from typing import NamedTuple

from memorist.guards.claims import inventions
from memorist.guards.claims.words import Word, missing, of_kind, read
from memorist.text.dates import Period, find_periods

_MOST_NEW_WORDS = 0.4


class Statement(NamedTuple):
    text: str
    said_on: date


def unfaithful(text: str, notes: Sequence[Statement], languages: Sequence[str]) -> str | None:
    """What is wrong with it, in words that quote nothing."""
    words, periods = _read(Statement(text, max(note.said_on for note in notes)), languages)
    each = [_read(note, languages) for note in notes]
    said = [word for own, _ in each for word in own]
    gist = [word for word in words if word.is_lexical]
    if not gist:
        return "states nothing"
    spelt = [word for note in notes for word in read(note.text, languages)]
    if inventions.unknown_names([word for word in gist if word.is_capitalised], spelt):
        return "has a name that is not in its notes"
    if missing(of_kind(words, "number", "unit"), said):
        return "has a number that is not in its notes"
    known = [period for _, dated in each for period in dated]
    if missing(of_kind(words, "date"), spelt) or not all(
        _follows(period, known, notes) for period in periods
    ):
        return "has a date that is not in its notes"
    if len(missing(gist, spelt)) > _MOST_NEW_WORDS * len(gist):
        return "says more than its notes"
    if any(len(missing(gist, own)) == len(gist) for own, _ in each):
        return "names a note that it does not use"
    if _denial_differs(words, [own for own, _ in each]):
        return "says the opposite of its notes"
    return None


def _read(statement: Statement, languages: Sequence[str]) -> tuple[tuple[Word, ...], list[Period]]:
    """Dates are read apart, so that 10 May cannot vouch for ten cats."""
    text = statement.text
    periods = find_periods(text, statement.said_on, languages)
    for period in reversed(periods):
        text = f"{text[: period.span[0]]} {text[period.span[1] :]}"
    return read(text, languages), periods


def _follows(period: Period, known: Sequence[Period], notes: Sequence[Statement]) -> bool:
    """A date may be made vaguer, never sharper."""
    spans = [(p.start, p.end) for p in known] + [(note.said_on, note.said_on) for note in notes]
    return any(period.start <= start and end <= period.end for start, end in spans)


def _denial_differs(words: Sequence[Word], notes: Sequence[Sequence[Word]]) -> bool:
    denying = [word for note in notes if of_kind(note, "negation") for word in note]
    telling = [word for word in words if word.is_lexical or word.kind == "negation"]
    denied = [word for before, word in pairwise(telling) if before.kind == "negation"]
    if (of_kind(words, "negation") and not denying) or missing(denied, denying):
        return True
    return any(inventions.flipped(words, note) for note in notes)
