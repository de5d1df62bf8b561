"""Ranking items by what a user, and everyone, had done by a given time."""

from dataclasses import dataclass

import numpy as np

from memorist.domain.arrays import Floats, Ints, Mask
from memorist.recommender.interactions import History
from memorist.recommender.signals import LATELY, SIGNALS, Taste, dots, lately, measure
from memorist.recommender.weights import COLD, crowd_of
from memorist.stores.ledger.activity import Activity
from memorist.stores.ledger.item_weights import Fits

FAMILIES = ("content", "together", "popularity", "recency", "rated")
NO_ITEM = -1

_OF_FAMILY = {name: np.array([signal.family == name for signal in SIGNALS]) for name in FAMILIES}
# Fewer people than this could be picked out from a claim about them.
_FEWEST_PEOPLE = 3
_REAL_LIKENESS = 0.15
# From a large catalogue, each way of finding items puts forward this many more than are wanted.
_SPARE = 100
_BATCH = 2000


@dataclass(frozen=True)
class Ranked:
    """Catalogue rows, best first. Every array has one entry for each of `items`."""

    items: Ints
    # The sum of the shares. About zero for an item with nothing for or against it.
    logit: Floats
    # content: like what the user had. together: had by the same people. popularity: had and liked
    # by many. recency: new, in demand, or of the same era as the user's items. rated: the user's
    # own verdict on it, and their dislike of similar items.
    shares: dict[str, Floats]
    # The user's own items: the liked one nearest in content, the one most often had with it, and
    # the disliked one nearest in content. NO_ITEM where none has a real bearing.
    like: Ints
    had_with: Ints
    against: Ints
    # How many other people had it. `had_with` never rests on fewer than three.
    people: Ints
    # Whether several other people took it up lately, at over twice its usual rate.
    rising: Mask
    # False if the user had no history, so that the order is by popularity.
    personal: bool


def had_items(activity: Activity, person: int | None, as_of: int) -> Mask:
    """Which catalogue rows the person had met by `as_of` (microseconds, inclusive)."""
    had = np.zeros(len(activity.catalogue), bool)
    had[_history(activity, person, as_of).items] = True
    return had


def rank_items(
    activity: Activity,
    person: int | None,
    candidates: Ints | None,
    as_of: int,
    count: int,
    fits: Fits,
) -> Ranked:
    """Rank all the candidates, or without them the best `count` items that the user has not had.

    An item's logit does not depend on the other candidates. Ties go by catalogue row.
    Weights that had to be fitted are added to `fits`.
    """
    crowd, history = crowd_of(activity.catalogue), _history(activity, person, as_of)
    taste = Taste(crowd.past(activity, as_of), crowd.space, history)
    if candidates is None:
        open_to = ~activity.catalogue.removed
        open_to[history.items] = False
        items = _shortlist(taste, np.flatnonzero(open_to), count + _SPARE)
    else:
        items, count = np.asarray(candidates, np.int64), len(candidates)
    parts = np.zeros((len(items), len(SIGNALS)))
    weights = crowd.weights(taste.past, fits) if len(taste.liked.items) else COLD
    for start in range(0, len(items), _BATCH):
        parts[start : start + _BATCH] = measure(taste, items[start : start + _BATCH]) * weights
    order = np.lexsort((items, -parts.sum(axis=1)))[:count]
    return _explained(taste, items[order], parts[order])


def _history(activity: Activity, person: int | None, as_of: int) -> History:
    end = 0 if person is None else activity.until(as_of)
    rows = np.flatnonzero(activity.person[:end] == person)
    return History.of(person, activity.item[rows], activity.liking[rows])


def _shortlist(taste: Taste, items: Ints, each: int) -> Ints:
    """The best by each signal that is cheap to take over a whole catalogue."""
    if len(items) <= 5 * each:
        return items
    vectors, centre = taste.space.vectors, taste.space.centre
    people = taste.past.people(items)
    scores = [people.astype(np.float64), lately(taste.past, items) + people / (people.max() + 1)]
    if liked := len(taste.liked.items):
        # The latest items stand alone too, since the mean of several interests may be near none.
        own = taste.vectors[:liked]
        aims = np.vstack([taste.lasting @ own, own[:4]]).astype(np.float32)
        nearness = (dots(vectors, aims) - aims @ centre)[items]
        scores += [nearness[:, 0], nearness[:, 1:].max(axis=1)]
        scores += [taste.around[0][items], taste.next[0][items]]
    if disliked := len(taste.disliked.items):
        # The most popular items may all be of the kind that the person cannot stand.
        aversion = -taste.disliked.liking.astype(np.float32) @ taste.vectors[-disliked:]
        clear = np.vecdot(vectors, aversion)[items] <= aversion @ centre
        scores.append((people + 1.0) * clear)
    best = [np.argpartition(-score, each)[:each] for score in scores]
    return items[np.unique(np.concatenate(best))]


def _explained(taste: Taste, items: Ints, parts: Floats) -> Ranked:
    past, liked, disliked = taste.past, taste.liked, taste.disliked
    to_liked, to_disliked = taste.likeness(items)
    itself = items[:, None] == liked.items
    # Of two similar items, the one that the person felt more strongly about says more.
    like = to_liked * (to_liked >= _REAL_LIKENESS) * np.sqrt(liked.liking) * ~itself
    against = to_disliked * (to_disliked >= _REAL_LIKENESS) * np.sqrt(-disliked.liking)
    own = np.isin(items, taste.history.items)
    people, recent = (past.people(items) - own).clip(min=0), lately(past, items) - own
    return Ranked(
        items=items,
        logit=parts.sum(axis=1),
        shares={family: parts[:, columns].sum(axis=1) for family, columns in _OF_FAMILY.items()},
        like=_strongest(like, liked.items),
        had_with=_strongest(_companionship(taste, items) * ~itself, liked.items),
        against=_strongest(against, disliked.items),
        people=people,
        rising=(recent >= _FEWEST_PEOPLE) & (recent > 2 * LATELY * people),
        personal=len(taste.history.items) > 0,
    )


def _companionship(taste: Taste, items: Ints) -> Floats:
    """How many people each item shares with each liked item, if enough, discounting hits."""
    person, liked = taste.past.timeline.person, taste.liked
    theirs, company = taste.past.meetings(items, taste.history.key), taste.company
    people, places = np.unique(person[company.rows], return_inverse=True)
    had = np.zeros((len(people), len(liked.items)), bool)
    had[places, company.which] = company.verdicts >= 0
    met = (theirs.verdicts >= 0) & np.isin(person[theirs.rows], people)
    found = people.searchsorted(person[theirs.rows[met]])
    sizes = np.bincount(theirs.which[met], minlength=len(items))
    ends = np.cumsum(sizes)
    shared = np.zeros((len(items), len(liked.items)))
    for place in np.flatnonzero(sizes >= _FEWEST_PEOPLE):
        shared[place] = had[found[ends[place] - sizes[place] : ends[place]]].sum(axis=0)
    overlap: Floats = shared * (shared >= _FEWEST_PEOPLE) / np.sqrt(taste.company_sizes + 1)
    return overlap * (liked.liking > 0)


def _strongest(bearing: Floats, own: Ints) -> Ints:
    if not len(own):
        return np.full(len(bearing), NO_ITEM)
    return np.where(bearing.max(axis=1) > 0, own[bearing.argmax(axis=1)], NO_ITEM)
