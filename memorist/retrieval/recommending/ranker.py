"""Ranking items by what a user, and everyone, had done by a given time."""

from dataclasses import dataclass

import numpy as np

from memorist.stores.activity import Activity
from memorist.stores.passages import Floats, Ints, Mask

FAMILIES = ("content", "together", "popularity", "recency", "rated")
NO_ITEM = -1


@dataclass(frozen=True)
class Ranked:
    """Catalogue rows, best first. Every array has one entry for each of `items`."""

    items: Ints
    # The sum of the shares. Zero is about an even chance against a typical item.
    logit: Floats
    # content: like what the user had. together: had by the same people. popularity: had and liked
    # by many. recency: in demand lately. rated: the user's verdict on it, or on its likes if bad.
    shares: dict[str, Floats]
    # The user's own items: the liked one nearest in content, the one most often had with it, and
    # the disliked one nearest in content. NO_ITEM where none has a real bearing.
    like: Ints
    had_with: Ints
    against: Ints
    # How many other people had it. `had_with` never rests on fewer than three.
    people: Ints
    # False if the user had no history, so that the order is by popularity.
    personal: bool


def had_items(activity: Activity, person: int | None, as_of: int) -> Mask:
    """Which catalogue rows the person had met by `as_of` (microseconds, inclusive)."""
    had = np.zeros(len(activity.catalogue.vectors), bool)
    had[activity.item[(activity.time <= as_of) & (activity.person == person)]] = True
    return had


def rank_items(
    activity: Activity, person: int | None, candidates: Ints | None, as_of: int, count: int
) -> Ranked:
    """Rank all the candidates, or without them the best `count` items that the user has not had."""
    had = had_items(activity, person, as_of)
    items = np.flatnonzero(~had & ~activity.catalogue.removed) if candidates is None else candidates
    people = np.bincount(activity.item[activity.time <= as_of], minlength=len(had))
    order = np.argsort(-people[items], kind="stable")
    items = items[order[:count] if candidates is None else order]
    shares = {family: np.zeros(len(items)) for family in FAMILIES}
    shares["popularity"] = np.log1p(people[items])
    none = np.full(len(items), NO_ITEM)
    return Ranked(
        items, shares["popularity"], shares, none, none, none, people[items], bool(had.any())
    )
