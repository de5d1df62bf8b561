"""Consolidation's decisions: which notes say the same, how far one fades, what renews it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from memorist.domain.notes import Note
from memorist.guards.claims.subjects import changes_in
from memorist.guards.claims.words import of_kind, read
from memorist.guards.differences import conflicts, differs_materially, keeps_details, same_words
from memorist.text.terms import tokens

LEAST_JACCARD = 0.8
DECAY_STEP, DECAY_PERIOD, LEAST_IMPORTANCE = 0.05, timedelta(days=30), 0.15
_ARTICLES = frozenset(("a", "an", "the"))


def _words(text: str) -> list[str]:
    return [token for token in tokens(text) if token not in _ARTICLES]


def covering_pairs(texts: Sequence[str]) -> Iterator[tuple[int, list[int]]]:
    """Each text's position, with those of the close texts that have all of its words.

    Only texts that share its rarest word are looked at, so look-alikes that differ in a number
    or a name are never compared.
    """
    sets = [frozenset(_words(text)) for text in texts]
    holders: dict[str, set[int]] = defaultdict(set)
    for index, words in enumerate(sets):
        for word in words:
            holders[word].add(index)
    for index, words in enumerate(sets):
        if words:
            rarest, *rest = sorted((holders[word] for word in words), key=len)
            fuller = rarest.intersection(*rest) - {index}
            if close := [i for i in fuller if len(words) / len(sets[i]) >= LEAST_JACCARD]:
                yield index, sorted(close)


def stands_for(fuller: Note, lesser: Note, languages: Sequence[str]) -> bool:
    """Whether keeping the first's text alone loses nothing. With no model to ask, doubt says no."""
    subjects = {" ".join(_words(note.subject)) for note in (fuller, lesser) if note.subject}
    if (fuller.kind, fuller.period) != (lesser.kind, lesser.period) or len(subjects) > 1:
        return False
    a, b = fuller.text, lesser.text
    if same_words(a, b, languages):
        return True
    if conflicts(a, b, languages) or not keeps_details(a, [a, b], languages):
        return False
    if _marks(a) != _marks(b):
        return False
    return not differs_materially(a, b, languages) or _only_goes_on(a, b, languages)


def _marks(text: str) -> list[str]:
    return [
        mark for mark in text if not (mark.isalnum() or mark.isspace() or mark in ".,!'’。，！")
    ]


def _only_goes_on(fuller: str, lesser: str, languages: Sequence[str]) -> bool:
    """Whether it is the other with a detail at the end, which tells of no other time or amount."""
    start = _words(lesser)
    long, short = read(fuller, languages), read(lesser, languages)
    return (
        _words(fuller)[: len(start)] == start
        and changes_in(long) == changes_in(short)
        and all(len(of_kind(long, k)) == len(of_kind(short, k)) for k in ("number", "unit", "date"))
    )


def faded(note: Note, last_faded: datetime | None, at: datetime) -> float:
    """Its importance after the idle periods that no earlier run has counted."""
    counted = max(0, (last_faded - note.stated_at) // DECAY_PERIOD) if last_faded else 0
    steps = max(0, (at - note.stated_at) // DECAY_PERIOD - counted)
    if not steps or note.importance <= LEAST_IMPORTANCE:
        return note.importance
    return round(max(LEAST_IMPORTANCE, note.importance - steps * DECAY_STEP), 4)
