"""The wishes in a user's own messages, facts, reviews and notes, as they stood at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from memorist.domain.arrays import Ints, Mask
from memorist.domain.items import Interaction
from memorist.domain.notes import Note
from memorist.domain.results import Hit
from memorist.domain.sources import INTERACTION, MESSAGE, STATED_FACT, Source
from memorist.domain.times import DAY, micros, now
from memorist.recommender.preferences import vocabulary
from memorist.recommender.preferences.match import Terms, topic_terms
from memorist.recommender.preferences.parse import Wish, stated_wishes
from memorist.retrieval.filters import Filters, SearchScope
from memorist.retrieval.hits import note_hit, source_hit
from memorist.retrieval.superseded import Succession
from memorist.stores.indexes.search_cache import NONE, SearchCache
from memorist.stores.view import View
from memorist.text.terms import terms

# How many of the latest texts are read: of any sort, with a word of liking, and for each topic.
_LATEST, _LATEST_CUED, _LATEST_ON_TOPIC, _LATEST_REVIEWS = 100, 400, 12, 20
_MOOD_LASTS = DAY
_READ_CHARS = 8_000
_KEPT_TEXTS = 5_000
# A review speaks of one item, and only hints at a taste.
_IN_A_REVIEW = 0.5


class Statement(NamedTuple):
    """`item_id` is set for "I hated it" in a review that has no rating."""

    wish: Wish
    words: Terms
    hit: Hit
    item_id: str | None = None


@dataclass
class _Read:
    languages: tuple[str, ...]
    by_unit: dict[int, list[Statement]] = field(default_factory=dict)


# It goes with the search cache, which is dropped whenever anything is edited or forgotten.
_read: WeakKeyDictionary[SearchCache, _Read] = WeakKeyDictionary()


def statements(
    view: View, as_of: int, topics: Sequence[str], languages: Sequence[str]
) -> list[Statement]:
    """The latest first. `topics` are terms on which even an old statement is looked for."""
    cache = view.cache
    reach = SearchScope.of(view, Filters(as_of=as_of))
    units = _worth_reading(reach, topics, languages)
    by_unit = _statements_of(view, units, languages)
    replaced = Succession.of(reach).replaced
    times, fresh_from = cache.units["time"], min(as_of, micros(now())) - _MOOD_LASTS
    found = []
    # A note comes after the words that it was made from, which are the better evidence.
    order = np.lexsort((-units, cache.units["is_note"][units], -times[units]))
    for unit in units[order].tolist():
        stated = by_unit[unit]
        if stated and unit in replaced:
            stated = _still_standing(view, unit, stated, replaced[unit], languages)
        found += [s for s in reversed(stated) if not s.wish.passing or times[unit] >= fresh_from]
    return found


def _worth_reading(reach: SearchScope, topics: Sequence[str], languages: Sequence[str]) -> Ints:
    cache = reach.cache
    units, kinds = cache.units, cache.kinds

    def of_kind(kind: str) -> Mask:
        mask: Mask = (units["kind"] == kinds.get(kind, NONE)) & reach.unexpired
        return mask

    def latest(among: Ints, count: int) -> Ints:
        if len(among) <= count:
            return among
        return among[np.argsort(units["time"][among], kind="stable")[-count:]]

    def holding(rows: Ints, allowed: Mask) -> Ints:
        found: Ints = cache.passages["unit"][rows]
        return found[allowed[found]]

    by_user = np.isin(units["role"], [NONE, cache.roles.get("user", NONE)])
    # The kind of a stated fact is also that of a note of fact.
    own, reviews = (of_kind(MESSAGE) | of_kind(STATED_FACT)) & by_user, of_kind(INTERACTION)
    cued = np.zeros(units.size, np.bool_)
    cued[cache.passages["unit"][cache.keywords.any_of(terms(vocabulary.CUE_WORDS, languages))]] = 1
    chosen = [
        latest(np.flatnonzero(own), _LATEST),
        latest(np.flatnonzero(cued & own), _LATEST_CUED),
        latest(np.flatnonzero(reviews), _LATEST_REVIEWS),
        latest(np.flatnonzero(cued & reviews), _LATEST_REVIEWS),
    ]
    if np.count_nonzero(own) > _LATEST:
        for topic in topics:
            on_topic = holding(cache.keywords.occurrences(topic), own)
            chosen += [latest(on_topic, _LATEST_ON_TOPIC)]
            chosen += [latest(on_topic[cued[on_topic]], _LATEST_ON_TOPIC)]
    return np.unique(np.concatenate(chosen))


def _statements_of(view: View, units: Ints, languages: Sequence[str]) -> dict[int, list[Statement]]:
    cache, read = view.cache, _read.get(view.cache)
    if read is None or read.languages != tuple(languages) or len(read.by_unit) > _KEPT_TEXTS:
        read = _read[cache] = _Read(tuple(languages))
    unread = [unit for unit in units.tolist() if unit not in read.by_unit]
    notes = [unit for unit in unread if unit in cache.outlines]
    sources = view.ledger.sources(cache.ids[u] for u in unread if u not in cache.outlines)
    for id, source in sources.items():
        read.by_unit[cache.source_unit[id]] = list(_in_source(source, languages))
    for unit, record in zip(notes, view.records(notes), strict=True):
        read.by_unit[unit] = _in_note(cache, unit, record.note, languages)
    return read.by_unit


def _in_source(source: Source, languages: Sequence[str]) -> Iterator[Statement]:
    interaction = Interaction.of(source)
    for wish in stated_wishes(source.text[:_READ_CHARS]):
        words = topic_terms(wish.topic, languages)
        if not interaction:
            if words:
                yield Statement(wish, words, source_hit(source))
        elif not words:
            if interaction.rating is None:
                yield Statement(wish, words, source_hit(source), interaction.item_id)
        # "I loved the ending" is about the item under review.
        elif not wish.topic.lower().startswith(("the ", "its ", "this ")):
            hinted = wish._replace(strength=wish.strength * _IN_A_REVIEW)
            yield Statement(hinted, words, source_hit(source))


def _in_note(
    cache: SearchCache, unit: int, note: Note, languages: Sequence[str]
) -> list[Statement]:
    """Only a note on the user's own words counts, or one that they corrected."""
    user = cache.roles.get("user", NONE)
    kinds = [cache.kinds.get(kind, NONE) for kind in (MESSAGE, STATED_FACT, INTERACTION)]
    own = [
        source
        for source in cache.cited(unit)
        if cache.units["role"][source] in (user, NONE) and cache.units["kind"][source] in kinds
    ]
    if not own and not note.corrected:
        return []
    codes = set(cache.units["speaker"][own].tolist())
    names = [name for name, code in cache.speakers.items() if code in codes]
    return [
        Statement(wish, words, note_hit(note))
        for wish in stated_wishes(note.text[:_READ_CHARS], names)
        if (words := topic_terms(wish.topic, languages))
    ]


def _still_standing(
    view: View,
    unit: int,
    stated: list[Statement],
    replaced: list[tuple[int, int]],
    languages: Sequence[str],
) -> list[Statement]:
    """A message that is out of date on one matter may still hold on another."""
    outdated = [old for old, _ in replaced]
    if unit in view.cache.outlines or NONE in outdated:
        return []
    said = " ".join(record.note.text for record in view.records(outdated))
    gone = topic_terms(said, languages)
    return [statement for statement in stated if statement.words.isdisjoint(gone)]
