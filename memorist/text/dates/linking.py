"""Neighbouring mentions: they share a year, vouch for each other and form ranges."""

import re
from collections.abc import Iterator
from dataclasses import replace

from .days import IMPOSSIBLE, Days
from .rules import Mention, Reading

_LONGEST_GAP = 16
_LEAP_YEAR = 2000
_RANGE_GAP = re.compile(r"\s*(?:to|through|thru|until|till|bis|[-\u2013\u2014~〜到至]|から)\s*")
_LIST_GAP = re.compile(r"\s*(?:,|,?\s*(?:and|or|&)|[、和与及と])\s*(?:(?:in|on)\s+)?")
_RANGE_OPENER = re.compile(r"\b(?:(between)|from)\s+$")


def link(mentions: list[Mention], text: str) -> Iterator[Mention]:
    """Merge ranges, share years along lists and drop what stays doubtful."""
    for chain in _chains(_merge_ranges(mentions, text), text):
        if any(not mention.reading.doubtful for mention in chain):
            yield from _share_year(chain)


def _gap(left: Mention, right: Mention, text: str) -> str:
    return text[left.end : min(right.start, left.end + _LONGEST_GAP)]


def _merge_ranges(mentions: list[Mention], text: str) -> Iterator[Mention]:
    index = 0
    while index < len(mentions):
        pair = mentions[index : index + 2]
        merged = _as_range(pair[0], pair[1], text) if len(pair) == 2 else None
        yield merged or pair[0]
        index += 2 if merged else 1


def _as_range(left: Mention, right: Mention, text: str) -> Mention | None:
    gap = _gap(left, right, text)
    opener = _RANGE_OPENER.search(text, max(0, left.start - 10), left.start)
    if not (_RANGE_GAP.fullmatch(gap) or (opener and opener[1] and gap.strip() == "and")):
        return None
    try:
        reading = _spanning(left.reading, right.reading)
        days = reading.days_in(reading.year or _LEAP_YEAR)
    except IMPOSSIBLE:
        return None
    if days.start > days.end:
        return None
    # "1920-1980" may be a pair of plain numbers; "May to June" is hardly a pair of people.
    doubtful = left.reading.doubtful and right.reading.doubtful and left.reading.year is not None
    return Mention(left.start, right.end, replace(reading, doubtful=doubtful and not opener))


def _spanning(first: Reading, last: Reading) -> Reading:
    def from_first(year: int) -> Days:
        start, end = first.days_in(year).start, last.days_in(last.year or year).end
        return Days(start, last.days_in(year + 1).end if end < start else end)

    def until_last(year: int) -> Days:
        start, end = first.days_in(year).start, last.days_in(year).end
        return Days(first.days_in(year - 1).start if end < start else start, end)

    def both_pinned(_: int) -> Days:
        return Days(first.days_in(first.year or 0).start, last.days_in(last.year or 0).end)

    relative = first.relative or last.relative
    if first.year and last.year:
        return Reading(both_pinned, last.year, relative, lends_year=last.lends_year)
    if last.year:
        return Reading(until_last, last.year, relative)
    return Reading(from_first, first.year, relative)


def _chains(mentions: Iterator[Mention], text: str) -> Iterator[list[Mention]]:
    chain: list[Mention] = []
    for mention in mentions:
        if chain and not _listed_together(chain[-1], mention, text):
            yield chain
            chain = []
        chain.append(mention)
    yield chain


def _listed_together(left: Mention, right: Mention, text: str) -> bool:
    gap = _gap(left, right, text)
    if not (left.reading.lends_year and right.reading.lends_year and _LIST_GAP.fullmatch(gap)):
        return False
    # In "In 2022, April moved" the comma ends a clause, so it vouches for nothing.
    return not (right.reading.doubtful and gap.strip() == "," and _is_pinned(left, right))


def _is_pinned(left: Mention, right: Mention) -> bool:
    return left.reading.year is not None and right.reading.year is None


def _share_year(chain: list[Mention]) -> Iterator[Mention]:
    lenders = {m.reading.year: m.reading for m in chain if m.reading.year is not None}
    lender = next(iter(lenders.values())) if len(lenders) == 1 else None
    for mention in chain:
        if lender and mention.reading.year is None:
            reading = replace(mention.reading, year=lender.year, relative=lender.relative)
            yield replace(mention, reading=reading)
        else:
            yield mention
