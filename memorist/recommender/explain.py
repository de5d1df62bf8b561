"""The user's own memories that bear on each ranked item."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np

from memorist.domain.arrays import Ints, Mask
from memorist.domain.results import Hit
from memorist.recommender.item_ranker import NO_ITEM
from memorist.recommender.preferences.match import closeness
from memorist.recommender.preferences.score import Concern
from memorist.retrieval.hits import source_hit
from memorist.stores.ledger.activity import Activity
from memorist.stores.ledger.items import Catalogue
from memorist.stores.ledger.sources import sources_by_key
from memorist.stores.view import View

_MOST_EVIDENCE, _MOST_RECALLED = 5, 3
_LATEST_LIKED = 50
# The share of their tags that two items of a kind have in common.
_ALIKE = 0.5
# Fewer people than this could be told apart, so nothing is said of them.
_A_CROWD = 5
_QUOTED_CHARS = 120
_MOST_POINTS = 3
NO_HISTORY = "You have no interactions yet"


class Met(NamedTuple):
    """The user's latest verdict on an item, or else their latest interaction with it."""

    hit: Hit
    liking: float


class History:
    """One user's interactions up to a time. It reads no one else's."""

    def __init__(self, view: View, activity: Activity, as_of: int) -> None:
        self._view, self._activity = view, activity
        own = np.flatnonzero(activity.person[: activity.until(as_of)] == view.ledger.scope.key)
        items = activity.item[own].tolist()
        self._own = own
        self._latest = dict(zip(items, own.tolist(), strict=True))
        verdicts = own[activity.is_verdict[own]]
        self._latest.update(zip(activity.item[verdicts].tolist(), verdicts.tolist(), strict=True))
        self._item_of_key = dict(zip(activity.key[own].tolist(), items, strict=True))

    def met(self, rows: Iterable[int]) -> dict[int, Met]:
        """For those of the catalogue's rows that the user has had."""
        activity = self._activity
        places = (self._latest[row] for row in set(rows) if row in self._latest)
        by_key = {int(activity.key[place]): place for place in places}
        return {
            self._item_of_key[key]: Met(source_hit(source), float(activity.liking[by_key[key]]))
            for key, source in sources_by_key(self._view.ledger, by_key).items()
        }

    def liked_of_its_kind(self, row: int) -> int:
        """The lately liked item that is nearest to that one in tags, or NO_ITEM."""
        tags = self._activity.catalogue.tags
        own = set(tags[row])
        shared = {other: _overlap(own, theirs) for other, theirs in self._liked_tags.items()}
        shared[row] = 0
        nearest = max(shared, key=shared.__getitem__)
        return nearest if shared[nearest] >= _ALIKE else NO_ITEM

    @cached_property
    def _liked_tags(self) -> dict[int, set[str]]:
        activity, tags = self._activity, self._activity.catalogue.tags
        latest = activity.item[self._own[-_LATEST_LIKED:][::-1]].tolist()
        return {row: set(tags[row]) for row in latest if activity.liking[self._latest[row]] > 0}

    def bearing_on(self, rows: Ints, recalled: Sequence[Hit]) -> list[list[Hit]]:
        """For each item, the recalled interactions with items like it, and the notes on those."""
        behind = [
            (hit, item)
            for hit in recalled
            if not hit.superseded
            for item in self._items_behind(hit)
        ]
        items = np.array([item for _, item in behind], np.int64)
        found = []
        for related in alike(self._activity.catalogue, rows, items):
            hits = {hit.id: hit for hit, _ in compress(behind, related)}
            found.append(list(hits.values())[:_MOST_RECALLED])
        return found

    def _items_behind(self, hit: Hit) -> list[int]:
        cache = self._view.cache
        units = [cache.source_unit[id] for id in hit.source_ids if id in cache.source_unit]
        keys = cache.units["key"][units].tolist()
        return [self._item_of_key[key] for key in keys if key in self._item_of_key]


def alike(catalogue: Catalogue, rows: Ints, others: Ints) -> Mask:
    """For each of `rows`, which of the `others` a person would see to be of its kind."""
    near = closeness(catalogue, catalogue.vectors[others], rows, graded=False) > 0
    tags, theirs = ([set(catalogue.tags[row]) for row in each.tolist()] for each in (rows, others))
    shared = np.array([[_overlap(own, other) for other in theirs] for own in tags])
    return near | (shared.reshape(near.shape) >= _ALIKE)


def confirmed(catalogue: Catalogue, rows: Ints, others: Ints) -> Ints:
    """Each row's other, or NO_ITEM where both have tags and nothing shows them to be alike.

    A likeness too faint to be seen still helps a ranking, but makes a poor reason.
    """
    kept = others.copy()
    for place in np.flatnonzero(others != NO_ITEM).tolist():
        row, other = rows[place : place + 1], others[place : place + 1]
        are_tagged = catalogue.tags[row[0]] and catalogue.tags[other[0]]
        if are_tagged and not alike(catalogue, row, other).any():
            kept[place] = NO_ITEM
    return kept


def _overlap(tags: set[str], others: set[str]) -> float:
    return len(tags & others) / max(len(tags), len(others), 1)


def ordered(cited: Sequence[Hit], related: Sequence[Hit], recalled: Sequence[Hit]) -> list[Hit]:
    """All that the reason cites, and what else there is room for, in the order of recall.

    That order is the one that feedback trains. What was not recalled comes last.
    """
    chosen = {hit.id: hit for hit in cited}
    for hit in related:
        if len(chosen) < _MOST_EVIDENCE:
            chosen.setdefault(hit.id, hit)
    first = [hit for hit in recalled if chosen.pop(hit.id, None)]
    return [hit.model_copy() for hit in [*first, *chosen.values()]]


@dataclass(frozen=True)
class Grounds:
    """What is known for and against one item. Of other people it holds only counts."""

    refused: Concern | None
    asked: Concern | None
    disliked: Concern | None
    liked: Concern | None
    itself: Met | None
    like: Met | None
    had_with: Met | None
    against: Met | None
    people: int
    popular: bool
    rising: bool
    personal: bool
    # Whether the request names something that it wants.
    is_asking: bool


def explain(grounds: Grounds) -> tuple[str, list[Hit]]:
    """The reason, and the memories that it cites."""
    points = _points(grounds)[:_MOST_POINTS]
    said = [text for text, _ in points]
    if not grounds.personal:
        rest = "the rest of the order" if said else "the order"
        said.append(f"{NO_HISTORY}, so {rest} goes by popularity.")
    elif not grounds.refused and not any(hit for _, hit in points):
        said.append(_standing(grounds))
    return " ".join(said), [hit for _, hit in points if hit]


def _standing(grounds: Grounds) -> str:
    has_crowd = grounds.people >= _A_CROWD
    if has_crowd and grounds.rising:
        return "In demand lately."
    if has_crowd and grounds.popular:
        return "Popular with other people."
    return "Little in your history bears on it."


def _points(grounds: Grounds) -> list[tuple[str, Hit | None]]:
    """The weightiest first. What the user has ruled out is not also praised."""
    points: list[tuple[str, Hit | None]] = []
    if grounds.refused:
        points.append((f"You asked to leave out {_quoted(grounds.refused.wish.topic)}.", None))
    elif grounds.asked:
        points.append((f"Fits your request for {_quoted(grounds.asked.wish.topic)}.", None))
    elif grounds.is_asking:
        points.append(("Not a clear match for your request.", None))
    if grounds.disliked:
        points.append(_stated("Goes against", grounds.disliked))
    if grounds.itself:
        points.append((f"You {_did(grounds.itself, 'it')} before.", grounds.itself.hit))
    if grounds.refused or grounds.disliked:
        return points
    if grounds.liked:
        points.append(_stated("In line with", grounds.liked))
    named = {grounds.itself.hit.id} if grounds.itself else set()
    for opening, met in (
        ("Similar to", grounds.like),
        ("Counting against it: similar to", grounds.against),
        ("Often chosen along with", grounds.had_with),
    ):
        if met and met.hit.id not in named:
            named.add(met.hit.id)
            title = _quoted(met.hit.title or "")
            points.append((f"{opening} {title}, which you {_did(met)}.", met.hit))
    return points


def _stated(opening: str, concern: Concern) -> tuple[str, Hit | None]:
    hit = concern.statement.hit if concern.statement else None
    if hit and hit.layer == "note":
        whose = "a note on you"
    elif hit and hit.title:
        whose = f"what you said of {_quoted(hit.title)}"
    else:
        whose = "what you said"
    return f"{opening} {whose}: {_quoted(concern.wish.sentence.rstrip('.'))}.", hit


def _did(met: Met, it: str = "") -> str:
    rating = met.hit.metadata.get("rating")
    if isinstance(rating, int | float):
        parts = ["rated", it, f"{rating:g}"]
    elif met.liking < 0:
        parts = ["turned", it, "down"]
    else:
        parts = ["liked" if met.liking == 1 else "chose", it]
    return " ".join(filter(None, parts))


def _quoted(text: str) -> str:
    line = " ".join(text.split())
    return f"“{line[:_QUOTED_CHARS]}…”" if len(line) > _QUOTED_CHARS else f"“{line}”"
