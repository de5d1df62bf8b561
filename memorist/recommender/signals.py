"""What speaks for or against an item, for one person at one moment. Zero says nothing."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from memorist.domain.arrays import Floats, Ints, Vectors
from memorist.recommender.interactions import History, Meetings, Past


class Signal(NamedTuple):
    name: str
    family: str
    # The weight until the store's past says otherwise, and the range that a fit may give it.
    prior: float
    least: float = 0.0
    most: float = np.inf
    # The weight for a person who has liked nothing yet.
    cold: float = 0.0


SIGNALS = (
    Signal("alike", "content", 0.25, least=0.1),
    Signal("like_latest", "content", 0.15),
    Signal("close_match", "content", 0.3),
    Signal("neighbours", "together", 0.25),
    Signal("around", "together", 0.4, least=0.1),
    Signal("next", "together", 0.25),
    Signal("like_next", "together", 0.2),
    Signal("people", "popularity", 0.7, least=0.1, cold=1.0),
    Signal("approval", "popularity", 0.7, least=0.2, cold=1.0),
    Signal("trend", "recency", 0.2, cold=0.5),
    Signal("newness", "recency", 0.0),
    Signal("same_era", "recency", 0.0),
    # People do go on to try what they disliked, so a fit would make too little of these.
    Signal("like_disliked", "rated", 2.0, 2.0, 2.0, cold=2.0),
    Signal("own_verdict", "rated", 1.0, 1.0, 1.0, cold=1.0),
)

_LATEST_LIKED, _LATEST_DISLIKED, _LATEST_FOLLOWED = 100, 200, 10
# Ten items either side in other people's histories: all of them, and the very next ones.
_STEPS = np.concatenate([np.arange(-10, 0), np.arange(1, 11)])
_AROUND = 1 / np.sqrt(np.abs(_STEPS))
_NEXT = 0.6 ** np.abs(_STEPS) * np.where(_STEPS > 0, 1, 0.6)
# "Lately" is this share of all interactions, which suits a busy store and a quiet one.
LATELY = 0.03
# Enough to put an item that the person disliked under its own close likenesses.
_OWN_DISLIKE = 8.0
_CENTRE_SAMPLE = 512
# How many of other people's latest choices, and of the items along the trails, stand for them all.
_USUAL_CHOICES, _NEXT_ITEMS = 256, 64
# The log of how much nearer to a person's items than to everyone's a close match starts to be.
_CLOSE = 1.5
# An item's mean liking starts out as that of so many mildly pleased people.
_USUAL_LIKING, _USUAL_VOTES = 0.25, 3


class Space:
    """Item vectors less what all items share, so that cosines mean alike for any embedder."""

    def __init__(self, vectors: Vectors) -> None:
        self.vectors = vectors
        # This sample holds until the catalogue doubles, so a new item calls for no new fit.
        size = len(vectors)
        if size > _CENTRE_SAMPLE:
            size = 1 << (size.bit_length() - 1)
        sample = vectors[: size : max(1, size // _CENTRE_SAMPLE)]
        self.centre: Vectors = sample.sum(axis=0) / np.float32(len(sample) + 1)

    def of(self, items: Ints) -> Vectors:
        vectors: Vectors = self.vectors[items] - self.centre
        vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors)).clip(min=1e-6)[:, None]
        return vectors


@dataclass(frozen=True)
class Taste:
    """A person's latest likes and dislikes, and the people who went the same way."""

    past: Past
    space: Space
    history: History

    @cached_property
    def liked(self) -> History:
        """Includes what left them indifferent, since they chose it."""
        return self._part(np.flatnonzero(self.history.liking >= 0)[:_LATEST_LIKED])

    @cached_property
    def disliked(self) -> History:
        return self._part(np.flatnonzero(self.history.liking < 0)[:_LATEST_DISLIKED])

    @cached_property
    def lasting(self) -> Floats:
        """Each liked item's weight, fading slowly."""
        return _shares((1 + self.liked.liking) / (3 + np.arange(len(self.liked.items))))

    @cached_property
    def passing(self) -> Floats:
        """Each liked item's weight, fading within a few items."""
        return _shares((1 + self.liked.liking) * 0.6 ** np.arange(len(self.liked.items)))

    @cached_property
    def vectors(self) -> Vectors:
        """Of the liked items, then the disliked."""
        return self.space.of(np.concatenate([self.liked.items, self.disliked.items]))

    @cached_property
    def company(self) -> Meetings:
        """Others who had the liked items."""
        return self.past.meetings(self.liked.items, self.history.key)

    @cached_property
    def company_sizes(self) -> Ints:
        return np.bincount(self.company.which, minlength=len(self.liked.items))

    @cached_property
    def trails(self) -> tuple[Ints, Ints, Floats]:
        """Which liked item each trail passes, the items along it, and its person's backing."""
        which, rows, _, backing = self.company
        latest = which < _LATEST_FOLLOWED
        along, verdicts = self.past.around(rows[latest], _STEPS)
        weights = backing[latest, None] * (1 + np.minimum(verdicts, 0)) * (along >= 0)
        return which[latest], along.clip(min=0), weights

    @cached_property
    def around(self) -> tuple[Floats, float]:
        return self._followed(self.lasting, _AROUND)

    @cached_property
    def next(self) -> tuple[Floats, float]:
        return self._followed(self.passing, _NEXT)

    @cached_property
    def next_items(self) -> tuple[Vectors, Floats]:
        """The vectors of the items that most often came next, and their parts of the trails."""
        totals = self.next[0]
        items = np.flatnonzero(totals)
        items = items[np.argsort(-totals[items], kind="stable")[:_NEXT_ITEMS]]
        return self.space.of(items), totals[items]

    @cached_property
    def usual_choices(self) -> tuple[Ints, Vectors]:
        """The items that other people took up last, and their vectors."""
        line = self.past.timeline
        rows = line.firsts[: self.past.votes][-_USUAL_CHOICES:]
        items = line.item[rows[line.keys[rows] != self.history.key]]
        return items, self.space.of(items)

    def likeness(self, items: Ints) -> tuple[Floats, Floats]:
        """Each item's cosines with the liked items, and with the disliked."""
        cosines = dots(self.space.of(items), self.vectors).astype(np.float64)
        return cosines[:, : len(self.liked.items)], cosines[:, len(self.liked.items) :]

    def _followed(self, weights: Floats, by_step: Floats) -> tuple[Floats, float]:
        """How much of the trails each catalogue item makes up, and a typical step's part."""
        which, along, backing = self.trails
        parts = (weights / (self.company_sizes + 3))[which, None] * _shares(by_step) * backing
        totals = _sums(along.ravel(), parts.ravel(), len(self.space.vectors))
        return totals, float((parts * parts).sum() / max(parts.sum(), 1e-12))

    def _part(self, places: Ints) -> History:
        return History(self.history.key, self.history.items[places], self.history.liking[places])


def measure(taste: Taste, items: Ints) -> Floats:
    """One row for each item, and one column for each of `SIGNALS`."""
    past = taste.past
    people, others = past.people(items), past.meetings(items, taste.history.key)
    to_liked, to_disliked = taste.likeness(items)
    sampled = np.bincount(others.which, minlength=len(items))
    approval = _sums(others.which, others.verdicts - _USUAL_LIKING, len(items))
    arrival = past.first_rows(items) / max(past.end, 1)
    columns = {
        "people": np.log1p(people) - np.log1p(past.votes / len(taste.space.vectors)),
        "approval": approval / (sampled + _USUAL_VOTES),
        "trend": np.log((lately(past, items) + 1) / (people * LATELY + 1)),
        "like_disliked": -_dislike(taste, to_liked, to_disliked),
        "own_verdict": _own_verdicts(taste.history, items),
    }
    if len(taste.liked.items):
        eras = past.first_rows(taste.liked.items) / max(past.end, 1)
        # A soft maximum: close to any one interest counts, however broad the rest are.
        alike, usual = np.log(np.exp(8 * to_liked) @ taste.lasting), _usual_likeness(taste, items)
        columns |= {
            "alike": alike,
            # A faint likeness says little, but a refill or a sequel outweighs popularity.
            "close_match": np.logaddexp(0, alike - np.log(usual) - _CLOSE),
            "like_next": _like_next(taste, items, usual),
            "like_latest": 10 * to_liked @ taste.passing,
            "neighbours": _neighbours(taste, others, sampled),
            "around": _lift(*taste.around, items, people / max(past.votes, 1)),
            "next": _lift(*taste.next, items, people / max(past.votes, 1)),
            "newness": arrival - 0.5,
            "same_era": np.log(
                4 * np.exp(-10 * np.abs(arrival[:, None] - eras)) @ taste.lasting + 0.2
            ),
        }
    nothing = np.zeros(len(items))
    return np.column_stack([columns.get(signal.name, nothing) for signal in SIGNALS])


def dots(some: Vectors, others: Vectors) -> Vectors:
    """A matrix product would wait on BLAS threads, ten times as long on a busy machine."""
    products: Vectors = np.vecdot(some[:, None], others)
    return products


def lately(past: Past, items: Ints) -> Ints:
    return past.people(items, since=int(past.end * (1 - LATELY)))


def _neighbours(taste: Taste, others: Meetings, sampled: Ints) -> Floats:
    """The log of how much likelier the most similar people were to have each item than chance."""
    past, company = taste.past, taste.company
    person = past.timeline.person
    telling = taste.lasting / np.sqrt(taste.company_sizes + 1)
    overlap = _sums(person[company.rows], telling[company.which] * company.backing, past.population)
    near = np.flatnonzero(overlap)
    if not len(near):
        return np.zeros(len(sampled))
    breadth = past.breadth(near)
    say = _shares((overlap[near] / np.sqrt(breadth)) ** 3)
    overlap[near] = say
    found = _sums(others.which, overlap[person[others.rows]] * others.backing, len(sampled))
    expected = sampled * (say @ breadth) / past.votes
    # The fewer people have a say, the less their choices prove.
    doubt = 0.01 + (say @ say) / 4
    lift: Floats = np.log((found + doubt) / (expected + doubt))
    return lift


def _usual_likeness(taste: Taste, items: Ints) -> Floats:
    """How near each item is to anyone's choices. One of a common kind is near to many by chance."""
    chosen, vectors = taste.usual_choices
    nearness = np.exp(6 * dots(taste.space.of(items), vectors).astype(np.float64))
    others = items[:, None] != chosen
    usual: Floats = ((nearness * others).sum(axis=1) + 8) / (others.sum(axis=1) + 8)
    return usual


def _like_next(taste: Taste, items: Ints, usual: Floats) -> Floats:
    """The log of how much nearer than usual each item is to what others had next.

    In a sparse store few items were ever had together, but their kinds were: ink after a printer.
    """
    vectors, parts = taste.next_items
    found = np.exp(8 * dots(taste.space.of(items), vectors).astype(np.float64)) @ parts
    doubt = 0.05
    lift: Floats = np.log((found / usual + doubt) / (parts.sum() + doubt))
    return lift


def _lift(totals: Floats, step: float, items: Ints, chance: Floats) -> Floats:
    doubt = 3e-4 + step / 4
    lift: Floats = np.log((totals[items] + doubt) / (chance * totals.sum() + doubt))
    return lift


def _dislike(taste: Taste, to_liked: Floats, to_disliked: Floats) -> Floats:
    """From 0 to 1: how much of the person's feeling about similar items is dislike."""
    bad = to_disliked.clip(min=0) ** 2 @ -taste.disliked.liking
    good = to_liked.clip(min=0) ** 2 @ taste.liked.liking
    share: Floats = bad / (bad + good + 0.1)
    return share


def _own_verdicts(history: History, items: Ints) -> Floats:
    verdicts = np.zeros(len(items))
    places = np.flatnonzero(np.isin(items, history.items))
    order = np.argsort(history.items)
    verdicts[places] = history.liking[order[history.items[order].searchsorted(items[places])]]
    return np.where(verdicts < 0, _OWN_DISLIKE * verdicts, verdicts)


def _sums(groups: Ints, values: Floats, size: int) -> Floats:
    return np.bincount(groups, values, size).astype(np.float64, copy=False)


def _shares(values: Floats) -> Floats:
    shares: Floats = values / values.sum()
    return shares
