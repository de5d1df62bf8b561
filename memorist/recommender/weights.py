"""Weights for the item signals, fitted by replaying the store's own past.

Each example is a real choice, measured as things stood just before it, among items not chosen.
"""

import hashlib
import threading
from collections.abc import Iterator
from weakref import WeakKeyDictionary

import numpy as np
from cachetools import LRUCache

from memorist.domain.arrays import Floats, Ints
from memorist.recommender.interactions import History, Past, Timeline
from memorist.recommender.signals import SIGNALS, Space, Taste, measure
from memorist.stores.ledger.activity import Activity
from memorist.stores.ledger.item_weights import Fits, FittedWeights
from memorist.stores.ledger.items import Catalogue

PRIOR = np.array([signal.prior for signal in SIGNALS])
COLD = np.array([signal.cold for signal in SIGNALS])
_LEAST = np.array([signal.least for signal in SIGNALS])
_MOST = np.array([signal.most for signal in SIGNALS])

_FIRST_FIT = 256
_EXAMPLES, _RIVALS = 400, 24
# Rivals drawn evenly teach what is popular; rivals drawn by popularity teach what is personal.
_EVEN_SHARE = 0.6
# How many examples' worth of trust the prior gets, roughly.
_PRIOR_STRENGTH = 20.0
_KEPT_FITS = 256
# Raise it when a signal or the fit changes, so that stored weights are fitted again.
_METHOD = 1

_fits: LRUCache[str, Floats] = LRUCache(_KEPT_FITS)
_fitting = threading.Lock()
# Past this many interactions, other people's count in steps of under 1% of the whole, so that a
# busy store is not indexed again for every arrival.
_EXACT_UP_TO = 1 << 17


def checkpoint(end: int) -> int:
    """How many of `end` rows the weights are fitted on: 256, 384, 512, 768 and so on, or none."""
    if end < _FIRST_FIT:
        return 0
    step = 1 << (end.bit_length() - 2)
    return end - end % step


def fitted_weights(past: Past, space: Space, stored: Fits) -> Floats:
    """Take the weights from `stored` if they are for these very rows, or fit and add them."""
    if not past.end:
        return PRIOR
    checksum = _checksum(past, space)
    if (fit := stored.get(past.end)) and fit.checksum == checksum:
        return np.array(fit.weights)
    # Calls that need no fit do not wait for one, and those that wait for the same one share it.
    with _fitting:
        if (weights := _fits.get(checksum)) is None:
            weights = _fits[checksum] = solve(np.array(list(_examples(past, space))))
    stored[past.end] = FittedWeights(checksum, weights.tolist())
    return weights


def _checksum(past: Past, space: Space) -> str:
    """Hash all that a fit depends on: the method, the rows and their items' vectors."""
    line = past.timeline
    items = line.item[: past.end]
    # One coordinate is enough to tell that an item's text has changed.
    marks = space.vectors[:, 0].copy()[items]
    digest = hashlib.sha256(repr((_METHOD, SIGNALS)).encode() + space.centre.tobytes())
    for column in (line.person[: past.end], items, line.liking[: past.end], marks):
        digest.update(column.tobytes())
    return digest.hexdigest()[:12]


def solve(examples: Floats) -> Floats:
    """The likeliest weights within their ranges, under a softmax over each list and the prior.

    An example holds the signals of the chosen item, then of as many even as popular rivals.
    """
    if not len(examples):
        return PRIOR
    even, popular = np.split(examples[:, 1:] - examples[:, :1], 2, axis=1)
    rivals = np.concatenate([even, popular])
    trust = np.repeat([_EVEN_SHARE, 1 - _EVEN_SHARE], len(examples))

    def loss(weights: Floats) -> float:
        misses = np.logaddexp(0, np.logaddexp.reduce(rivals @ weights, axis=1))
        return float(trust @ misses + _PRIOR_STRENGTH / 2 * ((weights - PRIOR) ** 2).sum())

    weights, best = PRIOR, loss(PRIOR)
    for _ in range(12):
        step = _newton_step(rivals, trust, weights)
        tries = ((weights - step / 2**halvings).clip(_LEAST, _MOST) for halvings in range(8))
        better = next((tried for tried in tries if loss(tried) < best - 1e-3), None)
        if better is None:
            break
        weights, best = better, loss(better)
    return weights


def _newton_step(rivals: Floats, trust: Floats, weights: Floats) -> Floats:
    scores = rivals @ weights
    chances = np.exp(scores - np.logaddexp(0, np.logaddexp.reduce(scores, axis=1))[:, None])
    means = np.einsum("lr,lrs->ls", chances, rivals)
    slope = trust @ means + _PRIOR_STRENGTH * (weights - PRIOR)
    spread = (rivals * np.sqrt(chances * trust[:, None])[..., None]).reshape(-1, len(weights))
    curve = spread.T @ spread - (means.T * trust) @ means + _PRIOR_STRENGTH * np.eye(len(weights))
    free = ~(((weights <= _LEAST) & (slope >= 0)) | ((weights >= _MOST) & (slope <= 0)))
    step = np.zeros(len(weights))
    step[free] = np.linalg.solve(curve[np.ix_(free, free)], slope[free])
    return step


def _examples(past: Past, space: Space) -> Iterator[Floats]:
    line, random = past.timeline, np.random.default_rng(0)
    debuts = np.sort(past.first_rows(np.unique(line.item[: past.end])))
    for row in _choices(past, debuts, random):
        before = Past(line, row)
        own = line.earlier_rows(row)
        taste = Taste(before, space, History.of(line.keys[row], line.item[own], line.liking[own]))
        known = debuts[: debuts.searchsorted(row)], line.firsts[: before.votes]
        barred = np.append(taste.history.items, line.item[row])
        drawn = [line.item[random.choice(rows, 4 * _RIVALS)] for rows in known]
        rivals = [items[~np.isin(items, barred)] for items in drawn]
        if len(taste.liked.items) and all(map(len, rivals)):
            lists = [np.resize(items, _RIVALS) for items in rivals]
            yield measure(taste, np.concatenate([line.item[[row]], *lists]))


def _choices(past: Past, debuts: Ints, random: np.random.Generator) -> list[int]:
    """Rows of the later half where someone with a history took up a known item and kept to it."""
    line = past.timeline
    rows = line.firsts[line.firsts.searchsorted(past.end // 2) : past.votes]
    # No rival is an item that nobody has had, so such a choice would give itself away.
    rows = rows[~np.isin(rows, debuts) & ~np.isin(rows, line.arrivals)]
    rows = rows[past.verdicts(rows) >= 0]
    # Each person is about as likely to be drawn, however much they did.
    people = line.person[rows]
    turns = random.exponential(size=len(rows)) * np.bincount(people)[people]
    return [int(row) for row in rows[np.argsort(turns)[:_EXAMPLES]]]


class Crowd:
    """Serves all snapshots with one catalogue. No answer depends on what was asked before."""

    def __init__(self, catalogue: Catalogue) -> None:
        self.space = Space(catalogue.vectors)
        self._timeline = _indexed(Activity())
        self._weights: dict[int, Floats] = {}
        self._lock = threading.Lock()

    def past(self, activity: Activity, as_of: int) -> Past:
        end = activity.until(as_of)
        if end > _EXACT_UP_TO:
            end -= end % (1 << (end.bit_length() - 8))
        with self._lock:
            line = self._timeline
            if line.item is not activity.item and not line.begins_as(activity, end):
                self._timeline, self._weights = _indexed(activity), {}
            return Past(self._timeline, end)

    def weights(self, past: Past, stored: Fits) -> Floats:
        end = checkpoint(past.end)
        with self._lock:
            known = self._weights if past.timeline is self._timeline else {}
        if end not in known:
            known[end] = fitted_weights(Past(past.timeline, end), self.space, stored)
        return known[end]


_crowds: WeakKeyDictionary[Catalogue, Crowd] = WeakKeyDictionary()
_listing = threading.Lock()


def crowd_of(catalogue: Catalogue) -> Crowd:
    with _listing:
        if catalogue not in _crowds:
            _crowds[catalogue] = Crowd(catalogue)
        return _crowds[catalogue]


def _indexed(activity: Activity) -> Timeline:
    return Timeline(activity.person, activity.item, activity.liking)
